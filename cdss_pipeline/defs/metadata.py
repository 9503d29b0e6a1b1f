"""What the UI shows of a table: its schema and lineage, and each week's figures and first rows."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import dagster as dg

from cdss_pipeline.engine.asset import ComputedAsset
from cdss_pipeline.engine.run import Run
from cdss_pipeline.warehouse.schema import Table
from cdss_pipeline.warehouse.sql import scalar

PREVIEW_ROWS = 8
ROW_COUNT = "dagster/row_count"
Metadata = dict[str, Any]


def table_spec(table: Table, *, group: str, how: str, deps: Sequence[str] = (), **options: Any) -> dg.AssetSpec:
    columns = [dg.TableColumn(column.name, column.type, column.meaning) for column in table.columns]
    lineage = {
        column.name: [dg.TableColumnDep(dg.AssetKey(s.split(".")[0]), s.split(".")[1]) for s in column.sources]
        for column in table.columns
        if column.sources
    }
    metadata: Metadata = {"dagster/column_schema": dg.TableSchema(columns)}
    if lineage:
        metadata["dagster/column_lineage"] = dg.TableColumnLineage(lineage)
    return dg.AssetSpec(
        table.name,
        deps=deps,
        description=f"One row is {table.row}.\n\n{how}",
        group_name=group,
        kinds={"duckdb"},
        metadata=metadata,
        skippable=True,  # An asset that fails a check is not materialized.
        **options,
    )


def whole_metadata(run: Run, table: Table) -> Metadata:
    return {ROW_COUNT: scalar(run.db, f"SELECT count(*) FROM {table.name}")}


def weekly_metadata(run: Run, step: ComputedAsset) -> dict[date, Metadata]:
    db, table, scope = run.db, step, run.weeks.sql
    figures = {ROW_COUNT: "count(*)", **dict(step.figures)}
    query = (
        f"SELECT week, min(patient_key), {', '.join(figures.values())} FROM {table.name} WHERE {scope} GROUP BY week"
    )
    metadata: dict[date, Metadata] = {week: {ROW_COUNT: 0} for week in run.weeks}
    first_patients = {-1}
    for week, patient_key, *values in db.execute(query).fetchall():
        metadata[week] = dict(zip(figures, values, strict=True))
        first_patients.add(patient_key)

    rows = table.readable(
        f"(FROM {table.name} WHERE {scope} AND patient_key IN ({', '.join(map(str, first_patients))}))"
    )
    order = ", ".join(column.name for column in table.key)
    first_rows = f"FROM ({rows}) QUALIFY row_number() OVER (PARTITION BY week ORDER BY {order}) <= {PREVIEW_ROWS}"
    previews: dict[date, list[dict[str, Any]]] = {}
    for row in db.sql(f"{first_rows} ORDER BY {order}").to_arrow_table().to_pylist():
        previews.setdefault(row.pop("week"), []).append(row)
    for week, preview in previews.items():
        metadata[week]["preview"] = dg.MetadataValue.md(_code_block(preview))
    return metadata


def _code_block(rows: list[dict[str, Any]]) -> str:
    """Indented text, in which nothing that a user wrote can be taken for markup."""
    lines = [list(rows[0]), *([_cell(value) for value in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("    " + "  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def _cell(value: object) -> str:
    if isinstance(value, list):
        return "[" + " ".join(map(_cell, value)) + "]"
    return "·" if value is None else f"{value:.3f}" if isinstance(value, float) else " ".join(str(value).split())
