"""Reading kept input."""

import glob
from dataclasses import dataclass
from datetime import date, datetime

from cdss_pipeline.errors import CdssError
from cdss_pipeline.home import Home
from cdss_pipeline.warehouse.kept_tables import INPUTS, KEPT, Kept
from cdss_pipeline.warehouse.opening import attach_results
from cdss_pipeline.warehouse.schema import Table
from cdss_pipeline.warehouse.sql import Db, column, literal


@dataclass(frozen=True)
class KeptInput:
    input_id: int
    kept_at: datetime
    published_at: datetime
    read_on: date
    has_whitelist: bool
    relied_on: list[str] | None = None


def latest_input(db: Db, home: Home | None) -> KeptInput | None:
    """The input that was last published, if any is kept."""
    if not home or not home.published.exists():
        return None
    attach_results(db, home)
    return latest_in(db, "published")


def latest_in(db: Db, database: str) -> KeptInput | None:
    # A column that a home lacks is added by its next writer.
    declared = f"COLUMNS(lambda name: name IN {[each.name for each in INPUTS.columns]})"
    rows = db.execute(f"SELECT {declared} FROM {database}.inputs ORDER BY input_id DESC LIMIT 1").fetchall()
    return KeptInput(*rows[0]) if rows else None


def kept_rows(db: Db, home: Home, table: Table, picks: int | str, *, since: date | None = None) -> str:
    """A query for the rows of an input table, as declared, in one kept input or in each patient's own.

    `picks` is an input id, or a query with `patient_id` and `input_id`; each row then also has its `input_id`.
    `since` leaves out the rows that ended before that day.
    """
    attach_results(db, home)
    kept = KEPT[table.name]
    held = {column.name for column in kept.table.columns}
    names = "".join(f", NULL::{c.type} AS {c.name}" for c in table.columns if c.name not in held)
    rows = lasting_rows(db, home, kept)
    recent = f"({kept.last_day} >= DATE '{since}' OR {kept.last_day} IS NULL)" if since else "true"
    if isinstance(picks, int):
        return f"SELECT {kept.table.names}{names} FROM ({rows}) WHERE {in_input(picks)} AND {recent}"
    picked = (
        f"JOIN (SELECT DISTINCT patient_id, input_id FROM ({picks})) USING (patient_id)"
        if kept.has_patients
        else f"CROSS JOIN (SELECT DISTINCT input_id FROM ({picks}))"
    )
    return (
        f"SELECT {kept.table.names}{names}, input_id FROM ({rows}) {picked} WHERE {in_input('input_id')} AND {recent}"
    )


def in_input(input_id: int | str) -> str:
    """A condition on a row's `first_input` and `last_input`."""
    return f"(first_input <= {input_id} AND coalesce(last_input >= {input_id}, true))"


def lasting_rows(db: Db, home: Home, kept: Kept, database: str = "published") -> str:
    """A query for every row that was ever kept, with its `first_input` and `last_input`."""
    rows = f"SELECT {kept.store.names} FROM {database}.{kept.store.name}"
    if not kept.in_parts:
        return rows
    if files := column(db, f"SELECT file FROM {database}.kept_files WHERE input_table = ? ORDER BY file", kept.name):
        rows += f" UNION ALL BY NAME FROM {parquet_files(home, files)}"
    return f"""SELECT stored.*, ended.last_input FROM ({rows}) stored
        LEFT JOIN (FROM {database}.kept_parts WHERE input_table = '{kept.name}' AND last_input IS NOT NULL) ended
        ON (ended.patient_id = stored.patient_id AND ended.first_input = stored.first_input AND week = {kept.week})"""


def parquet_files(home: Home, names: list[str]) -> str:
    """SQL that reads these files of kept input."""
    paths = [(home.kept / name).absolute() for name in names]
    if missing := [path for path in paths if not path.is_file()]:
        raise CdssError(f"{missing[0]} is missing. Restore the home from a backup.")
    # DuckDB sizes every file by the first. If it thought them small, it would hold all their rows to join them.
    paths.sort(key=lambda path: -path.stat().st_size)
    # The home's own path may look like a partition folder, or like a pattern.
    patterns = (literal(glob.escape(str(path))) for path in paths)
    return f"read_parquet([{', '.join(patterns)}], hive_partitioning = false)"
