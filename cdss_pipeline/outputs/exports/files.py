"""Each format's files. None takes its name before all are written."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from cdss_pipeline.files import output_folder, private_file
from cdss_pipeline.outputs.exports.fhir import care_plans
from cdss_pipeline.outputs.exports.formats import write_csv, write_lines, write_parquet
from cdss_pipeline.outputs.exports.shapes import Sheet
from cdss_pipeline.outputs.rgs_rows import rgs_queries
from cdss_pipeline.warehouse.sql import Db

Files = Mapping[str, Callable[[Path], None] | None]
"""By name, what writes each. None stands for a file that must not be left from an earlier export."""


def csv_files(db: Db, sheets: Sequence[Sheet]) -> Files:
    return {f"{sheet.table.name}.csv": partial(write_csv, db, sheet.query) for sheet in sheets}


def parquet_files(db: Db, sheets: Sequence[Sheet]) -> Files:
    *tables, codebook = sheets
    files = {f"{sheet.table.name}.parquet": partial(write_parquet, db, sheet.query) for sheet in tables}
    return {**files, **csv_files(db, [codebook])}


def xlsx_files(db: Db, sheets: Sequence[Sheet], stem: str) -> Files:
    """A table with more rows than a sheet holds lies beside the workbook, as CSV."""
    from cdss_pipeline.outputs.exports.workbook import fits, write_workbook  # No other format waits for XlsxWriter.

    inside = [sheet for sheet in sheets if fits(db, sheet)]
    beside = {
        f"{stem}-{sheet.table.name}.csv": None if sheet in inside else partial(write_csv, db, sheet.query)
        for sheet in sheets
    }
    return {f"{stem}.xlsx": partial(write_workbook, db, inside), **beside}


def rgs_files(db: Db) -> Files:
    return {f"{table}.csv": partial(write_csv, db, query, for_excel=False) for table, query in rgs_queries().items()}


def fhir_files(db: Db, patient_system: str) -> Files:
    return {"CarePlan.ndjson": partial(write_lines, db, care_plans(patient_system))}


def write_files(files: Files, out: Path) -> list[Path]:
    output_folder(out)
    with ExitStack() as drafts:
        for name, write in files.items():
            if write:
                write(drafts.enter_context(private_file(out / name)))
    for name, write in files.items():
        if not write:
            (out / name).unlink(missing_ok=True)
    return [out / name for name, write in files.items() if write]
