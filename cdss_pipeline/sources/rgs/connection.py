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
}
_TIMEOUTS = {"connect_timeout": 20, "read_timeout": 3600, "write_timeout": 600}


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
        code = error.orig.args[0] if isinstance(error, DBAPIError) and error.orig and error.orig.args else None
        cause = _REFUSALS.get(code or 0, f"error {code}" if isinstance(code, int) else "the URL's options are wrong")
        raise CdssError(f"Cannot connect to the RGS database: {cause}. Check {URL_VARIABLE} and the server.") from None
    try:
        with connection:
            yield connection
    except DBAPIError as error:
        remedy = "Run again." if error.connection_invalidated else "Check its tables, the user's grants and rgs_mode."
        raise CdssError(f"The RGS database reported: {error.orig}. {remedy}") from None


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
        return sqlalchemy.create_engine(
            url.set(drivername="mysql+pymysql"),
            poolclass=sqlalchemy.NullPool,
            isolation_level="REPEATABLE READ",
            connect_args={name: seconds for name, seconds in _TIMEOUTS.items() if name not in url.query},
        )
    except ImportError:
        raise CdssError("The MySQL driver is not installed. Install the extra: pip install '.[mysql]'") from None
    except ValueError:
        raise CdssError(f"An option in {URL_VARIABLE} has a wrong value. Correct it.") from None
