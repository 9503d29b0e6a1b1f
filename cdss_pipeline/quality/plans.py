"""Invariants of the swap rule and of the plans. They state properties; they never call the planner."""

import numpy as np

from cdss_pipeline.arrays import NONE, Floats, Ints, Mask, rounded
from cdss_pipeline.planning.outcomes import Branch, Outcome, Reason
from cdss_pipeline.quality.verdict import Invariant, Verdict, agree, of_cells, of_plans, of_rows, strays
from cdss_pipeline.steps.batch import Batch
from cdss_pipeline.steps.plans import replaced_columns
from cdss_pipeline.warehouse.weekly_tables import (
    PATIENT_WEEKS,
    PRIOR_PLANS,
    SCORES,
    SWAP_DECISIONS,
    WEEKLY_RECOMMENDATIONS,
)


def _mean(scores: Floats) -> Floats:
    mean: Floats = np.ma.masked_invalid(scores).mean(axis=1).filled(np.nan)
    return mean


def _are_least(chosen: Mask, among: Mask, values: Floats, count: Ints) -> Mask:
    """Per plan: `chosen` are `count` of `among`, and no other has a lower value, or the same and a lower id."""
    columns = np.arange(values.shape[1])
    greatest = np.where(chosen, values, -np.inf).max(axis=1, keepdims=True)
    last = np.where(chosen & (values == greatest), columns, NONE).max(axis=1, keepdims=True)
    passed_over = among & ~chosen & ((values < greatest) | ((values == greatest) & (columns < last)))
    holds: Mask = (chosen.sum(axis=1) == count) & ~(passed_over | (chosen & ~among)).any(axis=1)
    return holds


def _swaps_follow_the_rule(batch: Batch) -> Verdict:
    settings, size = batch.settings, batch.settings.protocols_per_week
    rows, prescribed = batch.read(SWAP_DECISIONS), batch.read(PRIOR_PLANS)
    scored = batch.read(SCORES)
    scores, outcome, reason = scored["score"], rows["outcome"], rows["reason"]
    theta = _mean(scores)[:, None]
    below, ranked = rounded(scores - theta) < 0, rounded(scores)

    prior = prescribed.present & batch.available
    continuing = prior & ~prescribed["stopped"]
    swapped, targets = outcome == Outcome.swapped, reason != NONE
    plan = swapped | (outcome == Outcome.kept)
    updated = np.logical_or((prior & (scored["usage_week"] > 0)).any(axis=1), not settings.repeat_skipped_week)
    forced = updated & settings.min_one_swap & plan.any(axis=1) & ~(prior & below).any(axis=1)
    spare = np.maximum((batch.available & ~prior).sum(axis=1) - (size - plan.sum(axis=1)), 0)
    right_targets = np.where(
        forced, _are_least(targets, plan, ranked, forced), (targets == (plan & below & updated[:, None])).all(axis=1)
    )
    whole_plan = (
        _are_least(plan, continuing, -ranked, np.minimum(continuing.sum(axis=1), size))
        & right_targets
        & _are_least(swapped, targets, ranked, np.minimum(targets.sum(axis=1), spare))
    )
    swap_reason = np.where(below, Reason.below_mean_score, Reason.aisn_min_one_swap)
    each = (
        (rows.present == prescribed.present)
        & ((outcome == Outcome.unavailable) == ~batch.available)
        & ((outcome == Outcome.stopped) == (prior & ~continuing))
        & (~targets | (reason == np.where(swapped, swap_reason, Reason.no_substitute)))
        & (rows["below_threshold"] == below)
        & agree(rows["score"], scores)
        & agree(rows["threshold"], theta)
    )
    not_allowed = of_rows(batch, rows.values, rows.values["outcome"] == Outcome.unavailable, ~rows.placed)
    return of_cells(batch, rows.present | prescribed.present, each & whole_plan[:, None]) + not_allowed


def _substitutes_from_the_pool(batch: Batch) -> Verdict:
    rows = batch.read(SWAP_DECISIONS)
    ids, swapped = rows["substitute"], rows["outcome"] == Outcome.swapped
    columns = batch.column_of(ids)
    in_pool = (columns != NONE) & np.take_along_axis(batch.available & ~rows.present, columns, axis=1)
    used_once = np.take_along_axis(replaced_columns(batch, ids), columns, axis=1) == np.arange(ids.shape[1])
    return of_cells(batch, rows.present, np.where(swapped, in_pool & used_once, ids == NONE))


def _set_shape(batch: Batch) -> Verdict:
    settings = batch.settings
    rows, outcome = (
        batch.read(WEEKLY_RECOMMENDATIONS),
        batch.read(SWAP_DECISIONS)["outcome"],
    )
    days, size = rows["days_bits"], rows.present.sum(axis=1)
    eligible = (batch.available & (outcome != Outcome.stopped)).sum(axis=1)
    holds = (size == np.minimum(settings.protocols_per_week, eligible)) & (np.count_nonzero(days, axis=1) == size)
    for day in range(8):
        expected = np.minimum(settings.protocols_per_day, size) if day < settings.days_per_week else 0
        holds &= np.count_nonzero(days & np.uint8(1 << day), axis=1) == expected
    return of_plans(batch, holds)


def _available_and_as_decided(batch: Batch) -> Verdict:
    rows, decisions = (
        batch.read(WEEKLY_RECOMMENDATIONS),
        batch.read(SWAP_DECISIONS),
    )
    replaced, kept = replaced_columns(batch, decisions["substitute"]), decisions["outcome"] == Outcome.kept
    holds = rows.present & batch.available & (kept | ~decisions.present) & (rows["replaces"] == batch.ids(replaced))
    return of_cells(batch, rows.present | kept | (replaced != NONE), holds) + strays(batch, rows)


def _planned_or_held(batch: Batch) -> Verdict:
    rows = batch.read(PATIENT_WEEKS)
    return of_plans(batch, rows.present[:, 0] & ((rows["branch"][:, 0] == Branch.held) == batch.held))


def _threshold_is_the_mean(batch: Batch) -> Verdict:
    stored = batch.read(PATIENT_WEEKS)["threshold"][:, 0]
    return of_plans(batch, agree(stored, _mean(batch.read(SCORES)["score"])))


SWAPS_FOLLOW_THE_RULE = Invariant(
    "swaps_follow_the_rule",
    "The protocols dropped and swapped are exactly those that the rule names, the forced swap included.",
    _swaps_follow_the_rule,
)
SUBSTITUTES_FROM_THE_POOL = Invariant(
    "substitutes_come_from_the_pool",
    "Each swapped protocol has a substitute of its own, which is available and was not in the prior plan.",
    _substitutes_from_the_pool,
)
SET_SHAPE = Invariant(
    "plan_has_the_set_shape",
    "A plan has min(n, available − stopped) protocols, each on some day, and the set number on each therapy day.",
    _set_shape,
)
AVAILABLE_AND_AS_DECIDED = Invariant(
    "only_available_protocols",
    "A plan has only available protocols: every kept one and every substitute, and none dropped or swapped out.",
    _available_and_as_decided,
)
PLANNED_OR_HELD = Invariant(
    "everyone_planned_or_held", "Each due patient has a row, held or not as due.", _planned_or_held
)
THRESHOLD_IS_THE_MEAN = Invariant(
    "threshold_is_the_mean", "θ is the mean score of the patient's available protocols.", _threshold_is_the_mean
)
