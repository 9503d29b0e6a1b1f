"""Excel workbooks, read as text cells that keep their row numbers."""

import re
import warnings
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import duckdb
import openpyxl
import pyarrow as pa
from openpyxl.worksheet.cell_range import CellRange

from cdss_pipeline.errors import CdssError
from cdss_pipeline.sources.files.header_row import MAX_ROWS_ABOVE_HEADER, Header, find_header, require_header
from cdss_pipeline.sources.files.sheet_xml import find_oddities
from cdss_pipeline.sources.raw import MAX_COLUMNS, RawTable, from_arrow
from cdss_pipeline.warehouse.sql import Db

MAX_UNPACKED_BYTES = 256 << 20
MAX_CELLS = 20_000_000


@dataclass(frozen=True)
class _Sheet:
    title: str
    rows: dict[int, list[str]]
    """Those that are not empty, by number."""
    unsaved: dict[int, str]

    @property
    def top(self) -> list[list[str]]:
        return [self.rows.get(number, []) for number in range(1, MAX_ROWS_ABOVE_HEADER + 2)]

    def holds_rows(self, usual: Header) -> bool:
        """Under a header of its own, or else as rows that run on from another sheet."""
        header = find_header(self.top) or usual._replace(row=0)
        below = [cells for number, cells in self.rows.items() if number > header.row]
        return bool(header.row and header.weight[0] > 1 and below) or any(map(header.could_head, below))


def read_workbook(path: Path, name: str) -> RawTable:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise CdssError(f"{name}: it unpacks to over {MAX_UNPACKED_BYTES >> 20} MiB, the limit. Use CSV.")
            never_calculated = bool(re.search(rb'fullCalcOnLoad="(1|true)"', archive.read("xl/workbook.xml")))
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # They are about styles.
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = [_read_sheet(sheet, name, never_calculated=never_calculated) for sheet in book.worksheets]
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, SyntaxError) as error:
        raise CdssError(
            f"{name}: not a readable workbook ({error}). It may be truncated or have a password; save it again."
        ) from None
    return _table(name, *_only_table(name, sheets))


def _read_sheet(sheet: Any, name: str, *, never_calculated: bool) -> _Sheet:
    with sheet._get_source() as source:  # openpyxl has no public way to a streamed sheet's XML.
        oddities = find_oddities(source.read(), never_calculated=never_calculated)
    sheet.reset_dimensions()  # Some writers record too few rows.
    rows, size = {}, sum(area.size["rows"] * area.size["columns"] for area in oddities.merged)
    for number, values in enumerate(sheet.values, start=1):
        if (size := size + len(values) + 1) > MAX_CELLS:
            raise CdssError(f"{name}: a sheet spans over {MAX_CELLS:,} cells, the limit. Use CSV.")
        if any(cells := ["" if value is None else str(value) for value in values[: MAX_COLUMNS + 1]]):
            rows[number] = cells
    for area in oddities.merged:
        _fill(rows, area)
    return _Sheet(sheet.title, dict(sorted(rows.items())), oddities.unsaved)


def _fill(rows: dict[int, list[str]], area: CellRange) -> None:
    first = rows.get(area.min_row, [])
    value = "".join(first[area.min_col - 1 : area.min_col])
    if " " in value and area.size["columns"] > 1 and value == "".join(first):
        del rows[area.min_row]  # A sentence across the table is a title or a footnote.
    elif value:
        for number in range(area.min_row, area.max_row + 1):
            cells = rows.setdefault(number, [])
            cells += [""] * (area.max_col - len(cells))
            cells[area.min_col - 1 : area.max_col] = [value] * area.size["columns"]


def _only_table(name: str, sheets: Sequence[_Sheet]) -> tuple[_Sheet, Header]:
    headed = [(sheet, header) for sheet in sheets if (header := find_header(sheet.top))]
    if not headed:
        require_header(name, [])
    main, header = max(headed, key=lambda pair: (pair[0].holds_rows(pair[1]), pair[1].weight))
    if others := [sheet.title for sheet in sheets if sheet is not main and sheet.holds_rows(header)]:
        raise CdssError(
            f"{name}: the sheets {main.title!r} and {others[0]!r} both hold a table, and only one would be read. "
            "Merge them, or move one to a file of its own."
        )
    return main, require_header(name, main.top)


def _table(name: str, sheet: _Sheet, header: Header) -> RawTable:
    body = {number: cells for number, cells in sheet.rows.items() if number > header.row}
    columns = [
        pa.array([(cells[i] or None) if i < len(cells) else None for cells in body.values()], pa.string())
        for i in range(len(header.cells))
    ]
    raw = from_arrow(name, pa.table(columns, names=header.cells), list(body))

    def scan(db: Db, positions: Sequence[int]) -> duckdb.DuckDBPyRelation:
        if unsaved := [sheet.unsaved[index] for index in positions if index in sheet.unsaved]:
            raise CdssError(
                f"{name}, cell {unsaved[0]}: its formula has no saved value. "
                "Open the workbook in a spreadsheet program and save it, or export values."
            )
        return raw.scan(db, positions)

    return replace(raw, scan=scan, has_date_cells=True)
