"""What a materialization shows: figures, the settings that were used, and first rows."""

from datetime import date
from typing import Any

import dagster as dg
import numpy as np

from cdss_pipeline.assets.holds import holds
from cdss_pipeline.defs.specs import code_block, setting_values
from cdss_pipeline.engine.asset import Asset, ComputedAsset
from cdss_pipeline.engine.run import Run
from cdss_pipeline.warehouse.sql import Db

ROW_COUNT = "dagster/row_count"
PREVIEW_ROWS, HELD_ROWS = 5, 100
_HEAD = 100_000  # Rows are in order of patient, so those of the first patients hold nearly every week.
Metadata = dict[str, Any]


def whole_metadata(run: Run, asset: ComputedAsset) -> Metadata:
    figures = {ROW_COUNT: run.rows(asset).num_rows}
    if asset.figures:
        (values,) = run.db.execute(f"SELECT {', '.join(asset.figures.values())} FROM {asset.name}").fetchall()
        figures |= {name: value or 0 for name, value in zip(asset.figures, values, strict=True)}
    return figures | _settings_used(run, asset, run.weeks.last)


def weekly_metadata(run: Run, asset: ComputedAsset, *, with_rows: bool) -> dict[date, Metadata]:
    figures = weekly_figures(run.db, asset)
    metadata = {week: figures.get(week, {ROW_COUNT: 0}) | _settings_used(run, asset, week) for week in run.weeks}
    if with_rows and figures:
        label, most = ("who and why", HELD_ROWS) if asset is holds else ("preview", PREVIEW_ROWS)
        for week, rows in _first_rows(run, asset, most).items():
            metadata[week][label] = dg.MetadataValue.md(_as_text(rows, metadata[week][ROW_COUNT]))
    return metadata


def weekly_figures(db: Db, asset: Asset, condition: str = "true") -> dict[date, Metadata]:
    """For the weeks that have rows."""
    figures = {ROW_COUNT: "count(*)", **asset.figures}
    query = (
        f"SELECT week, {', '.join(figures.values())} FROM {asset.name} WHERE {condition} GROUP BY week ORDER BY week"
    )
    return {week: dict(zip(figures, values, strict=True)) for week, *values in db.execute(query).fetchall()}


def _settings_used(run: Run, asset: Asset, week: date) -> Metadata:
    values = setting_values(run.settings, asset.settings, week) if asset.settings else {}
    return {"settings": dg.MetadataValue.json(values)} if values else {}


def _first_rows(run: Run, asset: ComputedAsset, most: int) -> dict[date, list[Metadata]]:
    head = run.rows(asset).slice(0, _HEAD)
    weeks = head["week"].to_numpy()
    chosen = np.concatenate([np.flatnonzero(weeks == np.datetime64(week))[:most] for week in run.weeks])
    run.db.register("first_rows", head.take(chosen))
    by_week: dict[date, list[Metadata]] = {}
    for row in run.db.sql(f"{asset.readable('first_rows')} ORDER BY ALL").to_arrow_table().to_pylist():
        by_week.setdefault(row.pop("week"), []).append(row)
    return by_week


def _as_text(rows: list[Metadata], total: int) -> str:
    lines = [list(rows[0]), *([_cell(value) for value in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    table = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
    return code_block("\n".join(table + [f"and {total - len(rows):,} more"] * (total > len(rows))))


def _cell(value: object) -> str:
    if isinstance(value, list):
        return "[" + " ".join(map(_cell, value)) + "]"
    return "·" if value is None else f"{value:.3f}" if isinstance(value, float) else " ".join(str(value).split())
