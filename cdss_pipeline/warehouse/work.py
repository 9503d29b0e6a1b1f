"""The database in memory that a run works in."""

from pathlib import Path

from cdss_pipeline.warehouse.schema import DAY_SETS
from cdss_pipeline.warehouse.sql import Db, connect, literal

MEMORY_LIMIT = "3GB"


def spilling_database(scratch: Path) -> Db:
    """Beyond the limit, it spills to `scratch`."""
    return connect().execute(f"SET memory_limit = '{MEMORY_LIMIT}'; SET temp_directory = {literal(scratch.absolute())}")


def working_database(scratch: Path) -> Db:
    return spilling_database(scratch).execute(DAY_SETS)
