"""CSV and TSV files, streamed as text cells that keep their row numbers."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.csv

from cdss_pipeline.errors import CdssError
from cdss_pipeline.sources.cells import BLANKS
from cdss_pipeline.sources.raw import MAX_ROWS_ABOVE_HEADER, RawTable, is_header, no_header
from cdss_pipeline.spelling import decode
from cdss_pipeline.warehouse.sql import Db

DELIMITERS = ",;\t|"
BLOCK_BYTES = 4 << 20  # Also the limit on a row's length.
_ID = re.compile(r" ?[\w.-]{0,40}\d[\w.-]{0,40} ?")
_NON_ASCII = bytes(range(128, 256))


def read_delimited(path: Path, name: str) -> RawTable:
    with path.open("rb") as file:
        head = file.read(BLOCK_BYTES)
    text, encoding = decode(head if len(head) < BLOCK_BYTES else head.rstrip(_NON_ASCII))  # Not half a character.
    for number, line in enumerate(islice(io.StringIO(text, newline=""), MAX_ROWS_ABOVE_HEADER), start=1):
        for delimiter in sorted(DELIMITERS, key=line.count, reverse=True):
            cells = next(csv.reader([line[:100_000]], delimiter=delimiter), [])
            if len(cells) > 1 and is_header(cells):
                key = next(index for index, cell in enumerate(cells) if is_header([cell]))
                source = _DelimitedFile(path, name, encoding, delimiter, number, len(cells), key)
                return RawTable(name, cells, source.scan, source.faults)
    raise no_header(name)


@dataclass
class _DelimitedFile:
    path: Path
    name: str
    encoding: str
    delimiter: str
    header_row: int
    width: int
    key: int
    """The position of an id column."""
    faults: list[str] = field(default_factory=list)

    def scan(self, db: Db, positions: Sequence[int]) -> duckdb.DuckDBPyRelation:
        columns = list(positions)
        schema = pa.schema([*((f"c{i}", pa.string()) for i in columns), ("row", pa.int64())])
        return db.from_arrow(pa.RecordBatchReader.from_batches(schema, self._guarded(columns, schema)))

    def _guarded(self, columns: list[int], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        try:
            yield from self._batches(columns, schema)
        except CdssError as error:
            self.faults.append(str(error))
        except (pa.ArrowInvalid, UnicodeError, csv.Error) as error:
            self.faults.append(
                f"{self.name}: it cannot be read as CSV ({str(error)[:100]}). Look for an unclosed quote or a row over "
                f"{BLOCK_BYTES >> 20} MiB, or save it again as UTF-8."
            )

    def _batches(self, columns: list[int], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        ragged: dict[int, str] = {}

        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            ragged[row.number] = row.text
            return "skip"

        wanted = schema.names[:-1]
        reader = pyarrow.csv.open_csv(
            self.path,
            pyarrow.csv.ReadOptions(
                column_names=[f"c{i}" for i in range(self.width)],
                skip_rows=self.header_row - 1,
                encoding=self.encoding,
                block_size=BLOCK_BYTES,
                use_threads=False,  # Threads lose the row numbers.
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=wanted,
                column_types=dict.fromkeys(wanted, pa.string()),
                null_values=BLANKS,
                strings_can_be_null=True,
            ),
        )
        next_row, whole_rows = self.header_row, -1  # The header is one.
        for batch in reader:
            if not len(batch):
                continue
            rows = np.arange(next_row, next_row + len(batch) + len(ragged))
            rows = rows[~np.isin(rows, list(ragged))][: len(batch)]
            next_row, whole_rows = int(rows[-1]) + 1, whole_rows + len(batch) - batch.column(0).null_count
            yield batch.append_column("row", pa.array(rows)).slice(int(rows[0] == self.header_row))
        last_row = max([next_row - 1, *ragged])
        if self._has_quotes_and_more_lines_than(last_row):
            self._refuse_swallowed_rows()
        if ragged:
            padded = self._padded(ragged, last_row, some_are_whole=whole_rows > 0)
            rows_by_name = [{"row": n, **{f"c{i}": cells[i] for i in columns}} for n, cells in padded.items()]
            yield pa.RecordBatch.from_pylist(rows_by_name, schema)

    def _padded(self, ragged: dict[int, str], last_row: int, *, some_are_whole: bool) -> dict[int, list[str]]:
        """Rows typed without their trailing blanks, or a file in which every row has extra ones."""
        rows = {n: next(self._reader(io.StringIO(text, newline="")), []) for n, text in ragged.items()}
        filled = {number: cells for number, cells in rows.items() if "".join(cells).strip()}
        usual = self.width if some_are_whole else max(self.width, min(map(len, filled.values()), default=0))
        for number, cells in filled.items():
            if len(cells) > usual or "".join(cells[self.width :]).strip():
                raise CdssError(
                    f"{self.name}, row {number}: it has {len(cells)} values under {self.width} columns. "
                    f"Put quotes around values that hold {self.delimiter!r}."
                )
            if number == last_row and len(cells) < self.width and self._ending()[-1] not in "\r\n":
                raise CdssError(
                    f"{self.name}: it stops in the middle of row {number}, so it looks truncated. Export it again; "
                    "if the row is whole, end it with a line break."
                )
        return {number: cells + [""] * self.width for number, cells in filled.items()}

    def _has_quotes_and_more_lines_than(self, rows: int) -> bool:
        def blocks() -> Iterator[bytes]:
            with self.path.open("rb") as file:
                yield from iter(lambda: file.read(BLOCK_BYTES), b"")

        if not any(b'"' in block for block in blocks()):
            return False
        ending = b"\n" if b"\n" in next(blocks()) else b"\r"
        return sum(block.count(ending) for block in blocks()) + (self._ending()[-1] not in "\r\n") > rows

    def _refuse_swallowed_rows(self) -> None:
        """A stray quote makes one value of all the rows up to the next quote. Real text seldom looks like a row."""
        with self.path.open(encoding=self.encoding, errors="replace", newline="") as file:
            for number, cells in enumerate(self._reader(file), start=1):
                for line in (line for cell in cells for line in cell.splitlines()[1:]):
                    values = line.split(self.delimiter)
                    if len(values) > max(self.key, 1, self.width // 2) and _ID.fullmatch(values[self.key]):
                        raise CdssError(
                            f"{self.name}, row {number}: a quote is not closed, so the next rows would be read as "
                            "part of its text. Close it or remove it."
                        )

    def _reader(self, lines: Iterable[str]) -> Iterator[list[str]]:
        csv.field_size_limit(max(csv.field_size_limit(), 2 * BLOCK_BYTES))
        return csv.reader(lines, delimiter=self.delimiter)

    def _ending(self) -> str:
        with self.path.open("rb") as file:
            file.seek(max(0, self.path.stat().st_size - 64))
            return file.read().decode(self.encoding, errors="replace")
