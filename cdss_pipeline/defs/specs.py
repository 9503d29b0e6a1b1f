"""What an asset's page says of it: its formula, settings, columns, source code, and where its rows are."""

import importlib
import inspect
import json
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from textwrap import indent
from types import ModuleType
from typing import Any

import dagster as dg

from cdss_pipeline.defs.cohort import Cohort
from cdss_pipeline.engine.asset import Asset, ComputedAsset
from cdss_pipeline.engine.graph import layout
from cdss_pipeline.settings import Settings
from cdss_pipeline.warehouse.input_tables import InputTable
from cdss_pipeline.warehouse.schema import Column, Table


def spec(
    cohort: Cohort,
    name: str,
    *,
    group: str,
    deps: Iterable[str],
    source: Callable[..., Any] | ModuleType,
    weekly: bool = True,
    metadata: dict[str, Any] | None = None,
    **options: Any,
) -> dg.AssetSpec:
    file = str(inspect.getsourcefile(inspect.unwrap(source) if callable(source) else source))
    line = inspect.unwrap(source).__code__.co_firstlineno if callable(source) else 1
    link = dg.CodeReferencesMetadataValue(code_references=[dg.LocalFileCodeReference(file_path=file, line_number=line)])
    return dg.AssetSpec(
        cohort.key(name),
        deps=[cohort.key(dep) for dep in deps],
        group_name=cohort.name(group),
        partitions_def=cohort.partitions if weekly else None,
        metadata={"dagster/code_references": link, **(metadata or {})},
        skippable=True,  # An asset that fails a check is not materialized.
        **options,
    )


def input_spec(cohort: Cohort, table: InputTable) -> dg.AssetSpec:
    return spec(
        cohort,
        table.name,
        group=table.group,
        deps=(),
        source=importlib.import_module(table.reader),
        weekly=False,
        code_version=table.code_version,
        **_of_table(cohort, table, "Every run reads it afresh, and types and validates it."),
    )


def asset_spec(cohort: Cohort, asset: Asset, deps: Iterable[str]) -> dg.AssetSpec:
    return spec(
        cohort,
        asset.name,
        group=asset.group,
        deps=deps,
        source=asset.function,
        weekly=asset.weekly if isinstance(asset, ComputedAsset) else True,
        code_version=asset.code_version,
        **_of_table(cohort, asset, asset.description, _settings(cohort.settings, asset.settings)),
    )


def setting_values(settings: Settings, names: Sequence[str], week: date) -> dict[str, Any]:
    return settings.for_week(week).model_dump(mode="json", include=set(names))


def code_block(text: str) -> str:
    """Indented, so that nothing that a user wrote can be taken for markup."""
    return indent(text, "    ")


def _of_table(cohort: Cohort, table: Table, *paragraphs: str) -> dict[str, Any]:
    columns = [dg.TableColumn(column.name, column.type, _meaning(column)) for column in table.columns]
    metadata: dict[str, Any] = {"dagster/column_schema": dg.TableSchema(columns)}
    if lineage := {column.name: _sources(cohort, column) for column in table.columns if column.sources}:
        metadata["dagster/column_lineage"] = dg.TableColumnLineage(lineage)
    description = "\n\n".join(filter(None, [f"One row is {table.row}.", *paragraphs, _whereabouts(cohort, table)]))
    return {"description": description, "metadata": metadata, "kinds": {"duckdb"}}


def _meaning(column: Column) -> str:
    """The open-source UI draws no column lineage."""
    sources = ", ".join(f"`{source}`" for source in column.sources)
    return f"{column.meaning}. From {sources}" if sources else column.meaning


def _sources(cohort: Cohort, column: Column) -> list[dg.TableColumnDep]:
    pairs = (source.split(".") for source in column.sources)
    return [dg.TableColumnDep(cohort.key(table), name) for table, name in pairs]


def _settings(settings: Settings, names: Sequence[str]) -> str:
    if not names:
        return ""
    values = setting_values(settings, names, date.min)
    lines = [f"{name}: {json.dumps(value)}" for name, value in values.items()]
    for day in sorted({amendment.starts for amendment in settings.amendments}):
        before, values = values, setting_values(settings, names, day)
        lines += [f"{name} from {day}: {json.dumps(value)}" for name, value in values.items() if value != before[name]]
    heading = "**Settings**, as they were when the definitions were loaded. Each materialization shows those it used."
    return f"{heading}\n\n" + code_block("\n".join(lines))


def _whereabouts(cohort: Cohort, table: Table) -> str:
    if table in (*layout().results, *layout().written):
        connection = f"duckdb.connect({str(cohort.home.published)!r}, read_only=True)"
        query = f"import duckdb\ndb = {connection}\ndb.sql('FROM {table.name}')"
        return f"**Its rows** are published:\n\n{code_block(query)}"
    week = f", week='{cohort.weeks.last}'" if isinstance(table, ComputedAsset) else ""
    resource = f"CdssResource(data={str(cohort.data)!r}, home={str(cohort.home.path)!r})"
    query = f"from cdss_pipeline.defs import CdssResource\ncohort = {resource}\ncohort.rows({table.name!r}{week})"
    return f"**Its rows**, from the input as it is now:\n\n{code_block(query)}"
