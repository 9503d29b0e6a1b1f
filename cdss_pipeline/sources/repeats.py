"""Ids that occur more than once: identical rows count once, a later file wins, and a clash in one file is rejected."""

import pyarrow as pa

from cdss_pipeline.arrays import repeated
from cdss_pipeline.sources.staging import problem
from cdss_pipeline.warehouse.sql import Db

_VALUES = {
    "session": "patient_key, protocol_id, prescription_id, session_date, performed, adherence, dm_value",
    "prescription": "patient_key, protocol_id, starts, ends, weekday",
}


def resolve_repeats(db: Db) -> None:
    for kind, values in _VALUES.items():
        key, present = f"{kind}_id", f"has_{kind}"
        # Sorting the ids alone is much cheaper than grouping every row, and usually few of them repeat.
        ids = db.sql(f"SELECT {key} FROM session_rows WHERE {present} AND {key} IS NOT NULL").fetchnumpy()[key]
        again = repeated(ids)
        del ids
        if not len(again):
            continue
        db.register("again", pa.table({key: again}))
        clash = problem(
            key.upper(), f"coalesce({kind}_label, {key}::VARCHAR)", "on several rows of this file with different values"
        )
        db.execute(
            f"""CREATE OR REPLACE TEMP TABLE winners AS
            SELECT {key} AS id, max(file) AS latest, arg_max(clashes, file) AS clashes, arg_max(kept, file) AS kept
            FROM (
                SELECT {key}, file, min(hash({values})) <> max(hash({values})) AS clashes,
                       min(row) FILTER (NOT bad_row) AS kept
                FROM session_rows SEMI JOIN again USING ({key}) WHERE {present} GROUP BY ALL
            ) GROUP BY id;
            UPDATE session_rows SET {present} = false FROM winners
            WHERE id = {key} AND {present} AND (file < latest OR NOT (clashes OR bad_row OR row = kept));
            UPDATE session_rows SET bad_row = true, problems = concat_ws(',', problems, {clash}) FROM winners
            WHERE id = {key} AND {present} AND clashes;
            DROP TABLE winners"""
        )
        db.unregister("again")
