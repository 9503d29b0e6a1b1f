"""The rows that Dagster stores for an event, written in plain SQL. A test holds them equal to the stock class's."""

import sqlite3
from collections.abc import Mapping
from typing import Any

import dagster as dg

_EVENT = """INSERT INTO event_logs (run_id, event, dagster_event_type, timestamp, step_key, asset_key, partition)
    VALUES (:run_id, :event, :dagster_event_type, :timestamp, :step_key, :asset_key, :partition)"""
_TAG = """INSERT INTO asset_event_tags (event_id, asset_key, key, value, event_timestamp)
    VALUES (:id, :asset_key, :key, :value, :timestamp)"""
_ASSET = """INSERT INTO asset_keys (asset_key, last_run_id, last_materialization_timestamp, last_materialization)
    VALUES (:asset_key, :run_id, :timestamp, :record)
    ON CONFLICT (asset_key) DO UPDATE SET last_run_id = :run_id, last_materialization_timestamp = :timestamp,
        last_materialization = coalesce(:record, last_materialization)"""
_CHECK_EVALUATED = """UPDATE asset_check_executions
    SET execution_status = :status, evaluation_event = :event, evaluation_event_timestamp = :timestamp,
        evaluation_event_storage_id = :id, materialization_event_storage_id = :target
    WHERE asset_key = :asset_key AND check_name = :check AND run_id = :run_id AND partition IS :partition"""
_CHECK = """INSERT INTO asset_check_executions (
        asset_key, check_name, partition, run_id, execution_status, evaluation_event, evaluation_event_timestamp,
        evaluation_event_storage_id, materialization_event_storage_id)
    VALUES (:asset_key, :check, :partition, :run_id, :status, :event, :timestamp, :id, :target)"""

_Type = dg.DagsterEventType
FREQUENT = {
    _Type.ASSET_MATERIALIZATION_PLANNED,
    _Type.ASSET_MATERIALIZATION,
    _Type.ASSET_CHECK_EVALUATION_PLANNED,
    _Type.ASSET_CHECK_EVALUATION,
    _Type.STEP_OUTPUT,
}


def write_event(db: sqlite3.Connection, event: dg.DagsterEvent, row: dict[str, Any], tags: Mapping[str, str]) -> None:
    """`row` is the event as `event_logs` holds it."""
    row["timestamp"] = row["timestamp"].isoformat(" ", "microseconds")
    row["id"] = db.execute(_EVENT, row).lastrowid
    data: Any = event.event_specific_data
    match event.event_type:
        case _Type.ASSET_MATERIALIZATION_PLANNED:
            db.execute(_ASSET, row | {"record": None})
        case _Type.ASSET_MATERIALIZATION:
            record = f'{{"__class__": "EventLogRecord", "event_log_entry": {row["event"]}, "storage_id": {row["id"]}}}'
            db.execute(_ASSET, row | {"record": record})
            db.executemany(_TAG, [row | {"key": key, "value": value} for key, value in tags.items()])
        case _Type.ASSET_CHECK_EVALUATION_PLANNED:
            row |= {"asset_key": data.asset_key.to_string(), "check": data.check_name}
            weeks = data.partitions_subset.get_partition_keys() if data.partitions_subset else [None]
            db.executemany(_CHECK, [row | {"partition": week, "status": "PLANNED", "target": None} for week in weeks])
        case _Type.ASSET_CHECK_EVALUATION:
            target = data.target_materialization_data
            row |= {"asset_key": data.asset_key.to_string(), "check": data.check_name, "partition": data.partition}
            row |= {"status": "SUCCEEDED" if data.passed else "FAILED", "target": target and target.storage_id}
            if not db.execute(_CHECK_EVALUATED, row).rowcount:
                db.execute(_CHECK, row)
