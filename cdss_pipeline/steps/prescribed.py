"""What clinicians really prescribed, week by week."""

import pyarrow as pa

from cdss_pipeline.settings import Settings
from cdss_pipeline.steps.context import Context
from cdss_pipeline.steps.enrolment import anchor_offset
from cdss_pipeline.weeks import ONE_WEEK, Weeks

_DAY = 86_400_000_000  # Microseconds.
_WEEK = 7 * _DAY


def reach(context: Context) -> Weeks:
    """The run's weeks, and those before them whose plans can have ended since the previous week's run."""
    return Weeks(
        context.weeks.first - (2 if context.settings.week_anchor == "enrolment" else 1) * ONE_WEEK, context.weeks.last
    )


def prescribed(context: Context) -> str:
    """The name of a table in memory with `_prescribed` for the run's reach. Prior plans and concordance share it."""
    if not context.has_prescribed:
        with context.work.cursor() as db:
            db.execute(f"CREATE OR REPLACE TABLE prescribed_weeks AS {_prescribed(reach(context), context.settings)}")
        context.has_prescribed = True
    return "prescribed_weeks"


def _prescribed(weeks: Weeks, settings: Settings) -> str:
    """A query for the protocols whose prescriptions overlap the seven days from each week's anchor day.

    The days are cut at START_DATE, and touching is not overlapping. `last_end` is cut at their end.
    """
    first = f"DATE '{weeks.first}'"
    return f"""
        SELECT {first} + (period * 7)::INTEGER AS week, patient_key, protocol_id, days_bits, last_end FROM (
            SELECT period, patient_key, protocol_id, coalesce(bit_or(1::UTINYINT << weekday::UTINYINT), 0) AS days_bits,
                   least(max(ends), (period + 1) * {_WEEK}) AS last_end
            FROM (
                SELECT patient_key, protocol_id, weekday, ends,
                       unnest(range(greatest(starts, enrolled, 0) // {_WEEK},
                                    least((ends - 1) // {_WEEK} + 1, {len(weeks)}))) AS period
                FROM (
                    SELECT patient_key, protocol_id, weekday, epoch_us(starts) - origin AS starts,
                           epoch_us(ends) - origin AS ends, enrolled
                    FROM prescriptions JOIN (
                        SELECT patient_key, epoch_us({first} + {anchor_offset(settings)}) AS origin,
                               epoch_us(start_date) - origin AS enrolled
                        FROM patients WHERE start_date IS NOT NULL) USING (patient_key)
                    WHERE prescriptions.ends > TIMESTAMP '{weeks.first}'
                      AND prescriptions.starts < TIMESTAMP '{weeks.last + 2 * ONE_WEEK}'
                ) WHERE ends > greatest(enrolled, 0)
            ) GROUP BY period, patient_key, protocol_id)"""


def prior_plans(context: Context) -> pa.Table:
    weeks = context.weeks
    return context.work.db.sql(
        f"""WITH prior AS NOT MATERIALIZED (
            SELECT * REPLACE (week + 7 AS week) FROM {prescribed(context)}
        ), latest AS (
            SELECT week, patient_key, max(last_end) AS latest_end FROM prior GROUP BY ALL
        ), planned AS (
            FROM latest SEMI JOIN (FROM due_patients WHERE {weeks.sql} AND reason IS NULL) USING (week, patient_key)
        )
        SELECT week, patient_key, protocol_id, days_bits AS prior_days_bits, latest_end - last_end > {_DAY} AS stopped
        FROM prior JOIN planned USING (week, patient_key) ORDER BY patient_key, week, protocol_id"""
    ).to_arrow_table()
