"""The rows of a CSV file that do not fit its header: which are harmless, and what is wrong with the others."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from cdss_pipeline.errors import CdssError
from cdss_pipeline.sources.files.header_row import Header
from cdss_pipeline.sources.files.text_file import BLOCK_BYTES, TextFile

_ESCAPES = 'it writes a quote as \\", which CSV writes as "". Export it with quotes doubled.'


def split_rows(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), 2 * BLOCK_BYTES))
    return csv.reader(lines, delimiter=delimiter)


@dataclass(frozen=True)
class Layout:
    file: TextFile
    name: str
    encoding: str
    delimiter: str
    header: Header

    def padded(self, ragged: Mapping[int, str], last_row: int, *, some_are_whole: bool) -> dict[int, list[str]]:
        """Rows typed without their trailing blanks, or a file in which every row has extra ones."""
        width = len(self.header.cells)
        rows = {n: next(split_rows(io.StringIO(text, newline=""), self.delimiter), []) for n, text in ragged.items()}
        filled = {number: cells for number, cells in rows.items() if "".join(cells).strip()}
        if not some_are_whole and filled and self._has_row_names(ragged, filled):
            raise CdssError(
                f"{self.name}: every row has one value more than the header, as when R writes row names. "
                "Export it with row.names = FALSE, or give every column a name, even an empty last one."
            )
        usual = width if some_are_whole else max(width, min(map(len, filled.values()), default=0))
        for number, cells in filled.items():
            if len(cells) > usual or "".join(cells[width:]).strip():
                cause = f"it has {len(cells)} values under {width} columns. Put quotes around values that hold"
                cause = _ESCAPES if '\\"' in ragged[number] else f"{cause} {self.delimiter!r}."
                raise CdssError(f"{self.name}, row {number}: {cause}")
            if number == last_row and len(cells) < width and not self.file.ends_with_line_break():
                raise CdssError(
                    f"{self.name}: it stops in the middle of row {number}, so it looks truncated. Export it again; "
                    "if the row is whole, end it with a line break."
                )
        return {number: cells + [""] * width for number, cells in filled.items()}

    def refuse_swallowed_rows(self) -> None:
        """A stray quote makes one value of all the rows up to the next quote. Real text seldom looks like a row."""
        with io.TextIOWrapper(self.file.open(), self.encoding, errors="replace", newline="") as text:
            for number, cells in enumerate(split_rows(text, self.delimiter), start=1):
                for first, *lines in (cell.splitlines() for cell in cells if cell):
                    if any(map(self._is_row, lines)):
                        cause = "a quote is not closed, so the next rows would be read as part of its text."
                        cause = _ESCAPES if '\\"' in first else f"{cause} Close it or remove it."
                        raise CdssError(f"{self.name}, row {number}: {cause}")

    def _is_row(self, line: str) -> bool:
        values = [value.strip('"') for value in line.split(self.delimiter)]
        return len(values) > max(1, len(self.header.cells) // 2) and self.header.has_id(values)

    def _has_row_names(self, texts: Mapping[int, str], rows: Mapping[int, list[str]]) -> bool:
        """If the last values are all blank, it may instead be a separator that ends each row."""
        width = len(self.header.cells)
        names = {
            int(cells[0]) for cells in rows.values() if re.fullmatch(r"\d{1,9}", cells[0]) and len(cells) == width + 1
        }
        if len(names) < len(rows) or any('\\"' in text for text in texts.values()):
            return False
        if any(cells[-1].strip() for cells in rows.values()):
            return min(names) <= 1 or len(rows) > 2
        shifted = all(self.header.has_id(cells[1:]) for cells in rows.values())
        return shifted and (max(names) < 1000 or all(texts[number].startswith('"') for number in rows))
