"""Ids that occur more than once: identical rows count once, a later file wins, and a clash in one file is rejected."""

import numpy as np
import pyarrow as pa

from cdss_pipeline.arrays import repeated
from cdss_pipeline.errors import CdssError
from cdss_pipeline.messages import listed
from cdss_pipeline.sources.cells.fields import problem
from cdss_pipeline.sources.tables.bulk import update_rows
from cdss_pipeline.sources.tables.without_ids import supersede_sessions_without_ids
from cdss_pipeline.warehouse.input_tables import PRESCRIPTIONS, SESSIONS
from cdss_pipeline.warehouse.schema import Table
from cdss_pipeline.warehouse.sql import Db, scalar

VALUES = {
    "session": "patient_key, protocol_id, prescription_id, session_date, performed, closed, adherence, dm_value",
    "prescription": "patient_key, protocol_id, starts, ends, weekday, session_seconds",
}
_ROWS_IN_ANY_FILE = 10**12  # Ranking by the pair of file and row makes overlapping exports a fifth slower to read.


def resolve_repeats(db: Db, *, several_files: bool) -> None:
    """Makes `sessions` and `prescriptions` from `session_rows`: as views, since a copy would cost as much again."""
    losers = {}
    for kind in VALUES:  # In turn, so that a row rejected for its session is not the one kept for its prescription.
        losers[kind] = _find_winners(db, kind)
        if losers[kind]:
            _compare_versions(db, kind)
            _refuse_shared_ids(db, kind)
            _reject_clashes(db, kind)
            if kind == "prescription":
                _keep_earlier_lengths(db)
    if losers["session"]:
        _drop_losers(db, "session")
    if several_files:
        supersede_sessions_without_ids(db)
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


def _find_winners(db: Db, kind: str) -> int:
    """Fills `<kind>_winners` with the file and row that count for each repeated id. Returns how many rows do not."""
    key, present = f"{kind}_id", f"{kind}_ok IS NOT NULL"
    # Sorting the ids alone is much cheaper than grouping every row, and usually few of them repeat.
    ids = db.sql(f"SELECT {key} FROM bulk.session_rows WHERE {present} AND {key} IS NOT NULL")
    if not len(again := repeated(np.asarray(ids.fetchnumpy()[key]))):
        return 0
    db.register("again", pa.table({key: again}))
    version = f"hash({VALUES[kind]}, {kind}_ok)"
    db.execute(
        f"""CREATE TEMP TABLE {kind}_winners AS
        SELECT {key} AS id, max(file) AS latest, arg_max(row, file::BIGINT * {_ROWS_IN_ANY_FILE} - row) AS kept,
               count(*) - 1 AS losers, min({version}) <> max({version}) AS differs
        FROM bulk.session_rows SEMI JOIN again USING ({key}) WHERE {present} GROUP BY id"""
    )
    return int(scalar(db, f"SELECT sum(losers) FROM {kind}_winners"))


def _compare_versions(db: Db, kind: str) -> None:
    """Fills `disputed` with the ids whose rows differ. Most repeats are mere copies, and need none of this."""
    db.execute(
        f"""CREATE OR REPLACE TEMP TABLE disputed AS
        SELECT id, max(file) AS latest, arg_max_null(first_good, file) AS first_good, arg_max(clashes, file) AS clashes,
               CASE WHEN arg_max_null(seconds, file) IS NULL THEN arg_max(seconds, file) END AS earlier_seconds
        FROM (
            SELECT id, file, min(row) FILTER ({kind}_ok) AS first_good,
                   min(hash({VALUES[kind]})) <> max(hash({VALUES[kind]})) AS clashes,
                   min(session_seconds) FILTER (prescription_ok) AS seconds
            FROM {_rows_of(kind, f"(FROM {kind}_winners WHERE differs)")} GROUP BY ALL
        ) GROUP BY id;
        UPDATE {kind}_winners winners SET kept = first_good FROM disputed
        WHERE winners.id = disputed.id AND kept IS DISTINCT FROM first_good"""
    )


def _refuse_shared_ids(db: Db, kind: str) -> None:
    """A patient whom the latest file does not name for an id would lose their row unnoticed."""
    shared = scalar(
        db,
        f"""SELECT min(id) FROM (
            SELECT id FROM {_rows_of(kind, "disputed")} AND patient_key IS NOT NULL
            GROUP BY id, patient_key HAVING max(file) < max(latest))""",
    )
    if shared is None:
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
    update_rows(
        db,
        f"""problems = concat_ws(',', {clash}, problems), session_ok = CASE WHEN session_ok IS NOT NULL THEN false END,
        prescription_ok = CASE WHEN prescription_ok IS NOT NULL THEN false END""",
        f"SELECT session_rows.rowid FROM {_rows_of(kind, '(FROM disputed WHERE clashes)')} AND file = latest",
    )


def _keep_earlier_lengths(db: Db) -> None:
    """A blank length says nothing. Were it to win, the standard length would take the place of the clinician's."""
    update_rows(
        db,
        "session_seconds = (SELECT earlier_seconds FROM disputed WHERE id = prescription_id)",
        f"""SELECT session_rows.rowid FROM {_rows_of("prescription", "disputed")}
        AND earlier_seconds IS NOT NULL AND file = latest""",
    )


def _drop_losers(db: Db, kind: str, only: str = "true") -> None:
    lost = f"(file < latest OR ({kind}_ok AND row <> kept))"
    rows = _rows_of(kind, f"{kind}_winners")
    update_rows(db, f"{kind}_ok = NULL", f"SELECT session_rows.rowid FROM {rows} AND {lost} AND {only}")


def _rows_of(kind: str, ids: str) -> str:
    """What follows FROM, up to a first condition."""
    return f"bulk.session_rows JOIN {ids} ON id = {kind}_id WHERE {kind}_ok IS NOT NULL"
