"""Invariants of the metrics and the score."""

import numpy as np

from cdss_pipeline.arrays import Floats, count_before, row_medians
from cdss_pipeline.metrics.fit import contributions
from cdss_pipeline.quality.verdict import TOLERANCE, Invariant, Verdict, agree, of_cells, strays
from cdss_pipeline.steps.batch import Batch
from cdss_pipeline.steps.scoring import distinct_profiles, stored_metrics
from cdss_pipeline.steps.series import Series, read_history
from cdss_pipeline.warehouse.weekly_tables import DELTA_DM, PPF, RECENT_ADHERENCE, SCORES


def _input_range(series: Series) -> tuple[Floats, Floats]:
    """The least and the greatest value that each plan's metric may read; NaN if there is none."""
    if not len(series.values):
        return series.at_end(series.values), series.at_end(series.values)
    # First the extremes of the stretches between one plan's day and the next, and then of those so far.
    cut = np.zeros(len(series.values) + 1, bool)
    cut[0] = cut[series.starts] = cut[series.ends] = True
    cuts = np.flatnonzero(cut[:-1])
    seen = count_before(cut[:-1])[series.ends] * (series.ends > series.starts)

    def greatest_so_far(values: Floats) -> Floats:
        # Complex numbers compare by their real part first, so the running maximum starts afresh with each pair.
        tagged = series.pairs[cuts].astype(complex)
        tagged.imag = np.fmax(values, -np.inf)
        greatest = np.append(np.nan, np.maximum.accumulate(tagged).imag)
        greatest[greatest == -np.inf] = np.nan
        return greatest.take(seen)

    least, greatest = np.fmin.reduceat(series.values, cuts), np.fmax.reduceat(series.values, cuts)
    return -greatest_so_far(-least), greatest_so_far(greatest)


def _adherence_within_inputs(batch: Batch) -> Verdict:
    rows = batch.read(RECENT_ADHERENCE)
    value, (least, greatest) = rows["recent_adherence"], _input_range(read_history(batch).adherence)
    within = (value >= least - TOLERANCE) & (value <= greatest + TOLERANCE)
    return of_cells(batch, rows.present | (batch.available & ~np.isnan(least)), within & batch.available)


def _trend_is_sound(batch: Batch) -> Verdict:
    rows = batch.read(DELTA_DM)
    value, (least, greatest) = rows["delta_dm"], _input_range(read_history(batch).difficulty)
    expected = batch.available & ~np.isnan(least)
    return of_cells(batch, rows.present | expected, expected & np.isfinite(value) & ((least < greatest) | (value == 0)))


def _fit_is_a_cosine(batch: Batch) -> Verdict:
    rows = batch.read(PPF)
    deficits, attributes, profile = distinct_profiles(batch)
    value, total = rows["ppf"], contributions(deficits, attributes).sum(axis=2)[profile]
    holds = batch.available & (value >= 0) & (value <= 1) & agree(value, total)
    return of_cells(batch, rows.present | batch.available, holds)


def _every_protocol_scored(batch: Batch) -> Verdict:
    rows = batch.read(SCORES)
    return of_cells(batch, rows.present | batch.available, rows.present == batch.available) + strays(batch, rows)


def _weighted_sum(batch: Batch) -> Verdict:
    rows = batch.read(SCORES)
    holds, total = rows.present.copy(), np.zeros(rows.shape)
    for weight, (name, metric) in zip(batch.settings.weights, stored_metrics(batch).items(), strict=True):
        holds &= agree(rows[name], metric)
        stand_in = np.nan_to_num(row_medians(metric))[:, None] if batch.settings.missing_metrics != "zero" else 0
        total += weight * np.where(np.isnan(metric), stand_in, metric)
    return of_cells(batch, rows.present, holds & agree(rows["score"], total))


ADHERENCE_WITHIN_INPUTS = Invariant(
    "within_its_inputs",
    "Recent adherence lies between the least and the greatest of its inputs, and is missing only if they all are.",
    _adherence_within_inputs,
)
TREND_IS_SOUND = Invariant(
    "finite_and_zero_when_flat",
    "Delta DM is finite, 0 for a constant or one-value series, and missing only for an empty one.",
    _trend_is_sound,
)
FIT_IS_A_COSINE = Invariant(
    "in_range_and_sum_of_contributions", "PPF is in [0, 1], and its contributions sum to it.", _fit_is_a_cosine
)
EVERY_PROTOCOL_SCORED = Invariant(
    "every_available_protocol_scored",
    "Each patient who is not held has a score for each available protocol, and for no other.",
    _every_protocol_scored,
)
WEIGHTED_SUM = Invariant(
    "score_is_the_weighted_sum", "The metrics are those upstream, and the score is their weighted sum.", _weighted_sum
)
