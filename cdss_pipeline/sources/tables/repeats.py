"""Ids that occur more than once: identical rows count once, a later file wins, and a clash in one file is rejected."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa

from cdss_pipeline.arrays import Ints, repeated
from cdss_pipeline.sources.loader import problem
from cdss_pipeline.sources.tables.session_store import FILE, FLAGS, PACKED, ROW, flag, note, with_problem
from cdss_pipeline.warehouse.sql import Db, scalar

_VALUES = {
    "session": "patient_key, protocol_id, prescription_id, session_date, performed, adherence, dm_value",
    "prescription": "patient_key, protocol_id, starts, ends, weekday, session_seconds",
}


def resolve_repeats(db: Db, *, several_files: bool) -> None:
    if several_files:
        _supersede_sessions_without_ids(db)
    # Sorting the ids alone is much cheaper than grouping every row, and usually few of them repeat.
    with ThreadPoolExecutor() as pool:
        repeats = {kind: pool.submit(repeated, _ids(db, kind)) for kind in _VALUES}
    for kind, again in repeats.items():
        if len(again.result()):
            db.register("again", pa.table({f"{kind}_id": again.result()}))
            _resolve(db, kind)


def _supersede_sessions_without_ids(db: Db) -> None:
    """Above all a NOT_PERFORMED row, when a later export has that day's session after all."""
    db.execute(
        f"""UPDATE {PACKED} SET state = state - {FLAGS["has_session"]} WHERE origin IN (
            SELECT earlier.origin FROM session_rows earlier JOIN session_rows later
              ON earlier.prescription_id = later.prescription_id
                  AND earlier.session_date::DATE = later.session_date::DATE
            WHERE earlier.has_session AND earlier.session_id < 0 AND earlier.session_label IS NULL AND later.has_session
              AND earlier.file < later.file AND (NOT earlier.performed OR earlier.session_date = later.session_date))"""
    )


def _ids(db: Db, kind: str) -> Ints:
    query = f"SELECT {kind}_id AS id FROM session_rows WHERE has_{kind} AND id IS NOT NULL"
    return np.asarray(db.sql(query).fetchnumpy()["id"])


def _resolve(db: Db, kind: str) -> None:
    key, present, values = f"{kind}_id", f"has_{kind}", _VALUES[kind]
    db.execute(
        f"""CREATE OR REPLACE TEMP TABLE winners AS
        SELECT {key} AS id, max(file) AS latest, arg_max(clashes, file) AS clashes, arg_max(kept, file) AS kept
        FROM (
            SELECT {key}, file, min(hash({values})) <> max(hash({values})) AS clashes,
                   min(row) FILTER (NOT bad_row) AS kept
            FROM session_rows SEMI JOIN again USING ({key}) WHERE {present} GROUP BY ALL
        ) GROUP BY id;
        UPDATE {PACKED} SET state = state - {FLAGS[present]} FROM winners
        WHERE id = {key} AND {flag(present)}
          AND ({FILE} < latest OR NOT (clashes OR {flag("bad_row")} OR {ROW} = kept))"""
    )
    if scalar(db, "SELECT bool_or(clashes) FROM winners"):
        shown = f"coalesce({note(f'{kind}_label')}, {key}::VARCHAR)"
        clash = problem(key.upper(), shown, "on several rows of this file with different values")
        db.execute(
            f"""UPDATE {PACKED} SET state = state | {FLAGS["bad_row"]}, notes = {with_problem(clash)} FROM winners
            WHERE id = {key} AND {flag(present)} AND clashes"""
        )
