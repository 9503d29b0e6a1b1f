"""From scores to swap decisions, plans, and each patient's row of the week."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cdss_pipeline.arrays import NONE, Floats, Ints, Mask
from cdss_pipeline.metrics.score import threshold
from cdss_pipeline.planning.layout import weekly_plan
from cdss_pipeline.planning.outcomes import FLAGS, Branch, Outcome, Reason
from cdss_pipeline.planning.substitutes import choose_substitutes
from cdss_pipeline.planning.swap import branches, decide_swaps
from cdss_pipeline.steps.batch import Batch, nullable
from cdss_pipeline.steps.context import Context
from cdss_pipeline.warehouse.sql import scalar
from cdss_pipeline.warehouse.weekly_tables import PRIOR_PLANS, SCORES, SWAP_DECISIONS, WEEKLY_RECOMMENDATIONS

LOAD_INCREASE = 1.25


def similarity_matrix(context: Context) -> Floats:
    allowed = "(SELECT protocol_id FROM protocols WHERE allowed)"
    rows = context.work.db.sql(
        f"""SELECT similarity FROM protocol_similarity WHERE protocol_id IN {allowed} AND other_id IN {allowed}
        ORDER BY protocol_id, other_id"""
    ).fetchnumpy()
    return np.asarray(rows["similarity"]).reshape(len(context.protocols), -1)


def swap_decisions(context: Context) -> pa.Table:
    similarity = similarity_matrix(context)
    return pa.concat_tables(context.map_batches(lambda batch: _swap_decisions(batch, similarity)))


def _swap_decisions(batch: Batch, similarity: Floats) -> pa.Table:
    scored = batch.read(SCORES)
    prescribed = batch.read(PRIOR_PLANS)
    scores, prior, stopped = scored["score"], prescribed.present & batch.available, prescribed["stopped"]
    branch = branches(
        available=batch.available, prior=prior, performed=scored["usage_week"] > 0, settings=batch.settings
    )
    swaps = decide_swaps(scores, branch=branch, prior=prior, stopped=stopped, settings=batch.settings)
    substitutes = choose_substitutes(swaps.swapped, pool=swaps.pool, usage=scored["usage"], similarity=similarity)

    # From here on there is one value per prescribed protocol, which need not even be in the catalogue.
    due = prescribed.plan != NONE
    cell = plan, column = prescribed.plan[due], prescribed.column[due]
    usable = prior[cell] & (column != NONE)
    swapped, below = usable & swaps.swapped[cell], swaps.below[cell]
    outcome = np.select(
        [~usable, stopped[cell], swaps.trimmed[cell], swapped],
        [Outcome.unavailable, Outcome.stopped, Outcome.trimmed, Outcome.swapped],
        Outcome.kept,
    )
    reason = np.select(
        [swapped & below, swapped, usable & swaps.targets[cell]],
        [Reason.below_mean_score, Reason.aisn_min_one_swap, Reason.no_substitute],
        NONE,
    )
    substitute = np.where(swapped, substitutes[cell], NONE)
    rows = batch.rows(
        plan,
        protocol_id=prescribed.values["protocol_id"][due],
        score=np.where(usable, scores[cell], np.nan),
        threshold=threshold(scores)[plan],
        substitute=batch.ids(substitute),
        similarity=np.where(swapped, similarity[column, substitute], np.nan),
        prior_days_bits=prescribed.values["prior_days_bits"][due],
    )
    return _with(
        rows,
        below_threshold=pa.array(below, mask=~usable),
        outcome=nullable(outcome.astype(np.int8)),
        reason=nullable(reason.astype(np.int8)),
    )


def replaced_columns(batch: Batch, substitute_ids: Ints) -> Ints:
    """For each substitute, the column of the protocol that it replaces."""
    plans, swapped = np.nonzero(substitute_ids != NONE)
    replaced = np.full(substitute_ids.shape, NONE)
    replaced[plans, batch.column_of(substitute_ids[plans, swapped])] = swapped
    return replaced


def weekly_recommendations(batch: Batch) -> pa.Table:
    decisions = batch.read(SWAP_DECISIONS)
    replaced, prior_days = replaced_columns(batch, decisions["substitute"]), decisions["prior_days_bits"]
    is_substitute = replaced != NONE
    days = weekly_plan(
        batch.read(SCORES)["score"],
        carried=(decisions["outcome"] == Outcome.kept) | is_substitute,
        days=np.where(is_substitute, np.take_along_axis(prior_days, replaced, axis=1), prior_days),
        pool=batch.available & ~decisions.present & ~is_substitute,
        settings=batch.settings,
    )
    return batch.table(days > 0, days_bits=days, replaces=batch.ids(replaced))


def patient_weeks(batch: Batch) -> pa.Table:
    settings = batch.settings
    scored, decisions = batch.read(SCORES), batch.read(SWAP_DECISIONS)
    days = batch.read(WEEKLY_RECOMMENDATIONS)["days_bits"]
    prior = decisions.present & batch.available
    branch = branches(available=batch.available, prior=prior, performed=scored["usage_week"] > 0, settings=settings)
    prior_sessions = np.bitwise_count(decisions["prior_days_bits"] * prior).sum(axis=1, dtype=np.int32)
    planned_sessions = np.bitwise_count(days).sum(axis=1, dtype=np.int32)
    deficits = batch.deficits(scalar(batch.db, "SELECT count(*) FROM subscales"))
    raised = {
        "load_increase": prior.any(axis=1) & (planned_sessions > LOAD_INCREASE * prior_sessions),
        "weak_fit": ~(deficits > 0).any(axis=1) | (np.isnan(deficits).mean(axis=1) > 0.5),
        "few_protocols": np.count_nonzero(days, axis=1) < settings.protocols_per_week,
        "no_prior_plan": (branch == Branch.bootstrap) & (batch.numbers("plan_start") > batch.numbers("start_date")),
    }
    raised = {flag: plans & ~batch.held for flag, plans in raised.items()}
    raised["rejected_rows"] = np.asarray(batch.due["has_rejected_rows"])
    flagged = np.column_stack([raised[flag] for flag in FLAGS])
    rows = _with(
        batch.due.drop_columns("has_rejected_rows"),
        branch=nullable(branch.astype(np.int8)),
        threshold=nullable(threshold(scored["score"])),
        flags=_lists(flagged, pa.array(list(FLAGS)).take(np.nonzero(flagged)[1])),
        prior_sessions=pa.array(prior_sessions, mask=batch.held),
        planned_sessions=pa.array(planned_sessions),
        session_seconds=pa.array(np.full(len(days), settings.session_seconds)),
    )
    return _with(rows, plan_id=_plan_ids(batch, days))


def _plan_ids(batch: Batch, days: Ints) -> pa.ChunkedArray:
    """A version 8 UUID from the SHA-256 of `start|end|seconds|pattern|patient`. Stored ids depend on this recipe."""
    pattern = pa.array((batch.protocols.astype(np.int64) * 128 + days)[days > 0]).cast(pa.string())
    plans = _with(
        batch.due, pattern=pc.binary_join(_lists(days > 0, pattern), ","), place=pa.array(np.arange(len(days)))
    )
    batch.db.register("plans", plans)
    return batch.db.sql(
        f"""SELECT CASE WHEN reason IS NULL THEN concat_ws('-',
                digest[1:8], digest[9:12], '8' || digest[14:16], '8' || digest[18:20], digest[21:32]) END AS plan_id
        FROM (SELECT place, reason,
                     sha256(concat_ws('|', plan_start, plan_end, {batch.settings.session_seconds}, pattern,
                         patient_id)) AS digest
              FROM plans JOIN (FROM patient_keys WHERE {batch.scope}) USING (patient_key)) ORDER BY place"""
    ).to_arrow_table()["plan_id"]


def _lists(cells: Mask, values: pa.Array) -> pa.ListArray:
    return pa.ListArray.from_arrays(np.append(0, cells.sum(axis=1).cumsum()).astype(np.int32), values)


def _with(table: pa.Table, **columns: pa.Array) -> pa.Table:
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | columns)
