"""Each due patient's row of the week: how their plan was made, its size, its flags and its id."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cdss_pipeline.arrays import NONE, Ints, Mask
from cdss_pipeline.assets.common.choices import CHOICES_COME_FROM, choices
from cdss_pipeline.assets.deficit_profiles import ASSESSED_ON, DEFICITS
from cdss_pipeline.assets.due_patients import EXCLUDED, PLAN_END, PLAN_START, due_patients
from cdss_pipeline.assets.holds import REASON, holds, planned
from cdss_pipeline.assets.prescribed_doses import PRIOR_SESSIONS, prescribed_doses
from cdss_pipeline.assets.scores import THRESHOLD, mean_score
from cdss_pipeline.assets.stopped_protocols import stopped_protocols
from cdss_pipeline.assets.weekly_doses import weekly_doses
from cdss_pipeline.assets.weekly_recommendations import weekly_recommendations
from cdss_pipeline.engine.asset import weekly_asset
from cdss_pipeline.engine.batch import Batch
from cdss_pipeline.engine.columns import lists, numbers
from cdss_pipeline.engine.verdict import Verdict, agree, of_plans
from cdss_pipeline.metrics.score import threshold
from cdss_pipeline.planning.outcomes import FLAGS, Branch
from cdss_pipeline.warehouse.input_tables import START_DATE, SUBSCALES
from cdss_pipeline.warehouse.published_tables import PLAN_ID
from cdss_pipeline.warehouse.schema import PLAN_KEY, Column, choice

LOAD_CHANGE_PERCENT = 5
_PLAN = ("weekly_recommendations.days", "weekly_recommendations.session_seconds")
_AS_DUE = (START_DATE, EXCLUDED, ASSESSED_ON, DEFICITS)


@weekly_asset(
    row="a patient's week: a plan, or the reason for none",
    key=PLAN_KEY,
    columns=[
        PLAN_START.of("due_patients.plan_start"),
        PLAN_END.of("due_patients.plan_end"),
        choice("branch", Branch, "How the plan was made").of(
            "prior_plans.protocol_id", "scores.usage_week", "holds.paused"
        ),
        THRESHOLD,
        REASON.of("holds.reason"),
        Column("flags", "VARCHAR[]", "For the reviewer: " + ", ".join(f"`{flag}`" for flag in FLAGS)).of(
            *_PLAN, "due_patients.deficits", "prescribed_doses.prior_seconds", "stopped_protocols.protocol_id"
        ),
        PRIOR_SESSIONS.of("prescribed_doses.prior_sessions"),
        Column("planned_sessions", "INTEGER", "Sessions a week in this plan").of("weekly_recommendations.days"),
        Column("session_seconds", "INTEGER", "The length of the plan's sessions; NULL if they differ").of(_PLAN[1]),
        PLAN_ID.of("weekly_recommendations.protocol_id", *_PLAN),
        *(column.of(f"due_patients.{column.name}") for column in _AS_DUE),
        Column("prior_minutes", "DOUBLE", "Minutes a week in the prior week's standing prescriptions").of(
            "prescribed_doses.prior_seconds"
        ),
        Column("planned_minutes", "DOUBLE", "Minutes a week in this plan").of(*_PLAN),
    ],
    deps=[*CHOICES_COME_FROM, due_patients, prescribed_doses, weekly_recommendations, SUBSCALES],
    group="plans",
    code_version="1",
    published=True,
    figures={
        "patients": "count(plan_id)",
        "flagged": "count_if(len(flags) > 0)",
        "mean_minutes": "avg(planned_minutes)",
    },
)
def patient_weeks(batch: Batch) -> pa.Table:
    """The branch is `bootstrap` with no prior plan, `repeat` if none of it was performed, and otherwise `update`."""
    plan, prior, hold = batch.read(weekly_recommendations), batch.read(prescribed_doses), batch.read(holds)
    days, lengths = plan["days_bits"], plan["session_seconds"]
    sessions, longest = np.bitwise_count(days).astype(np.int64), lengths.max(axis=1)
    seconds = (sessions * lengths).sum(axis=1)
    one_length = np.where(((lengths == longest[:, None]) | ~plan.present).all(axis=1), longest, NONE)
    flagged = _flags(batch, days, seconds)
    return batch.rows(
        **{column.name: batch.due[column.name] for column in (PLAN_START, PLAN_END, *_AS_DUE)},
        branch=np.select([hold["paused"], hold.present], [Branch.paused, Branch.held], choices(batch).branch),
        threshold=threshold(choices(batch).scores),
        reason=hold.of_each_plan("reason"),
        flags=lists(flagged, pa.array(list(FLAGS)).take(np.nonzero(flagged)[1])),
        prior_sessions=np.where(planned(batch), prior["prior_sessions"], NONE),
        planned_sessions=sessions.sum(axis=1),
        session_seconds=one_length,
        plan_id=_plan_ids(batch, days, lengths, one_length),
        prior_minutes=np.where(planned(batch), prior["prior_seconds"] / 60, np.nan),
        planned_minutes=seconds / 60,
    )


def _flags(batch: Batch, days: Ints, seconds: Ints) -> Mask:
    """Plans × flags."""
    settings, given, prior = batch.settings, choices(batch), batch.read(prescribed_doses)
    prior_seconds = prior["prior_seconds"]
    standard = (
        min(settings.protocols_per_day, settings.protocols_per_week) * settings.days_per_week * settings.session_seconds
    )
    more = 100 * seconds > (100 + LOAD_CHANGE_PERCENT) * prior_seconds
    fewer = 100 * seconds < (100 - LOAD_CHANGE_PERCENT) * np.maximum(prior_seconds, standard)
    takes_a_free_day = (days & ~prior["prior_days_bits"][:, None]).any(axis=1)
    deficits = batch.read(due_patients).lists("deficits", len(batch.fetch("FROM subscales")))
    raised = {
        "load_increase": (prior_seconds > 0) & (more | takes_a_free_day),
        "reduced_dose": fewer & ~batch.read(weekly_doses)["reduced_by_order"],
        "all_stopped": prior["all_stopped"],
        "was_stopped": (batch.read(stopped_protocols).present & (days > 0)).any(axis=1),
        "few_protocols": np.count_nonzero(days, axis=1) < given.size,
        "weak_fit": ~(deficits > 0).any(axis=1) | (np.isnan(deficits).mean(axis=1) > 0.5),
        "no_prior_plan": (given.branch == Branch.bootstrap)
        & (batch.numbers("plan_start") > batch.numbers("start_date")),
    }
    raised = {flag: plans & planned(batch) for flag, plans in raised.items()}
    raised["rejected_rows"] = numbers(batch.due["has_rejected_rows"])
    return np.column_stack([raised[flag] for flag in FLAGS])


def _plan_ids(batch: Batch, days: Ints, lengths: Ints, one_length: Ints) -> pa.ChunkedArray:
    """A version 8 UUID from the SHA-256 of `start|end|seconds|pattern|patient`. Stored ids depend on this recipe.

    `seconds` is the one length, or each protocol's if they differ.
    """

    def joined(cells: Mask, values: Ints) -> pa.Array:
        return pc.binary_join(lists(cells, pa.array(values[cells]).cast(pa.string())), ",")

    plans = batch.rows(
        plan_start=batch.due["plan_start"],
        plan_end=batch.due["plan_end"],
        one_length=one_length,
        each_length=joined((days > 0) & (one_length == NONE)[:, None], lengths),
        pattern=joined(days > 0, batch.protocols.astype(np.int64) * 128 + days),
    )
    return batch.fetch(
        """SELECT CASE WHEN pattern <> '' THEN concat_ws('-',
                digest[1:8], digest[9:12], '8' || digest[14:16], '8' || digest[18:20], digest[21:32]) END AS plan_id
        FROM (SELECT *, sha256(concat_ws('|', plan_start, plan_end, coalesce(one_length::VARCHAR, each_length), pattern,
                                         patient_id)) AS digest
              FROM plans JOIN patient_keys USING (patient_key)) ORDER BY patient_key, week""",
        plans=plans,
    )["plan_id"]


@patient_weeks.check
def everyone_planned_or_held(batch: Batch) -> Verdict:
    """Each due patient has a row, which is held or paused exactly if they get no plan."""
    rows = batch.read(patient_weeks)
    return of_plans(batch, rows.present & (np.isin(rows["branch"], [Branch.held, Branch.paused]) != planned(batch)))


@patient_weeks.check
def threshold_is_the_mean(batch: Batch) -> Verdict:
    """θ is the mean score of the patient's available protocols."""
    return of_plans(batch, agree(batch.read(patient_weeks)["threshold"], mean_score(batch)))
