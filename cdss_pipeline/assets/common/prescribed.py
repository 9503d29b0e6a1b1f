"""What clinicians really prescribed, by patient, week and protocol.

A week is the seven days from a patient's anchor day, cut at START_DATE. Its prescriptions are those that overlap it,
less any that runs on past its end for a protocol that is not allowed. One of them is standing unless it ended over 24
hours before the latest of their ends; if all were written for 24 hours or less, all are standing.
"""

from cdss_pipeline.engine.context import Context
from cdss_pipeline.warehouse.sql import scalar
from cdss_pipeline.weeks import ONE_WEEK, Weeks

# Times are microseconds since the patient's anchor day in the week of this Monday, so that a week is a division.
_FIRST_MONDAY = "DATE '1970-01-05'"
_SECOND = 1_000_000
_DAY = 86_400 * _SECOND
_WEEK = 7 * _DAY


def reach(context: Context) -> Weeks:
    """The run's weeks, and those before them whose plans can have ended since the previous week's run."""
    earlier = 2 if context.settings.week_anchor == "enrolment" else 1
    return Weeks(context.weeks.first - earlier * ONE_WEEK, context.weeks.last)


def prescribed_weeks(context: Context) -> str:
    """The name of a table with the weeks of the run's reach, and the earlier ones that can bear on its plans."""
    if not scalar(context.db, "SELECT count(*) FROM duckdb_tables() WHERE table_name = 'prescribed_weeks'"):
        context.db.execute(f"CREATE TEMP TABLE prescribed_weeks AS {_query(context)}")
    return "prescribed_weeks"


def _query(context: Context) -> str:
    def number(week: object) -> str:
        return f"(DATE '{week}' - {_FIRST_MONDAY}) // 7"

    first, prior, last = (
        number(reach(context).first),
        f"({number(context.weeks.first)} - 1)",
        number(context.weeks.last),
    )
    length = f"coalesce(session_seconds, {context.settings.session_seconds})"
    return f"""
        WITH anchored AS MATERIALIZED (
            SELECT patient_key, {context.anchor_offset} AS anchor, epoch_us({_FIRST_MONDAY} + anchor) AS origin,
                   epoch_us(start_date) - origin AS enrolled, epoch_us(end_date + 1) - origin AS leaves
            FROM cohort WHERE start_date IS NOT NULL
        ), timed AS NOT MATERIALIZED (
            SELECT patient_key, protocol_id, weekday, session_seconds, anchor, enrolled, leaves,
                   epoch_us(starts) - origin AS begins, epoch_us(ends) - origin AS finishes,
                   protocol_id IN (FROM allowed_protocols) AS allowed
            FROM prescriptions JOIN anchored USING (patient_key) WHERE finishes > enrolled
        ), looking_back AS MATERIALIZED (
            -- Older weeks matter only from the first that may have a stop, or if the dose may have to come from one.
            SELECT patient_key, CASE WHEN dose_is_known AND patient_key NOT IN (SELECT patient_key FROM orders)
                                     THEN least({first}, first_early_end) ELSE 0 END AS from_number
            FROM (
                SELECT patient_key,
                       min(CASE WHEN finishes % {_WEEK} BETWEEN 1 AND {_WEEK - _DAY - 1} THEN finishes END) // {_WEEK}
                           AS first_early_end,
                       bool_or(allowed AND weekday IS NOT NULL AND begins < ({prior} + 1) * {_WEEK}
                               AND finishes >= ({prior} + 1) * {_WEEK} - {_DAY} AND enrolled < ({prior} + 1) * {_WEEK})
                           AS dose_is_known
                FROM timed GROUP BY patient_key)
        ), spanning AS MATERIALIZED (
            SELECT * EXCLUDE (from_number),
                   greatest(greatest(begins, enrolled) // {_WEEK}, from_number) AS first_number,
                   least((finishes - 1) // {_WEEK}, {last}) AS last_number
            FROM timed JOIN looking_back USING (patient_key) WHERE first_number <= last_number
        ), in_weeks AS NOT MATERIALIZED (
            SELECT *, (number + 1) * {_WEEK} AS week_ends, least(finishes, week_ends) AS last_end,
                   finishes > week_ends AS runs_on, allowed OR NOT runs_on AS counts,
                   number * {_WEEK} + (weekday + 7 - anchor) % 7 * {_DAY} AS its_day
            FROM (SELECT *, first_number AS number FROM spanning
                  UNION ALL
                  SELECT *, unnest(range(first_number + 1, last_number + 1))
                  FROM spanning WHERE first_number < last_number)
        ), whole_weeks AS (
            SELECT patient_key, number, max(last_end) AS latest_end, bool_and(finishes - begins <= {_DAY}) AS all_brief
            FROM in_weeks WHERE counts GROUP BY ALL
        ), judged AS (
            SELECT *, 1::UTINYINT << weekday::UTINYINT AS day_bit,
                   counts AND (all_brief OR latest_end - last_end <= {_DAY}) AS standing,
                   its_day + {_DAY - _SECOND} BETWEEN greatest(begins, enrolled) AND least(finishes, leaves) AS due
            FROM in_weeks LEFT JOIN whole_weeks USING (patient_key, number)
        )
        SELECT {_FIRST_MONDAY} + 7 * number::INTEGER AS week, patient_key, protocol_id, allowed,
               coalesce(bit_or(day_bit), 0) AS days_bits, bool_or(runs_on) AS runs_on,
               ({_FIRST_MONDAY} + anchor + (max(last_end) // {_DAY})::INTEGER) AS ended_on,
               bool_or(standing) AS standing, bool_or(standing AND runs_on) AS standing_runs_on,
               coalesce(bit_or(CASE WHEN standing THEN day_bit END), 0) AS standing_days_bits,
               min(CASE WHEN standing THEN session_seconds END) AS shortest,
               count_if(standing AND weekday IS NOT NULL)::INTEGER AS standing_sessions,
               sum(CASE WHEN standing AND weekday IS NOT NULL THEN {length} END)::BIGINT AS standing_seconds,
               -- The week's last prescription ended over 24 hours early, and this one before its weekday came.
               bool_or(counts AND week_ends - latest_end > {_DAY} AND finishes <= its_day) AS all_stopped,
               coalesce(bit_or(CASE WHEN due THEN day_bit END), 0) AS due_days_bits,
               count_if(due)::INTEGER AS due_sessions,
               sum(CASE WHEN due THEN {length} END)::BIGINT AS due_seconds,
               min(CASE WHEN due THEN session_seconds END) AS shortest_due,
               max(CASE WHEN due THEN session_seconds END) AS longest_due
        FROM judged GROUP BY patient_key, number, protocol_id, allowed, anchor"""
