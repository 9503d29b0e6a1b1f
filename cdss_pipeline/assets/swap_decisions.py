"""What becomes of each protocol of the prior plan."""

import numpy as np
import pyarrow as pa

from cdss_pipeline.arrays import NONE, Floats, Ints, Mask, rounded
from cdss_pipeline.assets.common.choices import CHOICES_COME_FROM, choices
from cdss_pipeline.assets.holds import planned
from cdss_pipeline.assets.prior_plans import PRIOR_DAYS, PRIOR_SECONDS, STILL_PRESCRIBED, prior_plans
from cdss_pipeline.assets.protocol_similarity import protocol_similarity, similarity_matrix
from cdss_pipeline.assets.scores import SCORE, THRESHOLD, mean_score, scores
from cdss_pipeline.engine.asset import weekly_asset
from cdss_pipeline.engine.batch import Batch
from cdss_pipeline.engine.verdict import Verdict, agree, of_cells, of_rows
from cdss_pipeline.metrics.score import threshold
from cdss_pipeline.planning.outcomes import Outcome, Reason
from cdss_pipeline.planning.substitutes import choose_substitutes
from cdss_pipeline.planning.swap import decide_swaps
from cdss_pipeline.warehouse.schema import PAIR_KEY, Column, choice

_SIMILARITY = "protocol_similarity.similarity"
_AS_PRESCRIBED = (PRIOR_DAYS, PRIOR_SECONDS, STILL_PRESCRIBED)


@weekly_asset(
    row="what becomes of a protocol prescribed in the prior week",
    key=PAIR_KEY,
    columns=[
        SCORE.of("scores.score"),
        THRESHOLD,
        Column("below_threshold", "BOOLEAN", "Whether the score is strictly below θ").of("scores.score"),
        choice("outcome", Outcome, "One of").of("scores.score", "prior_plans.stopped", "weekly_doses.pinned"),
        choice("reason", Reason, "Why it was a target for a swap, or stayed although it was").of("scores.score"),
        Column("substitute", "INTEGER", "The protocol that takes its place").of(_SIMILARITY, "scores.usage"),
        Column("similarity", "DOUBLE", "How similar the substitute is, 0 to 1").of(_SIMILARITY),
        *(column.of(f"prior_plans.{column.name}") for column in _AS_PRESCRIBED),
    ],
    deps=[*CHOICES_COME_FROM, protocol_similarity],
    group="plans",
    code_version="1",
    published=True,
    settings=["min_one_swap", "repeat_skipped_week"],
    figures={"swaps": "count(substitute)"},
)
def swap_decisions(batch: Batch) -> pa.Table:
    """```
    swap p when score(p) < θ = mean score of the available protocols
    ```
    If none is below θ, the lowest scoring one is swapped; a pinned one never is. The substitute is the most similar
    unused protocol of the pool, or the least used of the five most similar.
    """
    given, similarity, prescribed = choices(batch), similarity_matrix(batch), batch.read(prior_plans)
    swaps = decide_swaps(**vars(given), settings=batch.settings)
    usage = batch.read(scores)["usage"]
    substitutes = choose_substitutes(swaps.swapped, pool=given.pool, usage=usage, similarity=similarity)

    # From here on there is one value per prescribed protocol, which need not even be in the catalogue.
    decided = planned(batch)[prescribed.plan]
    cell = plan, column = prescribed.plan[decided], prescribed.column[decided]
    usable = given.prior[cell] & (column != NONE)
    swapped, below = usable & swaps.swapped[cell], swaps.below[cell]
    outcome = np.select(
        [~usable, swapped, swaps.carried[cell], given.stopped[cell] & ~given.pinned[cell]],
        [Outcome.unavailable, Outcome.swapped, Outcome.kept, Outcome.stopped],
        Outcome.trimmed,
    )
    reason = np.select(
        [swapped & below, swapped, usable & swaps.targets[cell]],
        [Reason.below_mean_score, Reason.aisn_min_one_swap, Reason.no_substitute],
        NONE,
    )
    substitute = np.where(swapped, substitutes[cell], NONE)
    return batch.rows(
        plan,
        protocol_id=prescribed.values("protocol_id")[decided],
        score=np.where(usable, given.scores[cell], np.nan),
        threshold=threshold(given.scores)[plan],
        below_threshold=pa.array(below, mask=~usable),
        outcome=outcome.astype(np.int8),
        reason=reason.astype(np.int8),
        substitute=batch.ids(substitute),
        similarity=np.where(swapped, similarity[column, substitute], np.nan),
        **{each.stored_name: prescribed.values(each.stored_name)[decided] for each in _AS_PRESCRIBED},
    )


