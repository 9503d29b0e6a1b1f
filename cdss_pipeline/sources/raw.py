"""A table as it arrived, from any source, before its cells have types."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import duckdb
import numpy as np
import pyarrow as pa

from cdss_pipeline.errors import CdssError
from cdss_pipeline.spelling import spelling
from cdss_pipeline.warehouse.sql import Db

MAX_COLUMNS = 2_000
BLANKS = (
    *("", ".", "-", "–", "—", "[]", "NULL", "\\N", "NA", "N/A", "<NA>", "NAN", "NAT", "NONE", "#NULL!", "#N/A"),
    *("0000-00-00", "0000-00-00 00:00:00", "0000-00-00 00:00:00.000000"),
)


@dataclass(frozen=True)
class RawTable:
    name: str
    """As messages show it."""
    headers: Sequence[str]
    scan: Callable[[Db, Sequence[int]], duckdb.DuckDBPyRelation]
    """Reads the columns at these positions, as `c0`, `c7`…, and each row's number as `row`."""
    faults: list[str] = field(default_factory=list)
    """What a scan found wrong with the file. DuckDB would garble an exception raised while it reads."""
    has_date_cells: bool = False
    """Whether a spreadsheet decided which of its cells are dates."""
    zones: Mapping[int, str] = field(default_factory=dict)
    """The columns whose type names a timezone other than UTC."""
    partition: Sequence[str] = ()
    """The headers that come from its folders' names."""
    about_rows: int = 0
    """An estimate, for choosing where to hold them."""

    def __post_init__(self) -> None:
        if len(self.headers) > MAX_COLUMNS:
            raise CdssError(f"{self.name}: it has over {MAX_COLUMNS:,} columns, the limit. Export fewer.")

    @cached_property
    def positions(self) -> dict[str, list[int]]:
        """By the header's `spelling`."""
        found: dict[str, list[int]] = {}
        for index, header in enumerate(self.headers):
            found.setdefault(spelling(header), []).append(index)
        return found


def from_arrow(name: str, table: pa.Table, rows: Sequence[int] | pa.ChunkedArray | None = None) -> RawTable:
    numbers = np.arange(1, len(table) + 1) if rows is None else np.asarray(rows, dtype=np.int64)

    def scan(db: Db, positions: Sequence[int]) -> duckdb.DuckDBPyRelation:
        return db.from_arrow(pa.table({"row": numbers, **{f"c{i}": table.column(i) for i in positions}}))

    return RawTable(name, table.column_names, scan, about_rows=len(table))
