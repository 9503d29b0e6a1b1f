"""A workbook's cells read back as they were."""

from datetime import date, datetime
from zipfile import ZipFile

import openpyxl
import pyarrow as pa
from openpyxl.utils.escape import unescape

from cdss_pipeline.outputs.exports.shapes import Sheet
from cdss_pipeline.outputs.exports.workbook import write_workbook
from cdss_pipeline.warehouse.schema import Column, Table
from cdss_pipeline.warehouse.sql import connect


def written(path, **columns):
    with connect() as db:
        db.register("given", pa.table(columns))
        rows = db.sql("FROM given")
        declared = tuple(Column(name, str(kind), "") for name, kind in zip(rows.columns, rows.types, strict=True))
        sheets = [Sheet(Table(name, "", (), declared), f"FROM given WHERE {name == 'full'}") for name in ("full", "no")]
        write_workbook(db, sheets, path)
    book = openpyxl.load_workbook(path, read_only=True)  # This mode trusts a sheet's stated extent.
    assert list(book["no"].values) == [tuple(columns)]
    return list(book["full"].values)[1:]


def test_every_type_keeps_its_value_and_null_is_an_empty_cell(tmp_path):
    moment = datetime(2026, 3, 29, 2, 30, 59)
    assert written(
        tmp_path / "book.xlsx",
        day=[date(2026, 1, 5), None, date(2100, 1, 1)],
        moment=[moment, None, None],
        flag=[True, None, False],
        count=[-3, None, 0],
        value=[0.1 + 0.2, -1.5e-17, float("nan")],
    ) == [
        (datetime(2026, 1, 5), moment, True, -3, 0.1 + 0.2),
        (None, None, None, None, -1.5e-17),
        (datetime(2100, 1, 1), None, False, 0, "#NUM!"),
    ]


def test_text_stays_text(tmp_path):
    texts = ["=1+1", "007", " a\r\n\tb ", "<r><t>x</t></r>", "&amp; ]]> \"'", "_x0041_x0042_", "\\0 🙂"]
    rows = written(tmp_path / "book.xlsx", text=[*texts, "a\x01", "&" * 40_000])
    assert [unescape(text) for (text,) in rows] == [*texts, "a\ufffd", "&" * 32_767]
    assert {part.extract_version for part in ZipFile(tmp_path / "book.xlsx").infolist()} == {20}  # Not ZIP64.
