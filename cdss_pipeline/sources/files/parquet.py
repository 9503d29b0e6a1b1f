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


def read_parquet(path: Path, name: str) -> RawTable:
    try:
        with path.open("rb") as file:
            metadata = pyarrow.parquet.read_metadata(file)
    except pa.ArrowInvalid:
        raise CdssError(f"{name}: not a whole Parquet file, so it looks truncated. Export it again.") from None
    if metadata.num_rows > MAX_ROWS:
        raise CdssError(f"{name}: it has over {MAX_ROWS:,} rows, the limit. Split the cohort among several homes.")
    headers = metadata.schema.to_arrow_schema().names

    def scan(db: Db, positions: Sequence[int]) -> duckdb.DuckDBPyRelation:
        source = f"read_parquet({literal(glob.escape(str(path.absolute())))}, hive_partitioning = false)"
        names = ", ".join(f"c{i}" for i in range(len(headers)))
        wanted = "".join(f", c{i}" for i in positions)
        return db.sql(f"SELECT file_row_number + 1 AS row {wanted} FROM {source} AS file({names})")

    return RawTable(name, headers, scan)
