"""Copying rows from the server in bundles of JSON, because the driver spends its time per row and cell."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import pyarrow as pa

from cdss_pipeline.errors import CdssError
from cdss_pipeline.warehouse.sql import Db, column

if TYPE_CHECKING:
    from sqlalchemy import Connection

_IDS_PER_BUNDLE = 128
_BUNDLES_AT_ONCE = 500
_MAX_IDS_LISTED = 20_000


def among(db: Db, table: str, key: str) -> str:
    """A condition that holds for at least these ids. For many or dense ones, a range is much the fastest."""
    count, least, greatest = db.execute(f"SELECT count({key}), min({key}), max({key}) FROM {table}").fetchall()[0]
    if count > _MAX_IDS_LISTED or (count and count * 2 > greatest - least):
        return f"{key} BETWEEN {least} AND {greatest}"
    ids = column(db, f"SELECT DISTINCT {key} FROM {table} WHERE {key} IS NOT NULL")
    return f"{key} IN ({', '.join(map(str, ids)) or 'NULL'})"


def copy_rows(rgs: "Connection", db: Db, name: str, columns: Sequence[str], source: str, keep: str) -> None:
    """Make `keep`, a query over the `fetched` rows, the table `name`. Rows with one first column come together."""
    cells = (f"cells[{i}]{'::BIGINT' * c.endswith('_ID')} AS {c}" for i, c in enumerate(columns, start=1))
    query = f"""WITH fetched AS (
        SELECT {", ".join(cells)} FROM (SELECT unnest(from_json(bundle, '[["VARCHAR"]]')) AS cells FROM bundles)
    ) {keep}"""

    def unpack(bundles: list[str], statement: str) -> None:
        db.register("bundles", pa.table({"bundle": pa.array(bundles, pa.large_string())}))
        db.execute(f"{statement} {query}")

    unpack([], f"CREATE TABLE {name} AS")
    rgs.exec_driver_sql("SET SESSION group_concat_max_len = 1073741824")
    result = rgs.exec_driver_sql(
        f"""SELECT CONCAT('[', GROUP_CONCAT(JSON_ARRAY({", ".join(columns)})), ']') FROM {source}
        GROUP BY {columns[0]} DIV {_IDS_PER_BUNDLE}""",
        execution_options={"stream_results": True},
    )
    with ThreadPoolExecutor(1) as background:  # Unpacks while the server is sending more.
        parts = [
            background.submit(unpack, list(p), f"INSERT INTO {name}")
            for p in result.scalars().partitions(_BUNDLES_AT_ONCE)
        ]
    # The server only warns when it cuts a value short, or cannot take an id for a number.
    if warnings := rgs.exec_driver_sql("SHOW WARNINGS LIMIT 1").all():
        raise CdssError(
            f"{source.split()[0]} was not read whole: {warnings[0][2]}. "
            "Check that its ids are integers, or raise the server's max_allowed_packet."
        )
    for part in parts:
        part.result()