def replaced_columns(batch: Batch) -> Ints:
    """For each substitute, the column of the protocol that it replaces."""

    def find() -> Ints:
        substitute_ids = batch.read(swap_decisions)["substitute"]
        plans, swapped = np.nonzero(substitute_ids != NONE)
        replaced = np.full(batch.shape, NONE, np.int32)
        replaced[plans, batch.column_of(substitute_ids[plans, swapped])] = swapped
        return replaced

    return batch.remembered(swap_decisions, find, "replaced")


@swap_decisions.check
def swaps_follow_the_rule(batch: Batch) -> Verdict:
    """The protocols dropped and swapped are exactly those that the rule names, the forced swap included."""
    rows, given, settings = batch.read(swap_decisions), choices(batch), batch.settings
    outcome, reason, theta = rows["outcome"], rows["reason"], mean_score(batch)[:, None]
    below, ranked = rounded(given.scores - theta) < 0, rounded(given.scores)

    swapped, targets, unpinned = outcome == Outcome.swapped, reason != NONE, given.prior & ~given.pinned
    carried, continuing = (swapped | (outcome == Outcome.kept)) & ~given.pinned, unpinned & ~given.stopped
    places = np.maximum(given.size - given.pinned.sum(axis=1), 0)
    played = (given.prior & (batch.read(scores)["usage_week"] > 0)).any(axis=1)
    updated = np.logical_or(played, not settings.repeat_skipped_week)
    forced = updated & settings.min_one_swap & carried.any(axis=1) & ~(unpinned & below).any(axis=1)
    spare = np.maximum(given.pool.sum(axis=1) - (places - carried.sum(axis=1)), 0)
    right_targets = np.where(
        forced,
        _are_least(targets, carried, ranked, forced),
        (targets == (carried & below & updated[:, None])).all(axis=1),
    )
    whole_plan = (
        _are_least(carried, continuing, -ranked, np.minimum(continuing.sum(axis=1), places))
        & right_targets
        & _are_least(swapped, targets, ranked, np.minimum(targets.sum(axis=1), spare))
    )
    expected = batch.read(prior_plans).present & planned(batch)[:, None]
    swap_reason = np.where(below, Reason.below_mean_score, Reason.aisn_min_one_swap)
    each = (
        (rows.present == expected)
        & ((outcome == Outcome.unavailable) == ~given.prior)
        & ((outcome == Outcome.stopped) == (given.stopped & ~given.pinned))
        & (~targets | (reason == np.where(swapped, swap_reason, Reason.no_substitute)))
        & (rows["below_threshold"] == below)
        & agree(rows["score"], given.scores)
        & agree(rows["threshold"], theta)
    )
    not_allowed = of_rows(batch, rows, rows.values("outcome") == Outcome.unavailable, ~rows.placed)
    return of_cells(batch, rows.present | expected, each & whole_plan[:, None]) + not_allowed


def _are_least(chosen: Mask, among: Mask, values: Floats, count: Ints) -> Mask:
    """Per plan: `chosen` are `count` of `among`, and no other has a lower value, or the same and a lower id."""
    columns = np.arange(values.shape[1])
    greatest = np.where(chosen, values, -np.inf).max(axis=1, keepdims=True)
    last = np.where(chosen & (values == greatest), columns, NONE).max(axis=1, keepdims=True)
    passed_over = among & ~chosen & ((values < greatest) | ((values == greatest) & (columns < last)))
    holds: Mask = (chosen.sum(axis=1) == count) & ~(passed_over | (chosen & ~among)).any(axis=1)
    return holds


@swap_decisions.check
def substitutes_come_from_the_pool(batch: Batch) -> Verdict:
    """Each swapped protocol has a substitute of its own, which is available, not resting, and new to the plan."""
    rows = batch.read(swap_decisions)
    ids, swapped = rows["substitute"], rows["outcome"] == Outcome.swapped
    columns = batch.column_of(ids)
    in_pool = (columns != NONE) & np.take_along_axis(choices(batch).pool, columns, axis=1)
    used_once = np.take_along_axis(replaced_columns(batch), columns, axis=1) == np.arange(ids.shape[1])
    return of_cells(batch, rows.present, np.where(swapped, in_pool & used_once, ids == NONE))
