"""The graph: each table, what it is computed from, how, and what must hold of it."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

import pyarrow as pa

from cdss_pipeline.quality import cohort, metrics, plans
from cdss_pipeline.quality.cohort import unique_keys
from cdss_pipeline.quality.verdict import Invariant
from cdss_pipeline.steps import enrolment, history, prescribed, profiles, scoring
from cdss_pipeline.steps import plans as planning
from cdss_pipeline.steps.context import Context, per_batch
from cdss_pipeline.warehouse import input_tables as whole
from cdss_pipeline.warehouse import weekly_tables as weekly
from cdss_pipeline.warehouse.schema import Table
from cdss_pipeline.warehouse.sql import Db


@dataclass(frozen=True, eq=False)
class Step:
    table: Table
    group: str
    upstream: tuple[Table, ...]
    formula: str
    """Markdown."""
    invariants: tuple[Invariant, ...]


@dataclass(frozen=True, eq=False)
class WholeStep(Step):
    build: Callable[[Db, date], None]


@dataclass(frozen=True, eq=False)
class WeeklyStep(Step):
    compute: Callable[[Context], pa.Table]
    figures: tuple[tuple[str, str], ...] = ()
    """Names and SQL aggregates of the numbers that plot over time."""


_COHORT = (weekly.DUE_PATIENTS, whole.PROTOCOLS)  # Together they say what is available to whom.

WHOLE_STEPS = (
    WholeStep(
        whole.SESSION_HISTORY,
        "history",
        (whole.PATIENTS, whole.SESSIONS, whole.PRESCRIPTIONS),
        "Sessions from `START_DATE` to yesterday. A prescription is due on each date with its weekday on which it is "
        "in force at 23:59:59; a due date with no session of it becomes a session that was not performed.",
        (cohort.HISTORY_IN_RANGE,),
        history.build_history,
    ),
    WholeStep(
        whole.DEFICIT_PROFILES,
        "assessments",
        (whole.CLINICAL_SCORES, whole.SUBSCALES),
        "```\ndeficit = 1 − score / maximum\n```\nor score / maximum where higher is worse, from each subscale's "
        "latest score so far.",
        (cohort.DEFICITS_IN_RANGE,),
        profiles.build_deficit_profiles,
    ),
    WholeStep(
        whole.PROTOCOL_SIMILARITY,
        "catalogue",
        (whole.PROTOCOL_ATTRIBUTES,),
        "```\nsimilarity(p, q) = 1 − mean over subscales of |pₛ − qₛ| / rangeₛ\n```",
        (cohort.SIMILARITY_IS_SOUND,),
        profiles.build_similarity,
    ),
)
WEEKLY_STEPS = (
    WeeklyStep(
        weekly.DUE_PATIENTS,
        "history",
        (
            *(whole.PATIENTS, whole.DEFICIT_PROFILES, whole.SUBSCALES, whole.PROTOCOLS),
            *(whole.EXCLUSIONS, whole.REJECTED_ROWS, whole.SESSIONS),
        ),
        "```\nplan_start = max(START_DATE, the week's anchor day)\n```\nA patient is held with a rejected row, with no "
        "available protocol, or with fewer than two subscales measured.",
        (unique_keys(weekly.DUE_PATIENTS), cohort.EVERYONE_ACCOUNTED_FOR, cohort.EXPORT_IS_CURRENT),
        enrolment.due_patients,
    ),
    WeeklyStep(
        weekly.PRIOR_PLANS,
        "plans",
        (weekly.DUE_PATIENTS, whole.PATIENTS, whole.PRESCRIPTIONS),
        "The protocols with a prescription that overlaps the seven days before `plan_start`, cut at `START_DATE`.",
        (unique_keys(weekly.PRIOR_PLANS),),
        prescribed.prior_plans,
    ),
    WeeklyStep(
        weekly.RECENT_ADHERENCE,
        "metrics",
        (*_COHORT, whole.SESSION_HISTORY),
        "```\nrecent adherence = Σ (1 − α)ⁱ · aᵢ / Σ (1 − α)ⁱ\n```\nwhere aᵢ is the adherence i sessions before the "
        "latest. A missing value adds to neither sum. Row counts leave out the pairs with no value.",
        (unique_keys(weekly.RECENT_ADHERENCE), metrics.ADHERENCE_WITHIN_INPUTS),
        per_batch(scoring.recent_adherence),
        (("mean_adherence", "avg(recent_adherence)"),),
    ),
    WeeklyStep(
        weekly.DELTA_DM,
        "metrics",
        (*_COHORT, whole.SESSION_HISTORY),
        "```\ndelta DM = median over i < j of (yⱼ − yᵢ) / (j − i)\n```\nwhere y are the last `slope_window` difficulty "
        "values after Savitzky–Golay smoothing. Row counts leave out the pairs with no value.",
        (unique_keys(weekly.DELTA_DM), metrics.TREND_IS_SOUND),
        per_batch(scoring.delta_dm),
        (("mean_delta_dm", "avg(delta_dm)"),),
    ),
    WeeklyStep(
        weekly.PPF,
        "metrics",
        (*_COHORT, whole.PROTOCOL_ATTRIBUTES),
        "```\nPPF = d · a / (‖d‖ ‖a‖)\n```\nthe cosine of the patient's deficits d and the protocol's attributes a, "
        "over the measured subscales. `ppf_contributions` has each subscale's share.",
        (unique_keys(weekly.PPF), metrics.FIT_IS_A_COSINE),
        per_batch(scoring.ppf),
        (("mean_ppf", "avg(ppf)"),),
    ),
    WeeklyStep(
        weekly.SCORES,
        "plans",
        (*_COHORT, weekly.RECENT_ADHERENCE, weekly.DELTA_DM, weekly.PPF, whole.SESSION_HISTORY),
        "```\nscore = w₀ · recent adherence + w₁ · delta DM + w₂ · PPF\n```\nA missing metric counts as "
        "`missing_metrics` says.",
        (unique_keys(weekly.SCORES), metrics.EVERY_PROTOCOL_SCORED, metrics.WEIGHTED_SUM),
        per_batch(scoring.scores),
        (("mean_score", "avg(score)"),),
    ),
    WeeklyStep(
        weekly.SWAP_DECISIONS,
        "plans",
        (*_COHORT, weekly.SCORES, weekly.PRIOR_PLANS, whole.PROTOCOL_SIMILARITY),
        "```\nswap p when score(p) < θ = mean score of the available protocols\n```\nIf none is below θ, the lowest "
        "scoring one is swapped. The substitute is the most similar unused protocol, or the least used of the five "
        "most similar.",
        (
            unique_keys(weekly.SWAP_DECISIONS),
            plans.SWAPS_FOLLOW_THE_RULE,
            plans.SUBSTITUTES_FROM_THE_POOL,
        ),
        planning.swap_decisions,
        (("swaps", "count(substitute)"),),
    ),
    WeeklyStep(
        weekly.WEEKLY_RECOMMENDATIONS,
        "plans",
        (*_COHORT, weekly.SCORES, weekly.SWAP_DECISIONS),
        "The kept protocols and the substitutes, filled up with the best ranked of the pool and laid out so that every "
        "therapy day has the same number. Plans are proposals for a clinician to review.",
        (
            unique_keys(weekly.WEEKLY_RECOMMENDATIONS),
            plans.SET_SHAPE,
            plans.AVAILABLE_AND_AS_DECIDED,
        ),
        per_batch(planning.weekly_recommendations),
        (("patients", "count(DISTINCT patient_key)"), ("swaps", "count(replaces)")),
    ),
    WeeklyStep(
        weekly.PATIENT_WEEKS,
        "plans",
        (*_COHORT, whole.SUBSCALES, weekly.SCORES, weekly.SWAP_DECISIONS, weekly.WEEKLY_RECOMMENDATIONS),
        "The branch is `bootstrap` with no prior plan, `repeat` if none of it was performed, and otherwise `update`.",
        (unique_keys(weekly.PATIENT_WEEKS), plans.PLANNED_OR_HELD, plans.THRESHOLD_IS_THE_MEAN),
        per_batch(planning.patient_weeks),
        (("patients", "count(plan_id)"), ("held", "count(reason)"), ("flagged", "count(*) FILTER (len(flags) > 0)")),
    ),
)
STEPS: tuple[Step, ...] = (*WHOLE_STEPS, *WEEKLY_STEPS)


def drawn_upstream(step: Step) -> list[Table]:
    """Nearly every step reads who is due and what is available. Such an edge is drawn only where no path implies it."""
    implied = {ancestor for table in step.upstream for ancestor in _ancestors(table)}
    return [table for table in step.upstream if table not in implied or table not in (*_COHORT, whole.SUBSCALES)]


def _ancestors(table: Table) -> set[Table]:
    upstream = next((step.upstream for step in STEPS if step.table is table), ())
    return set(upstream).union(*map(_ancestors, upstream))
