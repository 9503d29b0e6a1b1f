"""Connecting to the RGS database. Its URL holds a password, so no message ever repeats it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from cdss_pipeline.errors import CdssError

if TYPE_CHECKING:
    from sqlalchemy import Connection, Engine

URL_VARIABLE = "CDSS_DATABASE_URL"
_FORM = "mysql://USER:PASSWORD@HOST:PORT/DATABASE, with special characters percent-encoded"
_REFUSALS = {
    1044: "the user may not use that database",
    1045: "the user or the password is wrong",
    1049: "there is no such database",
    1698: "the user or the password is wrong",
    2003: "the server does not answer",
    2013: "the server does not answer",
}
_LOST = (2006, 2013)
_LOCKED = 1205
# Without the last, a query waits a day for a locked table.
_OPTIONS = {"connect_timeout": 20, "write_timeout": 45, "init_command": "SET SESSION lock_wait_timeout = 45"}


def database_url() -> str | None:
    return os.environ.get(URL_VARIABLE) or None


@contextmanager
def rgs_connection() -> Iterator["Connection"]:
    """What is not committed when the block ends is rolled back."""
    from sqlalchemy.exc import DBAPIError

    engine = _engine()
    try:
        connection = engine.connect()
    except (DBAPIError, TypeError, ValueError, OSError) as error:
        code = _code(error)
        cause = _REFUSALS.get(code, f"error {code}" if code else "the URL's options are wrong")
        raise CdssError(f"Cannot connect to the RGS database: {cause}. Check {URL_VARIABLE} and the server.") from None
    try:
        with connection:
            yield connection
    except DBAPIError as error:
        if _code(error) in _LOST:
            raise CdssError(
                "The RGS database stopped answering. Check the server and the network, and run again."
            ) from None
        passing = error.connection_invalidated or _code(error) == _LOCKED
        remedy = "Run again." if passing else "Check its tables, the user's grants and rgs_mode."
        raise CdssError(f"The RGS database reported: {error.orig}. {remedy}") from None


def _code(error: Exception) -> int:
    """The driver's number for the error, or 0."""
    code = next(iter(getattr(getattr(error, "orig", None), "args", ())), 0)
    return code if isinstance(code, int) else 0


def _engine() -> "Engine":
    import sqlalchemy

    if not (text := database_url()):
        raise CdssError(f"No RGS database is configured. Set {URL_VARIABLE} to {_FORM}.")
    try:
        url = sqlalchemy.make_url(text)
    except (sqlalchemy.exc.ArgumentError, ValueError):
        url = None
    if not url or url.get_backend_name() not in ("mysql", "mariadb") or not url.database or "@" in (url.host or ""):
        raise CdssError(f"{URL_VARIABLE} is not of the form {_FORM}. Correct it.")
    try:
        from cdss_pipeline.sources.rgs.watched import WatchedConnection

        engine = sqlalchemy.create_engine(
            url.set(drivername="mysql+pymysql"),
            poolclass=sqlalchemy.NullPool,
            isolation_level="REPEATABLE READ",
            connect_args={name: value for name, value in _OPTIONS.items() if name not in url.query},
        )
    except ImportError:
        raise CdssError("The MySQL driver is not installed. Install the extra: pip install '.[mysql]'") from None
    except ValueError:
        raise CdssError(f"An option in {URL_VARIABLE} has a wrong value. Correct it.") from None
    if "read_timeout" not in url.query:
        sqlalchemy.event.listen(engine, "do_connect", lambda _, __, ___, options: WatchedConnection(**options))
    return engine
