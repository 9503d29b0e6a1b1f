"""Looking after the SQLite files of a home's run history: damage and erasure. It imports no Dagster."""

import json
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from cdss_pipeline.errors import CdssError
from cdss_pipeline.home import Home

EVENTS, RUNS = "event_log.db", "runs.db"
_MAIN_TABLES = {EVENTS: "event_logs", RUNS: "runs", "schedules.db": "instigators"}
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)  # The last is a missing table.
_BUSY_SECONDS = 60
_EVENT_COLUMNS = {
    "event_logs": "event",
    "asset_keys": "last_materialization",
    "asset_check_executions": "evaluation_event",
}
_REMOVED = "This text was removed when a patient was erased."


def connect(file: Path) -> "closing[sqlite3.Connection]":
    return closing(sqlite3.connect(file, timeout=_BUSY_SECONDS, isolation_level=None))


@contextmanager
def sound(folder: Path, warn: Callable[[str], object]) -> Iterator[None]:
    """For a block that opens the history, and creates it if there is none."""
    creating = folder.with_name("creating")
    if creating.exists():  # Dagster does not finish databases whose creation was killed.
        shutil.rmtree(folder, ignore_errors=True)
    elif is_damaged(folder):
        shutil.rmtree(set_aside(folder), ignore_errors=True)
        folder.rename(set_aside(folder))
        warn(
            f"Dagster's run history was damaged, so it was moved to {set_aside(folder)} and begins afresh. "
            "No result is affected. If `cdss ui` is running, restart it."
        )
    if not folder.exists():
        creating.touch()
    yield
    creating.unlink(missing_ok=True)


def set_aside(folder: Path) -> Path:
    return folder.with_name("damaged_history")


def is_damaged(folder: Path) -> bool:
    if not folder.exists():
        return False
    for name, table in _MAIN_TABLES.items():
        try:
            with connect(folder / name) as db:
                db.execute(f"SELECT * FROM {table} LIMIT 1")
                if db.execute("PRAGMA quick_check(1)").fetchall() != [("ok",)]:
                    return True
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode & 0xFF not in _DAMAGE:
                raise
            return True
    return False


def forget_patients(home: Home) -> None:
    """Remove every text that can hold a patient's id or row, whoever it is about. Statuses and figures stay.

    An id can be too short to search for, and a rejected value can be quoted without it. The UI may be running.
    """
    folder = home.dagster / "history"
    shutil.rmtree(set_aside(folder), ignore_errors=True)
    if is_damaged(folder):
        shutil.rmtree(folder)
    if not folder.exists():
        return
    with connect(folder / EVENTS) as db:
        db.create_function("redacted", 1, lambda text: text and json.dumps(json.loads(text, object_hook=_redacted)))
        for table, column in _EVENT_COLUMNS.items():
            db.execute(f"UPDATE {table} SET {column} = redacted({column})")
        db.execute("VACUUM")  # For the freed pages. The checkpoint then empties the write-ahead log.
        (busy, *_), *_ = db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    if busy:
        raise CdssError(f"Another program keeps reading {folder / EVENTS}. Close it, and erase again.")


def _redacted(part: dict[str, Any]) -> dict[str, Any]:
    """`part` is one object of an event, as Dagster stores it."""
    match part.get("__class__"):
        case "EventLogEntry" | "EventRecord" if not part.get("dagster_event"):  # A logged message.
            return part | {"message": "", "user_message": _REMOVED}
        case "SerializableErrorInfo":
            return part | {"message": _REMOVED, "stack": []}
        case "UserFailureData":
            return part | {"description": _REMOVED}
        case "TextMetadataEntryData":
            return part | {"text": _REMOVED}
        case "MarkdownMetadataEntryData":
            return part | {"md_str": _REMOVED}
    return part
