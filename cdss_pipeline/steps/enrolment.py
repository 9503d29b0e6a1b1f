"""Whose plan starts in each week, what is available to them, and who is held."""

import pyarrow as pa

from cdss_pipeline.settings import Settings
from cdss_pipeline.sources.rejections import DESCRIBED
from cdss_pipeline.steps.context import Context
from cdss_pipeline.warehouse.sql import scalar


def anchor_offset(settings: Settings) -> str:
    """SQL for the days from Monday to a patient's anchor day."""
    return "coalesce(isodow(start_date) - 1, 0)::INTEGER" if settings.week_anchor == "enrolment" else "0"


def _scheduled(context: Context) -> str:
    """Every plan that starts in these weeks, whether or not its day has come."""
    first, offset = f"DATE '{context.weeks.first}'", anchor_offset(context.settings)
    return f"""
        SELECT week, patient_key, coalesce(start_date, week) AS start_date,
               greatest(start_date, week + {offset}) AS plan_start, least(week + {offset} + 6, end_date) AS plan_end,
               plan_start > DATE '{context.today}' AND plan_start IS DISTINCT FROM start_date AS waiting
        FROM (SELECT *, {first} + unnest(range(
                  greatest(start_date - {first}, 0) // 7 * 7, least(end_date - {first} + 1, {len(context.weeks) * 7}), 7
              ))::INTEGER AS week FROM patients)
        WHERE plan_start < week + 7 AND plan_start <= plan_end"""


def next_due(context: Context) -> str:
    return f"SELECT week, min(plan_start) AS next_due FROM ({_scheduled(context)}) WHERE waiting GROUP BY week"


def due_patients(context: Context) -> pa.Table:
    db = context.work.db
    needed = scalar(db, "SELECT least(count(*), 2) FROM subscales")
    return db.sql(
        f"""WITH due AS (FROM ({_scheduled(context)}) WHERE NOT waiting),
        barred AS (
            SELECT week, patient_key, list_sort(list(DISTINCT protocol_id)) AS excluded
            FROM due JOIN exclusions USING (patient_key) JOIN protocols USING (protocol_id)
            WHERE allowed AND coalesce(from_date < plan_start + 7, true) AND coalesce(until_date >= plan_start, true)
            GROUP BY ALL
        ), rejections AS (
            SELECT week, patient_key, bool_or(input_table = 'sessions') AS has_rejected_rows,
                   min({DESCRIBED}) FILTER (input_table <> 'sessions') AS rejection
            FROM due JOIN patient_keys USING (patient_key) JOIN rejected_rows USING (patient_id)
            WHERE coalesce(affects_from <= plan_start, true) GROUP BY week, patient_key
        ), profiles AS (
            SELECT *, coalesce(assessed_on, DATE '0001-01-01') AS since,
                   lead(assessed_on, 1, DATE 'infinity') OVER (PARTITION BY patient_key ORDER BY since) AS until,
                   list_count(deficits) AS measured
            FROM deficit_profiles
        ), assessed AS (
            SELECT week, patient_key, assessed_on, deficits, measured
            FROM due JOIN profiles USING (patient_key) WHERE plan_start >= since AND plan_start < until
        )
        SELECT week, patient_key, start_date, plan_start, plan_end, coalesce(excluded, []) AS excluded, assessed_on,
               deficits, coalesce(has_rejected_rows, false) AS has_rejected_rows,
               CASE WHEN rejection IS NOT NULL THEN 'a row was rejected: ' || rejection
                    WHEN len(excluded) = {len(context.protocols)} THEN 'every protocol is excluded'
                    WHEN measured IS NULL THEN 'no clinical scores yet'
                    WHEN measured < {needed} THEN 'only one mapped subscale is measured yet, and a fit needs two'
               END AS reason
        FROM due LEFT JOIN assessed USING (week, patient_key) LEFT JOIN barred USING (week, patient_key)
        LEFT JOIN rejections USING (week, patient_key) ORDER BY patient_key, week"""
    ).to_arrow_table()
