"""Tables as the sheets of an Excel workbook."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from cdss_pipeline.files import scratch_folder
from cdss_pipeline.outputs.exports.shapes import Sheet
from cdss_pipeline.warehouse.sql import Db, identifier, scalar

MAX_SHEET_ROWS = 1_048_575
_MAX_CELL_LENGTH = 32_767
_NOT_IN_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"
_DATE_FORMATS = {"DATE": "yyyy-mm-dd", "TIMESTAMP": "yyyy-mm-dd hh:mm:ss"}


def fits(db: Db, sheet: Sheet) -> bool:
    return bool(scalar(db, f"SELECT count(*) FROM ({sheet.query})") <= MAX_SHEET_ROWS)


def write_workbook(db: Db, sheets: Sequence[Sheet], path: Path) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    with scratch_folder() as scratch:
        options = {"constant_memory": True, "tmpdir": str(scratch), "nan_inf_to_errors": True, "use_zip64": True}
        book = Workbook(path, options)
        for sheet in sheets:
            _write_sheet(db, sheet, book)
        try:
            book.close()
        except FileCreateError as error:  # Such as a full disk.
            raise error.args[0] from None


def _write_sheet(db: Db, sheet: Sheet, book: Any) -> None:
    page, columns = book.add_worksheet(sheet.table.name), sheet.table.columns
    page.freeze_panes(1, 0)
    writers: list[Callable[[int, int, Any], object]] = []
    for index, column in enumerate(columns):
        page.set_column(index, index, max(20 if column.type == "TIMESTAMP" else 12, len(column.name) + 3))
        page.write_string(0, index, column.name)
        if column.type in _DATE_FORMATS:
            style = book.add_format({"num_format": _DATE_FORMATS[column.type]})
            writers.append(partial(page.write_datetime, cell_format=style))
        else:
            by_type = {"BOOLEAN": page.write_boolean, "VARCHAR": page.write_string}  # Text is never a formula.
            writers.append(by_type.get(column.type, page.write_number))

    cells = (
        f"regexp_replace({name}, '{_NOT_IN_XML}', '\ufffd', 'g')[:{_MAX_CELL_LENGTH}]" if kind == "VARCHAR" else name
        for name, kind in ((identifier(column.name), column.type) for column in columns)
    )
    result, number = db.execute(f"SELECT {', '.join(cells)} FROM ({sheet.query})"), 0
    while rows := result.fetchmany(10_000):
        for row in rows:
            number += 1
            for index, value in enumerate(row):
                if value is not None:
                    writers[index](number, index, value)
