"""A table as it arrived, from any source, before its cells have types."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import duckdb
import numpy as np
import pyarrow as pa

from cdss_pipeline.errors import CdssError
from cdss_pipeline.spelling import spelling
from cdss_pipeline.warehouse.sql import Db

MAX_COLUMNS = 2_000
MAX_ROWS_ABOVE_HEADER = 50
# The header is the first row that names one of these.
_KEY_COLUMNS = {"PATIENTID", "PROTOCOLID", "PRESCRIPTIONID"}


@dataclass(frozen=True)
class RawTable:
    name: str
    """As messages show it."""
    headers: Sequence[str]
    scan: Callable[[Db, Sequence[int]], duckdb.DuckDBPyRelation]
    """Reads the columns at these positions, as `c0`, `c7`…, and each row's number as `row`."""
    faults: list[str] = field(default_factory=list)
    """What a scan found wrong with the file. DuckDB would garble an exception raised while it reads."""

    def __post_init__(self) -> None:
        if len(self.headers) > MAX_COLUMNS:
            raise CdssError(f"{self.name}: it has over {MAX_COLUMNS:,} columns, the limit. Export fewer.")


def from_arrow(name: str, table: pa.Table, rows: Sequence[int] | pa.ChunkedArray | None = None) -> RawTable:
    numbers = np.arange(1, len(table) + 1) if rows is None else np.asarray(rows, dtype=np.int64)

    def scan(db: Db, positions: Sequence[int]) -> duckdb.DuckDBPyRelation:
        return db.from_arrow(pa.table({"row": numbers, **{f"c{i}": table.column(i) for i in positions}}))

    return RawTable(name, table.column_names, scan)


def is_header(cells: Iterable[str]) -> bool:
    return any(spelling(cell) in _KEY_COLUMNS for cell in cells)


def no_header(name: str) -> CdssError:
    return CdssError(
        f"{name}: none of its first {MAX_ROWS_ABOVE_HEADER} rows is a header with PATIENT_ID or PROTOCOL_ID. "
        "Check that the file is complete, and add the header."
    )
