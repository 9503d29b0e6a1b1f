"""The graph, found from the modules of `cdss_pipeline.assets`."""

import importlib
import json
import pkgutil
from collections.abc import Iterable
from functools import cache
from graphlib import TopologicalSorter

from cdss_pipeline.engine.asset import Asset, ComputedAsset
from cdss_pipeline.warehouse.input_tables import INPUT_TABLES
from cdss_pipeline.warehouse.published_tables import Layout
from cdss_pipeline.warehouse.schema import Table
from cdss_pipeline.warehouse.staging_tables import STAGING_VIEWS

PACKAGE = "cdss_pipeline.assets"


@cache
def all_assets() -> tuple[Asset, ...]:
    """Each comes after those that it depends on."""
    names = [module.name for module in pkgutil.iter_modules(importlib.import_module(PACKAGE).__path__)]
    members = (member for name in names for member in vars(importlib.import_module(f"{PACKAGE}.{name}")).values())
    deps: dict[Table, Iterable[Table]] = {asset: asset.deps for asset in members if isinstance(asset, Asset)}
    return tuple(asset for asset in TopologicalSorter(deps).static_order() if isinstance(asset, Asset))


def computed_assets() -> list[ComputedAsset]:
    """Those that a publication needs."""
    return [asset for asset in all_assets() if isinstance(asset, ComputedAsset)]


def ancestors(table: Table) -> set[Table]:
    deps = table.deps if isinstance(table, Asset) else ()
    return set(deps).union(*map(ancestors, deps))


def code_versions() -> str:
    """As the JSON that is kept with each revision."""
    versions = {table.name: table.code_version for table in INPUT_TABLES}
    versions |= {asset.name: asset.code_version for asset in all_assets()}
    return json.dumps(versions, sort_keys=True, separators=(",", ":"))


@cache
def layout() -> Layout:
    """What `cdss.duckdb` holds."""
    assets = all_assets()
    return Layout(
        results=tuple(asset for asset in assets if asset.published),
        written=tuple(table for asset in assets for tables in asset.writers.values() for table in tables),
        views={view: query for asset in assets for view, query in asset.views.items()} | STAGING_VIEWS,
    )
