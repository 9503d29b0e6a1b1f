"""Parquet files, which DuckDB reads in place."""

import base64
import glob
from collections.abc import Sequence
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet

from cdss_pipeline.errors import CdssError
from cdss_pipeline.sources.raw import RawTable
from cdss_pipeline.warehouse.sql import Db, literal

MAX_ROWS = 1_000_000_000
_UTC = ("UTC", "Etc/UTC", "GMT", "Z", "+00:00")


def read_parquet(path: Path, name: str) -> RawTable:
    try:
        with path.open("rb") as file:
            metadata = pyarrow.parquet.read_metadata(file)
    except (pa.ArrowInvalid, OSError) as error:
        if getattr(error, "errno", None):
            raise
        raise CdssError(f"{name}: not a whole Parquet file, so it looks truncated. Export it again.") from None
    if metadata.num_rows > MAX_ROWS:
        raise CdssError(f"{name}: it has over {MAX_ROWS:,} rows, the limit. Split the cohort among several homes.")
    schema = metadata.schema.to_arrow_schema()
    old_times = {column.path for column in metadata.schema if column.physical_type == "INT96"}
    zones = _zones(metadata, old_times)

    def cell(index: int) -> str:
        if index not in zones:
            return f"c{index}"
        return f"timezone('UTC', c{index})" if schema.names[index] in old_times else f"c{index}::TIMESTAMPTZ"

    def scan(db: Db, positions: Sequence[int]) -> duckdb.DuckDBPyRelation:
        source = f"read_parquet({literal(glob.escape(str(path.absolute())))}, hive_partitioning = false)"
        names = ", ".join(f"c{i}" for i in range(len(schema)))
        wanted = "".join(f", {cell(index)} AS c{index}" for index in positions)
        return db.sql(f"SELECT file_row_number + 1 AS row {wanted} FROM {source} AS file({names})")

    local = {index: zone for index, zone in zones.items() if zone not in _UTC}
    return RawTable(name, schema.names, scan, zones=local, about_rows=metadata.num_rows)


def _zones(metadata: pyarrow.parquet.FileMetaData, old_times: set[str]) -> dict[int, str]:
    """The columns that are stored in UTC, each with the timezone that its writer showed it in."""
    if stored := (metadata.metadata or {}).get(b"ARROW:schema"):
        schema, old_times = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored))), set()
    else:  # Spark and Hive write UTC in the old INT96 type, which cannot say so.
        schema = metadata.schema.to_arrow_schema()
    zones = ("UTC" if field.name in old_times else getattr(field.type, "tz", None) for field in schema)
    return {index: zone for index, zone in enumerate(zones) if zone}
