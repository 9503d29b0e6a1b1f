"""Excel workbooks, read as text cells that keep their row numbers."""

import warnings
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import openpyxl
import pyarrow as pa

from cdss_pipeline.errors import CdssError
from cdss_pipeline.sources.raw import MAX_COLUMNS, MAX_ROWS_ABOVE_HEADER, RawTable, from_arrow, is_header, no_header
from cdss_pipeline.spelling import spelling

MAX_UNPACKED_BYTES = 256 << 20
Rows = Iterator[tuple[int, list[str]]]


def read_workbook(path: Path, name: str) -> RawTable:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise CdssError(f"{name}: it unpacks to over {MAX_UNPACKED_BYTES >> 20} MiB, the limit. Use CSV.")
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # They are about styles.
            return _read(openpyxl.load_workbook(file, read_only=True, data_only=True), path, name)
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise CdssError(
            f"{name}: not a readable workbook ({error}). It may be truncated or have a password; save it again."
        ) from None


def _read(book: openpyxl.Workbook, path: Path, name: str) -> RawTable:
    sheets: dict[str, tuple[list[str], Rows]] = {}
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # Some writers record too few rows.
        text = (["" if cell is None else str(cell) for cell in row[: MAX_COLUMNS + 1]] for row in sheet.values)
        rows = enumerate(text, start=1)
        if header := next((cells for _, cells in islice(rows, MAX_ROWS_ABOVE_HEADER) if is_header(cells)), None):
            sheets[sheet.title] = header, rows
    if not sheets:
        raise no_header(name)
    titles = [title for title in sheets if spelling(title).startswith(spelling(path.stem))] or list(sheets)
    if len(titles) > 1:
        raise CdssError(
            f"{name}: the sheets {titles[0]!r} and {titles[1]!r} both hold a table. Merge them, "
            f"or give only the right one a name that begins with {path.stem!r}."
        )
    header, body = sheets[titles[0]]
    filled = {number: cells for number, cells in body if any(cells)}
    columns = [
        pa.array([cells[i] if i < len(cells) else None for cells in filled.values()], pa.string())
        for i in range(len(header))
    ]
    return from_arrow(name, pa.table(columns, names=header), list(filled))
