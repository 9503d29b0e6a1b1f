"""The three metrics and the score. A metric that is missing has no working row."""

import numpy as np
import pyarrow as pa

from cdss_pipeline.arrays import Floats, Ints, count_before
from cdss_pipeline.metrics import adherence, fit, score, trend
from cdss_pipeline.steps.batch import Batch
from cdss_pipeline.steps.context import attribute_matrix
from cdss_pipeline.steps.series import read_history
from cdss_pipeline.warehouse.weekly_tables import DELTA_DM, PPF, RECENT_ADHERENCE


def recent_adherence(batch: Batch) -> pa.Table:
    series = read_history(batch).adherence
    running = adherence.running_adherence(series.values, series.pairs, alpha=batch.settings.alpha)
    values = series.at_end(running)
    return batch.table(batch.available & ~np.isnan(values), recent_adherence=values)


def delta_dm(batch: Batch) -> pa.Table:
    series = read_history(batch).difficulty.known()
    starts, ends = series.starts, series.ends
    measured = batch.available & (ends > starts)
    # A pair that was not played for some weeks has the same series in each.
    series_starts = np.full(len(series.values) + 1, -1)
    series_starts[ends[measured]] = starts[measured]
    distinct = np.flatnonzero(series_starts >= 0)
    trends = np.full(len(series_starts), np.nan)
    trends[distinct] = trend.delta_dm(
        series.values,
        series_starts[distinct],
        distinct,
        savgol_window=batch.settings.savgol_window,
        savgol_order=batch.settings.savgol_order,
        slope_window=batch.settings.slope_window,
    )
    return batch.table(measured, delta_dm=trends[ends])


def distinct_profiles(batch: Batch) -> tuple[Floats, Floats, Ints]:
    """Deficits change only with an assessment: the distinct ones, the attributes, and which each plan has."""
    _, attributes = attribute_matrix(batch.db, allowed_only=True)
    deficits = batch.deficits(attributes.shape[1])
    changed = np.diff(np.nan_to_num(deficits, nan=-1), axis=0, prepend=-2).any(axis=1)
    return deficits[changed], attributes, changed.cumsum() - 1


def ppf(batch: Batch) -> pa.Table:
    deficits, attributes, profile = distinct_profiles(batch)
    return batch.table(batch.available, ppf=fit.ppf(deficits, attributes)[profile])


def stored_metrics(batch: Batch) -> dict[str, Floats]:
    return {table.name: batch.read(table)[table.name] for table in (RECENT_ADHERENCE, DELTA_DM, PPF)}


def scores(batch: Batch) -> pa.Table:
    metrics = stored_metrics(batch)
    history = read_history(batch)
    performed, starts, ends = count_before(history.performed), history.adherence.starts, history.adherence.ends
    return batch.table(
        batch.available,
        **metrics,
        score=score.score(*metrics.values(), settings=batch.settings),
        usage=performed[ends] - performed[starts],
        usage_week=performed[ends] - performed[history.prior_week_starts],
        total_sessions=ends - starts,
    )
