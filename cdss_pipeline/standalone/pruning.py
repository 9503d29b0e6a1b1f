"""Bounding a home's run history, while each week of each asset and check keeps its latest status."""

import sqlite3
from contextlib import suppress
from pathlib import Path

from cdss_pipeline.standalone.history import EVENTS, RUNS, connect

WHOLE_EVENTS = 4_000
"""The runs that have one of this many latest events keep their whole log."""
LISTED_RUNS = 200
"""This many keep their start, their end and their errors. An older run stays only for a status that it gave."""

_OLD_RUNS = """
    CREATE TEMP TABLE old AS
    SELECT run_id, id NOT IN (SELECT id FROM runs ORDER BY id DESC LIMIT {listed}) AS unlisted FROM runs
    WHERE status IN ('SUCCESS', 'FAILURE', 'CANCELED')
      AND run_id NOT IN (SELECT run_id FROM event_logs ORDER BY id DESC LIMIT {whole})"""
_STATUSES = """
    DELETE FROM asset_check_executions WHERE run_id IN (SELECT run_id FROM old)
        AND id NOT IN (SELECT max(id) FROM asset_check_executions GROUP BY asset_key, check_name, partition);
    CREATE TEMP TABLE latest AS
    SELECT max(id) AS id FROM event_logs WHERE asset_key IS NOT NULL
        AND dagster_event_type IN ('ASSET_MATERIALIZATION', 'ASSET_MATERIALIZATION_PLANNED')
    GROUP BY asset_key, dagster_event_type, partition"""
_EVENTS = """
    DELETE FROM event_logs WHERE run_id IN (SELECT run_id FROM old) AND id NOT IN latest
        AND coalesce(dagster_event_type, '') NOT IN
            ('PIPELINE_START', 'PIPELINE_SUCCESS', 'PIPELINE_FAILURE', 'PIPELINE_CANCELED', 'STEP_FAILURE');
    DELETE FROM asset_event_tags WHERE event_id NOT IN (SELECT id FROM event_logs)"""
_RUNS = """
    CREATE TEMP TABLE gone AS
    SELECT run_id FROM old WHERE unlisted
    EXCEPT SELECT run_id FROM event_logs WHERE id IN latest EXCEPT SELECT run_id FROM asset_check_executions;
    DELETE FROM event_logs WHERE run_id IN gone;
    DELETE FROM run_tags WHERE run_id IN gone;
    DELETE FROM runs WHERE run_id IN gone;
    DELETE FROM snapshots WHERE EXISTS (SELECT * FROM gone) AND snapshot_id NOT IN (
        SELECT snapshot_id FROM runs WHERE snapshot_id IS NOT NULL
        UNION SELECT json_extract(run_body, '$.execution_plan_snapshot_id') AS plan FROM runs WHERE plan IS NOT NULL
    ) AND id < (SELECT max(id) - 10 FROM snapshots)"""


def prune(folder: Path) -> None:
    """SQLite fills the freed pages again, so the files stop growing. If they are busy, the next run prunes them."""
    with suppress(sqlite3.OperationalError), connect(folder / EVENTS) as db:
        db.execute("PRAGMA synchronous = NORMAL")
        db.execute("ATTACH ? AS run_storage", [str(folder / RUNS)])
        old_runs = _OLD_RUNS.format(listed=LISTED_RUNS, whole=WHOLE_EVENTS)
        db.executescript(f"BEGIN IMMEDIATE; {old_runs}; {_STATUSES}; {_EVENTS}; {_RUNS}; COMMIT")
