"""A connection that waits for as long as the server is working on its query, and not for a server that is frozen.

A fixed timeout cannot tell the two apart. PyMySQL has no public way to do this, so this leans on three private names.
"""

import socket
import threading
import time
from contextlib import suppress
from typing import Any

import pymysql

PATIENCE = 40.0
"""Seconds without a byte, and without word that the query is being worked on."""
_FIRST_CLIENT_ERROR = 2000


class WatchedConnection(pymysql.Connection):
    def __init__(self, **options: Any) -> None:
        self._options = options
        self._silent_since: float | None = None
        super().__init__(**options, read_timeout=PATIENCE / 2)  # For the greeting and the login.
        self._read_timeout = None
        threading.Thread(target=self._watch, daemon=True).start()

    def _read_bytes(self, num_bytes: int) -> bytes:
        self._silent_since = time.monotonic()
        try:
            data: bytes = super()._read_bytes(num_bytes)  # type: ignore[misc]
            return data
        finally:
            self._silent_since = None

    def _watch(self) -> None:
        seen_working = 0.0
        while self.open:
            time.sleep(PATIENCE / 8)
            if (since := self._silent_since) is None or time.monotonic() - max(since, seen_working) < PATIENCE / 3:
                continue
            if self._is_being_served():
                seen_working = time.monotonic()
            elif since == self._silent_since and time.monotonic() - max(since, seen_working) > PATIENCE:
                with suppress(OSError, AttributeError):  # It has just been closed.
                    self._sock.shutdown(socket.SHUT_RDWR)  # type: ignore[attr-defined]

    def _is_being_served(self) -> bool:
        """Asks on a second connection. A server that says it is sending, while nothing arrives, is cut off from us."""
        briefly: dict[str, Any] = dict.fromkeys(("connect_timeout", "read_timeout", "write_timeout"), PATIENCE / 4)
        try:
            with pymysql.connect(**self._options | briefly) as other, other.cursor() as cursor:
                return bool(
                    cursor.execute(
                        """SELECT 1 FROM information_schema.PROCESSLIST WHERE ID = %s AND COMMAND = 'Query'
                        AND COALESCE(STATE, '') NOT IN ('Writing to net', 'Sending to client')""",
                        [self.thread_id()],  # type: ignore[no-untyped-call]
                    )
                )
        except pymysql.Error as error:
            # A refusal, such as for too many connections, shows that the server is alive.
            return isinstance(error.args[0], int) and 0 < error.args[0] < _FIRST_CLIENT_ERROR
