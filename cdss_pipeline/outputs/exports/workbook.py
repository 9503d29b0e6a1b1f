"""Tables as the sheets of an Excel workbook.

XlsxWriter makes the workbook with its headings. It takes microseconds for each cell, and a clinic's year has millions,
so DuckDB writes the rows below them, as SpreadsheetML (ECMA-376, part 1, 18.3).
"""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from xlsxwriter import Workbook
from xlsxwriter.utility import xl_col_to_name, xl_range

from cdss_pipeline.files import scratch_folder
from cdss_pipeline.outputs.exports.shapes import Sheet
from cdss_pipeline.warehouse.days import SPREADSHEET_DAY_ZERO
from cdss_pipeline.warehouse.schema import Column
from cdss_pipeline.warehouse.sql import Db, identifier, scalar

MAX_SHEET_ROWS = 1_048_575
_MAX_CELL_LENGTH = 32_767
_DATE_FORMATS = {"DATE": "yyyy-mm-dd", "TIMESTAMP": "yyyy-mm-dd hh:mm:ss"}
_ESCAPES = (
    (r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]", "\ufffd"),  # XML cannot hold these.
    ("_x[0-9a-fA-F]{4}", r"_x005F\0"),  # Excel would read it as a character's code.
    ("&", "&amp;"),
    ("<", "&lt;"),
    (">", "&gt;"),
    (r"\r", "&#13;"),
)


def fits(db: Db, sheet: Sheet) -> bool:
    return _row_count(db, sheet) <= MAX_SHEET_ROWS


def write_workbook(db: Db, sheets: Sequence[Sheet], path: Path) -> None:
    headings, styles = _headings(sheets)
    parts = {f"xl/worksheets/sheet{number}.xml": sheet for number, sheet in enumerate(sheets, 1)}
    with (
        scratch_folder() as scratch,
        ZipFile(headings) as source,
        ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as book,
    ):
        for name in source.namelist():
            text = source.read(name).decode()
            # Through a file, whose known size lets the archive do without ZIP64, which some readers refuse.
            with (scratch / "part.xml").open("w", encoding="utf-8", newline="") as part:
                part.writelines(_filled(db, parts[name], text, styles) if name in parts else [text])
            book.write(part.name, name)


def _row_count(db: Db, sheet: Sheet) -> int:
    return int(scalar(db, f"SELECT count(*) FROM ({sheet.query})"))


def _headings(sheets: Sequence[Sheet]) -> tuple[io.BytesIO, dict[str, int]]:
    """A workbook with no other rows, and the number of its style for each type of date."""
    file = io.BytesIO()
    with Workbook(file, {"in_memory": True}) as book:
        formats = {kind: book.add_format({"num_format": pattern}) for kind, pattern in _DATE_FORMATS.items()}
        for sheet in sheets:
            page = book.add_worksheet(sheet.table.name)
            page.freeze_panes(1, 0)
            for index, column in enumerate(sheet.table.columns):
                width = max(20 if column.type == "TIMESTAMP" else 12, len(column.name) + 3)
                page.set_column(index, index, width, formats.get(column.type))
                page.write_string(0, index, column.name)
    return file, {kind: style.xf_index for kind, style in formats.items()}


def _filled(db: Db, sheet: Sheet, headings: str, styles: Mapping[str, int]) -> Iterator[str]:
    columns = sheet.table.columns
    start, end_of_rows, end = headings.partition("</sheetData>")
    extent = xl_range(0, 0, _row_count(db, sheet), len(columns) - 1)
    yield re.sub('<dimension ref=".*?"', f'<dimension ref="{extent}"', start)
    # A NULL makes its whole cell NULL, which `concat` leaves out.
    cells = (
        f"""'<c r="{xl_col_to_name(index)}' || sheet_row || '"' || {_content(column, styles)} || '</c>'"""
        for index, column in enumerate(columns)
    )
    result = db.execute(
        f"""SELECT concat('<row r="', sheet_row, '">', {", ".join(cells)}, '</row>')
        FROM (SELECT *, (row_number() OVER () + 1)::VARCHAR AS sheet_row FROM ({sheet.query}))"""
    )
    while rows := result.fetchmany(10_000):
        yield "".join(row for (row,) in rows)
    yield end_of_rows + end


def _content(column: Column, styles: Mapping[str, int]) -> str:
    """SQL for a cell's type and value. Text is never a formula."""
    value = identifier(column.name)
    if column.type == "VARCHAR":
        text = f"left({value}, {_MAX_CELL_LENGTH})"
        for pattern, replacement in _ESCAPES:
            text = f"regexp_replace({text}, '{pattern}', '{replacement}', 'g')"
        return f"""' t="inlineStr"><is><t xml:space="preserve">' || {text} || '</t></is>'"""
    if column.type == "BOOLEAN":
        return f"""' t="b"><v>' || {value}::INTEGER || '</v>'"""
    if column.type in styles:
        days = f"(epoch({value}) - epoch({SPREADSHEET_DAY_ZERO})) / 86400"
        return f"""' s="{styles[column.type]}"><v>' || {days} || '</v>'"""
    return f"""CASE WHEN isfinite({value}) THEN '><v>' || {value} || '</v>'
        WHEN NOT isfinite({value}) THEN ' t="e"><v>#NUM!</v>' END"""
