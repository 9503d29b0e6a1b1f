"""Adding a run's input to what the draft keeps."""

import secrets
from datetime import date

from cdss_pipeline.files import private_file, share_with_group
from cdss_pipeline.home import Home
from cdss_pipeline.warehouse.changes import differing_rows, differing_weeks, row_digest, week_digests
from cdss_pipeline.warehouse.integrity import checksum
from cdss_pipeline.warehouse.kept import lasting_rows, latest_in
from cdss_pipeline.warehouse.kept_tables import KEPT, Kept
from cdss_pipeline.warehouse.sql import Db, column, literal, scalar
from cdss_pipeline.weeks import now

# Rows wait in cdss.duckdb until there are this many, so that a small cohort does not make many tiny files.
ROWS_WORTH_A_FILE = 5_000


def keep_input(db: Db, home: Home, today: date) -> int:
    """Returns its id, which is the latest one's if nothing differs."""
    latest = latest_in(db, "draft")
    new = latest.input_id + 1 if latest else 1
    changed = [
        _keep_parts(db, home, kept, new) if kept.in_parts else _keep_rows(db, kept, new) for kept in KEPT.values()
    ]
    whitelist = scalar(db, "SELECT has_whitelist FROM input_facts")
    relied_on = column(db, "SELECT name FROM optional_inputs WHERE decides ORDER BY name")
    moment = now().replace(tzinfo=None)
    if latest and not any(changed) and whitelist == latest.has_whitelist:
        db.execute(
            "UPDATE draft.inputs SET published_at = ?, read_on = ?, relied_on = ? WHERE input_id = ?",
            [moment, today, relied_on, latest.input_id],
        )
        return latest.input_id
    db.execute("INSERT INTO draft.inputs VALUES (?, ?, ?, ?, ?, ?)", [new, moment, moment, today, whitelist, relied_on])
    return new


def _keep_rows(db: Db, kept: Kept, new: int) -> bool:
    names, store = kept.table.names, f"draft.{kept.store.name}"
    db.execute(f"CREATE OR REPLACE TEMP TABLE differing AS {differing_rows(kept, 'draft')}")
    if not scalar(db, "SELECT count(*) FROM differing"):
        return False
    db.execute(
        f"""UPDATE {store} SET last_input = {new - 1} WHERE last_input IS NULL AND rowid IN (
            SELECT place_kept FROM differing WHERE NOT added);
        INSERT INTO {store} BY NAME SELECT {names}, {new} AS first_input FROM differing WHERE added ORDER BY ALL"""
    )
    return True


def _keep_parts(db: Db, home: Home, kept: Kept, new: int) -> bool:
    """Only the patient-weeks whose digest differs are looked at row by row."""
    db.execute(f"CREATE OR REPLACE TEMP TABLE differing AS {differing_weeks(db, kept, 'draft')}")
    fresh, altered, rows = db.execute(
        "SELECT count(*) FILTER (added), count(*) FILTER (NOT added), sum(row_count) FILTER (added) FROM differing"
    ).fetchall()[0]
    new_rows, ended = [], 0
    if altered:
        ended = _end_parts_that_lost_rows(db, home, kept, new)
        if count := scalar(db, "SELECT count(*) FROM gained"):
            new_rows.append(f"SELECT {kept.table.names} FROM gained")
            rows = (rows or 0) + count
    if fresh:
        whole = fresh == scalar(db, f"SELECT count(*) FROM {week_digests(db, kept)}")
        new_rows.append(kept.table.readable(None if whole else _rows_of_weeks(db, kept, "added")))
        db.execute(
            f"""INSERT INTO draft.kept_parts BY NAME
            SELECT '{kept.name}' AS input_table, patient_id, week, {new} AS first_input, digest
            FROM differing WHERE added ORDER BY week, patient_key"""
        )
    if new_rows:
        _store(db, home, kept, f"SELECT *, {new} AS first_input FROM ({' UNION ALL '.join(new_rows)})", rows)
    return bool(new_rows or ended)


