"""Dagster's SQLite event log, with its connections kept open and its frequent events written directly.

The stock class builds an engine and its statements, and flushes the file, for every event. A backfill stores one
event for each week of each asset and check, so that would be most of its time.
"""

from contextlib import AbstractContextManager, closing
from functools import cached_property
from pathlib import Path
from typing import Any

import sqlalchemy
from dagster import EventLogEntry
from dagster._core.storage.event_log import ConsolidatedSqliteEventLogStorage
from dagster._core.storage.event_log.polling_event_watcher import SqlPollingEventWatcher
from dagster._core.storage.sqlite import SQLITE_BUSY_TIMEOUT_SECONDS

from cdss_pipeline.standalone.event_rows import FREQUENT, write_event

# In WAL mode a power cut can then lose the last events, but cannot damage the file.
_PRAGMAS = "PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 10000"


class EventLog(ConsolidatedSqliteEventLogStorage):
    @property
    def folder(self) -> Path:
        return Path(self._base_dir)

    @cached_property
    def _engine(self) -> sqlalchemy.Engine:
        engine = sqlalchemy.create_engine(
            self._conn_string, connect_args={"timeout": SQLITE_BUSY_TIMEOUT_SECONDS}, max_overflow=-1
        )
        sqlalchemy.event.listen(engine, "connect", lambda sqlite, _: sqlite.executescript(_PRAGMAS))
        return engine

    @cached_property
    def _tables(self) -> set[str]:
        return set(sqlalchemy.inspect(self._engine).get_table_names())

    @cached_property
    def _asset_key_columns(self) -> set[str]:
        return {column["name"] for column in sqlalchemy.inspect(self._engine).get_columns("asset_keys")}

    @cached_property
    def _watcher(self) -> SqlPollingEventWatcher:
        """The stock watcher waits for the main file to change, and open connections write only to its log."""
        return SqlPollingEventWatcher(self)

    def _connect(self) -> AbstractContextManager[sqlalchemy.Connection]:  # type: ignore[override]
        return self._engine.begin()

    def store_event(self, event: EventLogEntry) -> None:
        if event.dagster_event_type not in FREQUENT or not event.run_id:
            super().store_event(event)
            return
        row, tags = self._event_to_row(event), self._tags_for_asset_event(event)
        with closing(self._engine.raw_connection()) as pooled:
            assert pooled.driver_connection
            write_event(pooled.driver_connection, event.get_dagster_event(), row, tags)
            pooled.commit()

    def has_table(self, table_name: str) -> bool:
        return table_name in self._tables

    def _has_asset_key_col_on_connection(self, conn: sqlalchemy.Connection, column_name: str) -> bool:
        return column_name in self._asset_key_columns

    def watch(self, run_id: str, cursor: str | None, callback: Any) -> None:
        self._watcher.watch_run(run_id, cursor, callback)

    def end_watch(self, run_id: str, handler: Any) -> None:
        self._watcher.unwatch_run(run_id, handler)

    def dispose(self) -> None:
        self._watcher.close()
        self._engine.dispose()
