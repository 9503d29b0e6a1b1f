"""The database that a run works in, which is in memory as far as that goes."""

from pathlib import Path

from cdss_pipeline.warehouse.schema import DAY_SETS
from cdss_pipeline.warehouse.sql import Db, attach, connect, literal, scalar

MEMORY_LIMIT = "3GB"
ROWS_IN_MEMORY = 15_000_000  # Of the export. They take over half of that limit.
_LIMIT_WITH_A_FILE = "1GB"  # More would only cache the file, and the history needs the room.


def spilling_database(scratch: Path) -> Db:
    """Beyond the limit, it spills to `scratch`."""
    return connect().execute(f"SET memory_limit = '{MEMORY_LIMIT}'; SET temp_directory = {literal(scratch.absolute())}")


def working_database(scratch: Path) -> Db:
    return spilling_database(scratch).execute(DAY_SETS)


def attach_bulk(db: Db, rows: int) -> None:
    """Adds the database `bulk` for the export's rows.

    Too many for memory go to a file in the scratch folder. DuckDB compresses that, and scans it several times faster
    than what it spills, but it takes longer to fill.
    """
    if rows > ROWS_IN_MEMORY and (scratch := scalar(db, "SELECT current_setting('temp_directory')")):
        attach(db, Path(scratch) / "bulk.duckdb", "bulk", "STORAGE_VERSION 'latest', RECOVERY_MODE no_wal_writes")
        db.execute(f"SET memory_limit = '{_LIMIT_WITH_A_FILE}'")
    else:
        db.execute("ATTACH ':memory:' AS bulk")
