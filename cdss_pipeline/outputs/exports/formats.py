"""Writing a query's rows to a file. DuckDB does it a few weeks at a time, so that a year needs no more memory."""

import shutil
from collections.abc import Iterable
from pathlib import Path

import pyarrow.parquet as pq

from cdss_pipeline.files import scratch_folder
from cdss_pipeline.warehouse.sql import Db, identifier, literal
from cdss_pipeline.weeks import Weeks

PATIENT_WEEKS_AT_ONCE = 25_000  # With fewer, a part is too small for DuckDB to share among the cores.


def write_csv(db: Db, query: str, path: Path, *, for_excel: bool = True) -> None:
    rows = db.sql(query)
    # A spreadsheet runs a cell that begins like a formula, also after a separator that its locale splits on.
    cells = ", ".join(
        rf"""regexp_replace({cell}, '(^|[;\t\r\n])([\s"]*[=+@-])', '\1''\2', 'g')""" if kind == "VARCHAR" else cell
        for cell, kind in zip(map(identifier, rows.columns), map(str, rows.types), strict=True)
    )
    encoding = "utf-8-sig" if for_excel else "utf-8"  # Excel needs the mark to see UTF-8.
    path.write_text(",".join(rows.columns) + "\n", encoding=encoding)
    _append(db, (f"SELECT {cells} FROM ({part})" for part in _parts(db, query)), path)


def write_lines(db: Db, query: str, path: Path) -> None:
    """The column `line`, as it is."""
    _append(db, (f"SELECT line FROM ({part})" for part in _parts(db, query)), path, ", QUOTE '', ESCAPE ''")


def write_parquet(db: Db, query: str, path: Path) -> None:
    with pq.ParquetWriter(path, db.sql(query).limit(0).to_arrow_table().schema) as file:
        for part in _parts(db, query):
            file.write_table(db.sql(part).to_arrow_table())


def _parts(db: Db, query: str) -> list[str]:
    if "week" not in db.sql(query).columns:
        return [query]
    ranges = db.execute(
        f"""SELECT min(week), max(week) FROM (
            SELECT week, sum(count(*)) OVER (ORDER BY week) // {PATIENT_WEEKS_AT_ONCE} AS part FROM chosen GROUP BY week
        ) GROUP BY part ORDER BY part"""
    ).fetchall()
    return [f"FROM ({query}) WHERE {Weeks(first, last).sql}" for first, last in ranges]


def _append(db: Db, queries: Iterable[str], path: Path, options: str = "") -> None:
    with scratch_folder() as scratch, path.open("ab") as file:
        part = scratch / "part.csv"
        for query in queries:
            db.execute(f"COPY ({query}) TO {literal(part)} (FORMAT csv, HEADER false{options})")
            with part.open("rb") as rows:
                shutil.copyfileobj(rows, file)
