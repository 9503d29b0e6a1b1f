"""Where the input that a run has read differs from kept input."""

from collections.abc import Collection

from cdss_pipeline.home import Home
from cdss_pipeline.warehouse.kept_tables import KEPT, Kept
from cdss_pipeline.warehouse.opening import attach_results
from cdss_pipeline.warehouse.sql import Db, identifier

_NOW = 2**31 - 1  # Stands for the input that is not kept yet.
_ANY_DAY = "DATE '-infinity'"


def changes(db: Db, home: Home, since: Collection[int], tables: Collection[str] = tuple(KEPT)) -> str:
    """A query with a row for each of these kept inputs, table and patient for which the input in `db` may differ.

    - `input_id`
    - `input_table`: `whitelist` where protocols differ only in being allowed
    - `patient_id`: NULL for the catalogue's tables
    - `first_day`: no row that differs is dated before it; NULL if that is not known
    - `only_added`: true if every kept row is surely still there

    A row that was changed, and later changed back, counts.
    """
    attach_results(db, home)
    ids = sorted(set(since))
    events = " UNION ALL ".join(_events(db, KEPT[name], min(ids, default=_NOW)) for name in tables)
    return f"""
        WITH by_input AS (
            SELECT input_table, patient_id, changed_in, min(coalesce(day, {_ANY_DAY})) AS day, bool_and(added) AS added
            FROM ({events}) GROUP BY ALL
        ), from_then_on AS (
            SELECT input_table, patient_id, changed_in, lead(changed_in, 1, 0) OVER later AS change_before,
                   min(day) OVER later AS day, bool_and(added) OVER later AS only_added
            FROM by_input WINDOW later AS (PARTITION BY input_table, patient_id ORDER BY changed_in DESC)
        )
        SELECT input_id, input_table, patient_id, nullif(day, {_ANY_DAY}) AS first_day, only_added
        FROM from_then_on JOIN (SELECT unnest({ids}::INTEGER[]) AS input_id)
        ON input_id >= change_before AND input_id < changed_in"""


def _events(db: Db, kept: Kept, since: int) -> str:
    """A query for each row, or part, that an input after `since` has added or lost."""
    if kept.in_parts:
        columns, day, now = "patient_id, week", "week", differing_weeks(db, kept, "published")
        store = f"(FROM published.kept_parts WHERE input_table = '{kept.name}')"
    else:
        columns, day, now = kept.table.names, kept.day, differing_rows(kept, "published")
        store = f"published.{kept.store.name}"
    name = f"'{kept.name}'"
    if kept.name == "protocols":
        same_but_for_allowed = "count(*) OVER (PARTITION BY changed_in, protocol_id, protocol_name) = 2"
        name = f"CASE WHEN {same_but_for_allowed} THEN 'whitelist' ELSE {name} END"
    return f"""SELECT {name} AS input_table, {"patient_id" if kept.has_patients else "NULL::VARCHAR"} AS patient_id,
            changed_in, {day} AS day, added
        FROM (SELECT {columns}, {_NOW} AS changed_in, added FROM ({now})
              UNION ALL SELECT {columns}, first_input, true FROM {store} WHERE first_input > {since}
              UNION ALL SELECT {columns}, last_input + 1, false FROM {store} WHERE last_input >= {since})"""


def differing_rows(kept: Kept, database: str) -> str:
    """A query for a small table's rows that are `added` to the latest kept input, or else gone from it."""
    names = kept.table.names
    return f"""SELECT {names}, max(kept_as) AS place_kept, count(kept_as) = 0 AS added
        FROM (SELECT {names}, NULL AS kept_as FROM ({kept.table.readable()})
              UNION ALL SELECT {names}, rowid FROM {database}.{kept.store.name} WHERE last_input IS NULL)
        GROUP BY {names} HAVING count(kept_as) IN (0, count(*))"""


def differing_weeks(db: Db, kept: Kept, database: str) -> str:
    """A query for a large table's patient-weeks that differ from the latest kept input, or are `added` to it."""
    return f"""SELECT patient_id, week, patient_key, digest, row_count, since_input, since_input IS NULL AS added
        FROM {week_digests(db, kept)} FULL JOIN (
            SELECT patient_id, week, bit_xor(digest) AS kept_digest, min(first_input) AS since_input
            FROM {database}.kept_parts WHERE input_table = '{kept.name}' AND last_input IS NULL GROUP BY ALL
        ) USING (patient_id, week) WHERE digest IS DISTINCT FROM kept_digest"""


def week_digests(db: Db, kept: Kept) -> str:
    """The name of a table with the digest of each patient-week that was read. A run computes it once."""
    name = f"{kept.name}_digests"
    db.execute(
        f"""CREATE TABLE IF NOT EXISTS {name} AS FROM (
            SELECT patient_key, {kept.week} AS week, bit_xor({row_digest(kept)}) AS digest, count(*) AS row_count
            FROM {kept.name} GROUP BY ALL
        ) JOIN patient_keys USING (patient_key)"""
    )
    return name


def row_digest(kept: Kept) -> str:
    """Hashed twice, because DuckDB joins the columns' hashes in a way that lets two rows' changes cancel out."""
    return f"hash(hash({', '.join(identifier(c.name) for c in kept.table.columns if c.name != 'patient_id')}))"
