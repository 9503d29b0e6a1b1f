"""How much was prescribed: in the prior week, and in the week that the dose is taken from."""

import numpy as np

from cdss_pipeline.arrays import NONE
from cdss_pipeline.assets.common.prescribed import read_prescribed
from cdss_pipeline.assets.due_patients import due_patients
from cdss_pipeline.assets.ordered_doses import ordered_doses
from cdss_pipeline.assets.prior_plans import prior_plans
from cdss_pipeline.engine.asset import weekly_query
from cdss_pipeline.engine.batch import Batch
from cdss_pipeline.engine.context import Context
from cdss_pipeline.engine.verdict import Verdict, of_plans
from cdss_pipeline.planning.layout import DAY_BITS
from cdss_pipeline.warehouse.days import in_force
from cdss_pipeline.warehouse.input_tables import ORDERS, PRESCRIPTIONS
from cdss_pipeline.warehouse.schema import PLAN_KEY, Column, weekdays

DOSE_WEEK = Column("dose_week", "DATE", "The first day of the week whose prescriptions limit the dose; NULL if none do")
PRIOR_SESSIONS = Column("prior_sessions", "INTEGER", "Sessions a week in the prior week's standing prescriptions")
_SAYS_MORE_THAN_KEEP = """(pause OR days_off <> []
    OR coalesce(protocols_per_day, protocols_per_week, orders.session_seconds) IS NOT NULL)"""


@weekly_query(
    row="what was prescribed before a patient's plan",
    key=PLAN_KEY,
    columns=[
        DOSE_WEEK.of("prescriptions.starts", "prescriptions.ends", "orders.until_date"),
        Column("protocols", "INTEGER", "Protocols standing in the dose week").of("prescriptions.protocol_id"),
        Column("per_day", "INTEGER[]", "Those on each weekday, Monday first").of("prescriptions.weekday"),
        Column("shortest", "INTEGER", "Their shortest length, in seconds").of("prescriptions.session_seconds"),
        PRIOR_SESSIONS.of("prescriptions.weekday"),
        Column("prior_seconds", "BIGINT", "The length of those sessions together").of("prescriptions.session_seconds"),
        weekdays("prior_days", "The weekdays that have any").of("prescriptions.weekday"),
        Column("all_stopped", "BOOLEAN", "Whether all of them were ended early, with no pause ordered").of(
            "prescriptions.ends", "orders.pause"
        ),
    ],
    deps=[due_patients, prior_plans, ordered_doses, PRESCRIPTIONS, ORDERS],
    group="dose",
    code_version="1",
    settings=["dose"],
)
def prescribed_doses(context: Context) -> str:
    """The dose week is the latest earlier one with a standing prescription that has a weekday and an allowed protocol.

    Weeks under an order that has since lapsed are passed over, unless that leaves none. With `dose: standard` there is
    no dose week.
    """
    read_prescribed(context)
    return f"""
        WITH totals AS NOT MATERIALIZED (
            SELECT *, [on_0, on_1, on_2, on_3, on_4, on_5, on_6] AS per_day FROM prescribed_weeks
        ), candidates AS MATERIALIZED (
            SELECT week AS its_week, patient_key, week + {context.anchor_offset} AS anchor_day,
                   greatest(anchor_day, start_date) AS dose_week, protocols, shortest,
                   -- Nothing could be prescribed for the days before enrolment.
                   CASE WHEN anchor_day >= start_date OR runs_on THEN per_day ELSE list_transform(per_day, lambda n, i:
                       CASE WHEN n = 0 AND anchor_day + i::INTEGER <= start_date THEN list_max(per_day) ELSE n END
                   ) END AS per_day
            FROM totals JOIN cohort USING (patient_key) WHERE sets_a_dose AND {context.settings.dose == "prescribed"}
        ), lapsed AS MATERIALIZED (
            SELECT week, patient_key, from_date, until_date FROM due_patients JOIN orders USING (patient_key)
            WHERE until_date < plan_start + 6 AND {_SAYS_MORE_THAN_KEEP}
        ), undisturbed AS (
            SELECT week, patient_key, max(its_week) AS its_week FROM (
                SELECT week, patient_key, its_week FROM lapsed JOIN candidates USING (patient_key) WHERE its_week < week
                GROUP BY ALL HAVING NOT bool_or(until_date >= dose_week AND coalesce(from_date < anchor_day + 7, true))
            ) GROUP BY ALL
        ), latest AS (
            SELECT week, due.patient_key, its_week FROM due_patients due
            ASOF JOIN candidates ON due.patient_key = candidates.patient_key AND week > its_week
        ), chosen AS (
            SELECT week, patient_key, coalesce(undisturbed.its_week, latest.its_week) AS its_week
            FROM latest LEFT JOIN undisturbed USING (week, patient_key)
        ), prior AS (
            SELECT week + 7 AS week, patient_key, sessions AS prior_sessions, seconds AS prior_seconds,
                   days_bits AS prior_days_bits, all_stopped
            FROM prescribed_weeks
        ), paused AS (
            SELECT DISTINCT week, patient_key, true AS was_paused FROM due_patients JOIN orders USING (patient_key)
            WHERE pause AND {in_force("plan_start - 7", "plan_start - 1")}
        )
        SELECT week, patient_key, dose_week, protocols, per_day, shortest,
               coalesce(prior_sessions, 0) AS prior_sessions, coalesce(prior_seconds, 0) AS prior_seconds,
               coalesce(prior_days_bits, 0) AS prior_days_bits,
               coalesce(all_stopped, false) AND was_paused IS NULL AS all_stopped
        FROM due_patients
        LEFT JOIN (FROM chosen JOIN candidates USING (patient_key, its_week)) USING (week, patient_key)
        LEFT JOIN prior USING (week, patient_key) LEFT JOIN paused USING (week, patient_key)
        ORDER BY patient_key, week"""


@prescribed_doses.check
def follows_the_prior_plan(batch: Batch) -> Verdict:
    """With `dose: prescribed` and no orders, a prior plan that still stands sets the dose: it has no more protocols
    than the prior week had, no greater length, and after a whole week no more on any weekday.
    """
    rows, prior = batch.read(prescribed_doses), batch.read(prior_plans)
    plans, standing = len(batch.due), ~prior.values("stopped") & (prior.plan != NONE)
    days, seconds, plan = prior.values("prior_days_bits")[standing], prior["prior_seconds"], prior.plan[standing]
    applies = (~prior["stopped"] & (prior["prior_days_bits"] > 0)).any(axis=1) & ~batch.read(ordered_doses).present
    on_each_day = np.column_stack([np.bincount(plan[days & day > 0], minlength=plans) for day in DAY_BITS])
    first_days = np.maximum(batch.numbers("plan_start") - 7, batch.numbers("start_date"))
    shortest = rows["shortest"][:, None]
    follows = (
        (rows["dose_week"] == first_days)
        & (rows["protocols"] <= np.bincount(plan, minlength=plans))
        & ((seconds == NONE) | ((shortest != NONE) & (shortest <= seconds))).all(axis=1)
        & ((rows.lists("per_day", 7) <= on_each_day).all(axis=1) | (first_days > batch.numbers("plan_start") - 7))
    )
    return of_plans(batch, follows | ~applies | (batch.settings.dose == "standard"))
