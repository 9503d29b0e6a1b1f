"""Faults of the machine, as the few plain lines that users get for any other error."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from cdss_pipeline.errors import CdssError

_NO_MEMORY = "Out of memory or temporary disk space. Allow the process more, or run fewer weeks at a time."
# Under a limit on memory, loading a library or starting a thread can be what fails.
_SIGNS_OF_NO_MEMORY = ("failed to map segment", "cannot map zero-fill", "can't start new thread")


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except (MemoryError, duckdb.OutOfMemoryException) as error:
        raise CdssError(_NO_MEMORY) from error
    except BrokenPipeError:
        raise
    except (OSError, duckdb.IOException, duckdb.FatalException, duckdb.TransactionException) as error:
        raise _storage_error(error) from error
    except Exception as error:
        if isinstance(error, ImportError | RuntimeError) and any(sign in str(error) for sign in _SIGNS_OF_NO_MEMORY):
            raise CdssError(_NO_MEMORY) from error
        if isinstance(cause := getattr(error, "orig", error), sqlite3.OperationalError):  # Dagster's run history.
            raise _storage_error(cause) from error
        raise


def _storage_error(error: Exception) -> CdssError:
    cause = str(error).splitlines()[0]
    return CdssError(f"{cause}\nCheck the path, its permissions and the free disk space, then run again.")
