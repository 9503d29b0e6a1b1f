"""The tidy table: what was proposed, prescribed and played in each patient's week."""

from collections.abc import Sequence
from datetime import date

from cdss_pipeline.assets.patient_weeks import patient_weeks
from cdss_pipeline.outputs.played import due_query, played_query
from cdss_pipeline.outputs.selection import assignments
from cdss_pipeline.warehouse.days import days_until
from cdss_pipeline.warehouse.input_tables import ORDERS, PATIENTS, PRESCRIPTIONS, REJECTED_ROWS, SESSIONS
from cdss_pipeline.warehouse.kept import kept_rows, lasting_rows
from cdss_pipeline.warehouse.kept_tables import KEPT
from cdss_pipeline.warehouse.published_tables import MADE_AT, REVISION
from cdss_pipeline.warehouse.results import Results
from cdss_pipeline.warehouse.schema import PLAN_KEY, Column, Table
from cdss_pipeline.warehouse.sql import scalar

_DECLARED = {column.name: column for table in (PATIENTS, patient_weeks) for column in table.columns}
_DAYS = "from `plan_start` to `plan_end`"
_UNTIL_OVER = "NULL until an input that covers those days is published"

SUMMARY = Table(
    "patient_week_summary",
    "a patient's week: what was proposed, prescribed and played",
    PLAN_KEY,
    (
        *(_DECLARED[name] for name in ("site", "clinician", "study_id")),
        Column("weeks_since_start", "INTEGER", "Calendar weeks since enrolment, from 0"),
        *(_DECLARED[name] for name in ("plan_start", "plan_end", "branch", "reason", "flags", "plan_id")),
        REVISION,
        Column("latest_revision", "INTEGER", "Above `revision` if the result was revised after it was issued"),
        MADE_AT,
        Column("proposed_sessions", "INTEGER", f"Sessions proposed {_DAYS}; 0 with no plan"),
        Column("proposed_minutes", "DOUBLE", "Their minutes"),
        Column("prescribed_sessions", "INTEGER", f"Sessions really due {_DAYS}; {_UNTIL_OVER}"),
        Column("prescribed_minutes", "DOUBLE", "Their minutes, with `session_seconds` where no length is given"),
        Column("played_sessions", "INTEGER", f"Sessions performed {_DAYS}, a retry counting once; {_UNTIL_OVER}"),
        Column(
            "played_minutes",
            "DOUBLE",
            "Adherence times the prescribed length, at most that length for each. NULL if any of it is unknown: for a "
            "blank adherence, a session that was not due, a rejected session row, or a patient whose input is in doubt",
        ),
        Column("played_minutes_known", "DOUBLE", "The part that is known, and so the least that was played"),
    ),
)


def summary_query(published: Results, weeks: Sequence[date]) -> str:
    """For the chosen revisions. What was prescribed and played comes from the last input that had the patient."""
    db, home = published.db, published.home
    db.execute(
        f"""CREATE OR REPLACE TEMP TABLE last_inputs AS
        SELECT patient_id, input_id, read_on FROM inputs JOIN (
            SELECT patient_id, max(coalesce(last_input, (SELECT max(input_id) FROM inputs))) AS input_id
            FROM ({lasting_rows(db, home, KEPT["patients"])}) SEMI JOIN chosen USING (patient_id) GROUP BY patient_id
        ) USING (input_id)"""
    )
    sessions, prescriptions, orders, rejected = (
        kept_rows(db, home, table, "FROM last_inputs", since=since)
        for table, since in ((SESSIONS, weeks[0]), (PRESCRIPTIONS, weeks[0]), (ORDERS, None), (REJECTED_ROWS, None))
    )
    db.execute(
        f"""CREATE OR REPLACE TEMP TABLE spans AS
        SELECT row_number() OVER ()::INTEGER AS span, week, patient_id, plan_start AS first_day, plan_end AS last_day,
               (settings ->> 'session_seconds')::INTEGER AS usual_seconds
        FROM chosen_patient_weeks JOIN chosen USING (week, patient_id) JOIN last_inputs USING (patient_id)
        WHERE read_on > plan_end AND week <= DATE '{_newest_day(published)}'"""
    )
    return f"""
        WITH proposed AS (
            SELECT week, patient_id, count(*) AS sessions, sum(seconds) / 60 AS minutes
            FROM (SELECT week, patient_id, session_seconds AS seconds, unnest(days) AS weekday
                  FROM chosen_weekly_recommendations)
            JOIN chosen_patient_weeks USING (week, patient_id)
            WHERE {days_until("weekday", since="plan_start")} <= plan_end - plan_start GROUP BY ALL
        ), prescribed AS (
            SELECT span, count(*) AS sessions, sum(seconds) / 60 AS minutes
            FROM ({due_query("FROM spans", prescriptions=prescriptions, orders=orders)}) GROUP BY span
        ), performed AS (
            SELECT span, count_if(played) AS sessions, round(sum(seconds * share) / 60, 6) AS minutes,
                   bool_or(unknown OR NOT due) AS partly_unknown
            FROM ({played_query("FROM spans", sessions=sessions, prescriptions=prescriptions, orders=orders)})
            GROUP BY span
        ), incomplete AS (
            SELECT span FROM spans JOIN ({rejected}) USING (patient_id)
            WHERE input_table = 'sessions' AND affects_from - 1 BETWEEN first_day AND last_day
            UNION SELECT span FROM spans JOIN doubted_patients doubted USING (patient_id)
            WHERE doubted.week = spans.week + 7
        ), happened AS (
            SELECT week, patient_id, coalesce(prescribed.sessions, 0)::INTEGER AS prescribed_sessions,
                   coalesce(prescribed.minutes, 0) AS prescribed_minutes,
                   coalesce(performed.sessions, 0)::INTEGER AS played_sessions,
                   coalesce(performed.minutes, 0) AS played_minutes_known,
                   CASE WHEN partly_unknown OR span IN (FROM incomplete) THEN NULL
                        ELSE played_minutes_known END AS played_minutes
            FROM spans LEFT JOIN prescribed USING (span) LEFT JOIN performed USING (span)
        )
        SELECT *, ((week + 6 - start_date) // 7)::INTEGER AS weeks_since_start,
               coalesce(proposed.sessions, 0)::INTEGER AS proposed_sessions,
               coalesce(proposed.minutes, 0) AS proposed_minutes
        FROM chosen_patient_weeks
        JOIN (SELECT week, patient_id, revision, latest_revision, made_at FROM chosen) USING (week, patient_id)
        JOIN ({assignments(published, weeks)}) USING (week, patient_id)
        LEFT JOIN proposed USING (week, patient_id) LEFT JOIN happened USING (week, patient_id)"""


def _newest_day(published: Results) -> date:
    """An export that ends before a week began says nothing of it, however late it is read."""
    newest: date | None = scalar(published.db, "SELECT max(week) FROM kept_parts")
    return newest or date.min