def _rows_of_weeks(db: Db, kept: Kept, which: str) -> str:
    """The input's working rows in some of the `differing` patient-weeks."""
    first = scalar(db, f"SELECT min(week) FROM differing WHERE {which}")
    return f"""(FROM (FROM {kept.name} WHERE coalesce({kept.day} >= DATE '{first}', true)) input_rows
        SEMI JOIN (FROM differing WHERE {which}) weeks
        ON (weeks.patient_key = input_rows.patient_key AND week = {kept.week}))"""


def _end_parts_that_lost_rows(db: Db, home: Home, kept: Kept, new: int) -> int:
    """Returns how many ended. `gained` is then the rows of the altered patient-weeks that no lasting part has."""
    part = "patient_id, week, first_input"
    oldest = scalar(db, "SELECT min(since_input) FROM differing")
    db.execute(
        f"""CREATE OR REPLACE TEMP TABLE read_now AS SELECT *, {kept.week} AS week, {row_digest(kept)} AS digest
        FROM ({kept.table.readable(_rows_of_weeks(db, kept, "NOT added"))});

        CREATE OR REPLACE TEMP TABLE read_before AS FROM (
            SELECT patient_id, {kept.week} AS week, first_input, {row_digest(kept)} AS digest
            FROM ({lasting_rows(db, home, kept, "draft")}) WHERE last_input IS NULL AND first_input >= {oldest}
        ) SEMI JOIN differing USING (patient_id, week);

        CREATE OR REPLACE TEMP TABLE parts AS
        SELECT {part}, bit_xor(digest) AS rows_digest, bool_and(is_read IS NOT NULL) AS lasts
        FROM read_before LEFT JOIN (SELECT DISTINCT patient_id, digest, true AS is_read FROM read_now)
            USING (patient_id, digest) GROUP BY ALL;

        CREATE OR REPLACE TEMP TABLE gained AS FROM read_now
        ANTI JOIN (FROM read_before JOIN parts USING ({part}) WHERE lasts) USING (patient_id, digest);

        -- The digest is renewed too, as another release of DuckDB may hash the same rows otherwise.
        UPDATE draft.kept_parts stored SET last_input = CASE WHEN NOT lasts THEN {new - 1} END, digest = rows_digest
        FROM parts WHERE input_table = '{kept.name}' AND (NOT lasts OR digest <> rows_digest)
            AND stored.patient_id = parts.patient_id AND stored.week = parts.week
            AND stored.first_input = parts.first_input;

        INSERT INTO draft.kept_parts BY NAME
        SELECT '{kept.name}' AS input_table, patient_id, week, {new} AS first_input, bit_xor(digest) AS digest
        FROM gained GROUP BY patient_id, week"""
    )
    return int(scalar(db, "SELECT count(*) FROM parts WHERE NOT lasts"))


def _store(db: Db, home: Home, kept: Kept, rows: str, count: int) -> None:
    store = f"draft.{kept.store.name}"
    waiting = scalar(db, f"SELECT count(*) FROM {store}")
    if count + waiting < ROWS_WORTH_A_FILE:
        db.execute(f"INSERT INTO {store} BY NAME {rows}")
    elif waiting:
        write_file(db, home, kept.name, f"FROM {store} UNION ALL BY NAME {rows}")
        db.execute(f"DELETE FROM {store}")
    else:
        write_file(db, home, kept.name, rows)


def write_file(db: Db, home: Home, input_table: str, rows: str) -> None:
    """The file is never changed, and counts only once the draft that lists it is published."""
    home.kept.mkdir(exist_ok=True)
    share_with_group(home.kept, home)
    path = home.kept / f"{input_table}-{secrets.token_hex(6)}.parquet"
    with private_file(path) as draft:
        db.execute(
            f"""COPY ({rows}) TO {literal(draft.absolute())}
            (FORMAT parquet, COMPRESSION lz4, PARQUET_VERSION v2, WRITE_BLOOM_FILTER false, USE_TMP_FILE false)"""
        )
    share_with_group(path, home)
    db.execute("INSERT INTO draft.kept_files VALUES (?, ?, ?)", [path.name, input_table, checksum(path)])
