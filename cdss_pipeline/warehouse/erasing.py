"""Taking a patient out of `cdss.duckdb` and the kept input."""

import re
from collections.abc import Collection

from cdss_pipeline.files import remove, scratch_folder
from cdss_pipeline.home import Home
from cdss_pipeline.warehouse.draft import drafting
from cdss_pipeline.warehouse.keeping import write_file
from cdss_pipeline.warehouse.kept import parquet_files
from cdss_pipeline.warehouse.opening import is_attached
from cdss_pipeline.warehouse.results import open_results
from cdss_pipeline.warehouse.sql import Db, among, column, identifier, scalar
from cdss_pipeline.warehouse.work import spilling_database

ERASED = "(erased)"
# What people wrote, or what quotes it, can name the patient in a row that is someone else's or nobody's.
_FREE_TEXT = ("reason", "value", "file", "seen", "note", "other_columns")


def stored_patients(home: Home) -> set[str]:
    """Everyone who has a row."""
    if not home.published.exists():
        return set()
    with open_results(home) as results:
        database = "format_1" if is_attached(results.db, "format_1") else "published"
        tables = _columns(results.db, database, ["patient_id"])
        ids = " UNION ".join(f"SELECT DISTINCT patient_id FROM {table}" for table, _ in tables)
        return set(column(results.db, ids)) - {None}


def erase_rows(home: Home, patients: Collection[str]) -> None:
    """The file is written afresh, and so is each Parquet file that has one of them. The caller has the home's turn."""
    remove(home.work)
    if not home.published.exists():
        remove(home.kept)
        return
    theirs = among(patients)
    with scratch_folder(home) as scratch, spilling_database(scratch) as db, drafting(db, home, compact=True):
        for table, _ in _columns(db, "draft", ["patient_id"]):
            db.execute(f"DELETE FROM {table} WHERE {theirs}")
        for name, input_table in db.execute("SELECT file, input_table FROM draft.kept_files").fetchall():
            rows = f"FROM {parquet_files(home, [name])}"
            if scalar(db, f"SELECT count(*) {rows} WHERE {theirs}"):
                db.execute("DELETE FROM draft.kept_files WHERE file = ?", [name])
                write_file(db, home, input_table, f"{rows} WHERE NOT {theirs}")
        for patient in filter(is_distinctive, patients):
            _erase_mentions(db, patient)


def is_distinctive(patient_id: str) -> bool:
    """In a text, a shorter id is more likely an ordinary number or word."""
    return len(patient_id) >= 4


def mention_of(patient_id: str) -> re.Pattern[str]:
    """The id as a word of its own, but not as the number of a file's row."""
    return re.compile(rf"(?<![^\W_])(?<!, row ){re.escape(patient_id)}(?![^\W_])", re.IGNORECASE)


def _erase_mentions(db: Db, patient_id: str) -> None:
    """Kept input and results change alike, so others' revisions still reproduce."""
    mention = mention_of(patient_id)
    for table, name in _columns(db, "draft", _FREE_TEXT):
        for text in column(db, f"SELECT DISTINCT {name} FROM {table} WHERE lower(?) IN lower({name})", patient_id):
            db.execute(f"UPDATE {table} SET {name} = ? WHERE {name} = ?", [mention.sub(ERASED, text), text])


def _columns(db: Db, database: str, names: Collection[str]) -> list[tuple[str, str]]:
    """Each text column of one of these names, with its table, as SQL."""
    found = db.execute(
        """SELECT table_name, column_name FROM duckdb_columns() SEMI JOIN duckdb_tables() USING (table_oid)
        WHERE database_name = ? AND column_name IN ? AND data_type = 'VARCHAR' AND table_name <> 'kept_files'""",
        [database, list(names)],
    )
    return [(f"{database}.{identifier(table)}", identifier(name)) for table, name in found.fetchall()]
