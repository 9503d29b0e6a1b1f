"""Ids that occur more than once: identical rows count once, a later file wins, and a clash in one file is rejected."""

import numpy as np
import pyarrow as pa

from cdss_pipeline.arrays import repeated
from cdss_pipeline.errors import CdssError
from cdss_pipeline.messages import listed
from cdss_pipeline.sources.cells.fields import problem
from cdss_pipeline.warehouse.input_tables import PRESCRIPTIONS, SESSIONS
from cdss_pipeline.warehouse.schema import Table
from cdss_pipeline.warehouse.sql import Db, column, scalar

VALUES = {
    "session": "patient_key, protocol_id, prescription_id, session_date, performed, adherence, dm_value",
    "prescription": "patient_key, protocol_id, starts, ends, weekday, session_seconds",
}
_ROWS_IN_A_STRETCH = 2_000_000


def resolve_repeats(db: Db, *, several_files: bool) -> None:
    """Makes `sessions` and `prescriptions` from `session_rows`: as views, since a copy would cost as much again."""
    if several_files:
        _supersede_sessions_without_ids(db)
    losers = {kind: _find_winners(db, kind) for kind in VALUES}
    for kind in filter(losers.get, VALUES):
        _reject_clashes(db, kind)
    if losers["session"]:
        _drop_losers(db, "session")
    db.execute(f"CREATE VIEW sessions AS SELECT {_columns(SESSIONS)} FROM bulk.session_rows WHERE session_ok")

    prescriptions = f"""SELECT {_columns(PRESCRIPTIONS)} FROM (
        SELECT *, CASE WHEN session_ok THEN session_date::DATE END AS recorded_on FROM bulk.session_rows)"""
    if losers["prescription"] > scalar(db, "SELECT count(*) FROM bulk.session_rows") / 2:
        # Open-ended ones repeat with every session, so the few that count are copied out.
        _drop_losers(db, "prescription", only="NOT prescription_ok")
        db.execute(
            f"""CREATE TABLE prescriptions AS {prescriptions} LEFT JOIN prescription_winners ON id = prescription_id
            WHERE prescription_ok AND (id IS NULL OR (file = latest AND row = kept))"""
        )
    else:
        if losers["prescription"]:
            _drop_losers(db, "prescription")
        db.execute(f"CREATE VIEW prescriptions AS {prescriptions} WHERE prescription_ok")


def _columns(table: Table) -> str:
    return ", ".join(column.stored_name for column in table.columns)


def _supersede_sessions_without_ids(db: Db) -> None:
    """Above all a NOT_PERFORMED row, when a later export has that day's session after all."""
    _update(
        db,
        "session_ok = NULL",
        """SELECT DISTINCT earlier.rowid FROM bulk.session_rows earlier JOIN bulk.session_rows later
          ON earlier.patient_key = later.patient_key AND earlier.prescription_id = later.prescription_id
          AND earlier.session_date::DATE = later.session_date::DATE
        WHERE earlier.session_ok IS NOT NULL AND earlier.session_id < 0 AND earlier.session_label IS NULL
          AND later.session_ok IS NOT NULL AND earlier.file < later.file
          AND (NOT earlier.performed OR earlier.session_date = later.session_date)""",
    )


def _find_winners(db: Db, kind: str) -> int:
    """Fills `<kind>_winners` with the file and row that count for each repeated id. Returns how many rows do not."""
    key, present = f"{kind}_id", f"{kind}_ok IS NOT NULL"
    # Sorting the ids alone is much cheaper than grouping every row, and usually few of them repeat.
    ids = db.sql(f"SELECT {key} FROM bulk.session_rows WHERE {present} AND {key} IS NOT NULL")
    if not len(again := repeated(np.asarray(ids.fetchnumpy()[key]))):
        return 0
    db.register("again", pa.table({key: again}))
    db.execute(
        f"""CREATE TEMP TABLE {kind}_winners AS
        SELECT {key} AS id, max(file) AS latest, arg_max_null(kept, file) AS kept, arg_max(clashes, file) AS clashes,
               min(only_patient) <> max(only_patient) AS changes_patient, sum(times) - 1 AS losers
        FROM (
            SELECT {key}, file, count(*) AS times, min(row) FILTER ({kind}_ok) AS kept,
                   min(hash({VALUES[kind]})) <> max(hash({VALUES[kind]})) AS clashes,
                   CASE WHEN min(patient_key) = max(patient_key) THEN min(patient_key) END AS only_patient
            FROM bulk.session_rows SEMI JOIN again USING ({key}) WHERE {present} GROUP BY ALL
        ) GROUP BY id"""
    )
    _refuse_shared_ids(db, kind)
    return int(scalar(db, f"SELECT sum(losers) FROM {kind}_winners"))


def _refuse_shared_ids(db: Db, kind: str) -> None:
    if (shared := scalar(db, f"SELECT min(id) FROM {kind}_winners WHERE changes_patient")) is None:
        return
    places = db.execute(
        f"""SELECT DISTINCT ON (patient_id) file_name || ', row ' || row || ' (patient ' || patient_id || ')'
        FROM bulk.session_rows JOIN files USING (file) JOIN planned USING (patient_key)
        WHERE {kind}_id = {shared} AND {kind}_ok IS NOT NULL ORDER BY file, row"""
    ).fetchall()
    raise CdssError(
        f"One {kind.upper()}_ID names different patients: {listed(place for (place,) in places)}. If each site "
        "numbers its own, give the ids a prefix for the site; if the earlier row is wrong, remove it."
    )


def _reject_clashes(db: Db, kind: str) -> None:
    key = f"{kind}_id"
    shown = f"CASE WHEN {key} >= 0 THEN {key}::VARCHAR {'ELSE session_label' * (kind == 'session')} END"
    clash = problem(key.upper(), shown, "on several rows of this file with different values")
    _update(
        db,
        f"""problems = concat_ws(',', {clash}, problems), session_ok = CASE WHEN session_ok IS NOT NULL THEN false END,
        prescription_ok = CASE WHEN prescription_ok IS NOT NULL THEN false END""",
        f"{_repeated_rows(kind)} AND clashes AND file = latest",
    )


def _drop_losers(db: Db, kind: str, only: str = "true") -> None:
    lost = f"(file < latest OR ({kind}_ok AND row <> kept))"
    _update(db, f"{kind}_ok = NULL", f"{_repeated_rows(kind)} AND {lost} AND {only}")


def _repeated_rows(kind: str) -> str:
    return f"""SELECT session_rows.rowid FROM bulk.session_rows JOIN {kind}_winners ON id = {kind}_id
        WHERE {kind}_ok IS NOT NULL"""


def _update(db: Db, assignments: str, rowids: str) -> None:
    """A stretch of the table at a time. A large join would update its rows in no order, which takes minutes."""
    db.execute(f"CREATE OR REPLACE TEMP TABLE to_update (place) AS {rowids}")
    for first in column(db, f"SELECT DISTINCT place - place % {_ROWS_IN_A_STRETCH} FROM to_update"):
        stretch = f"BETWEEN {first} AND {first + _ROWS_IN_A_STRETCH - 1}"
        db.execute(
            f"""UPDATE bulk.session_rows SET {assignments}
            WHERE rowid {stretch} AND rowid IN (FROM to_update WHERE place {stretch})"""
        )
