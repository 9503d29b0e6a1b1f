"""Parquet files, which DuckDB reads in place."""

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
    zones = {i: zone for i, field in enumerate(schema) if (zone := getattr(field.type, "tz", None))}
    # Spark and Hive write UTC in this old type, which cannot say so. Arrow writes it for times with no zone too.
    old_times = {column.path for column in metadata.schema if column.physical_type == "INT96"}
    if b"ARROW:schema" not in (metadata.metadata or {}):
        zones |= {index: "UTC" for index, header in enumerate(schema.names) if header in old_times}

    def scan(db: Db, positions: Sequence[int]) -> duckdb.DuckDBPyRelation:
        source = f"read_parquet({literal(glob.escape(str(path.absolute())))}, hive_partitioning = false)"
        names = ", ".join(f"c{i}" for i in range(len(schema)))
        wanted = "".join(f", make_timestamptz(epoch_us(c{i})) AS c{i}" if i in zones else f", c{i}" for i in positions)
        return db.sql(f"SELECT file_row_number + 1 AS row {wanted} FROM {source} AS file({names})")

    return RawTable(name, schema.names, scan, zones={i: zone for i, zone in zones.items() if zone not in _UTC})
