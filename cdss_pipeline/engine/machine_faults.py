"""Faults of the machine, as the few plain lines that users get for any other error."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from cdss_pipeline.errors import CdssError


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except (MemoryError, duckdb.OutOfMemoryException) as error:
        raise CdssError("Out of memory or temporary disk space. Run fewer weeks at a time, or free some.") from error
    except BrokenPipeError:
        raise
    except (OSError, duckdb.IOException, duckdb.FatalException, duckdb.TransactionException) as error:
        raise _storage_error(error) from error
    except Exception as error:
        if isinstance(cause := getattr(error, "orig", error), sqlite3.OperationalError):  # Dagster's run history.
            raise _storage_error(cause) from error
        raise


def _storage_error(error: Exception) -> CdssError:
    cause = str(error).splitlines()[0]
    return CdssError(f"{cause}\nCheck the path, its permissions and the free disk space, then run again.")
