"""The feed is alive: sessions still arrive, for the cohort and for each site."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

from cdss_pipeline.doubts.doubt import Doubt
from cdss_pipeline.engine.context import Context
from cdss_pipeline.messages import counted, listed
from cdss_pipeline.warehouse.days import in_force
from cdss_pipeline.warehouse.sql import column, dates
from cdss_pipeline.weeks import monday_of

LEAST_EARLIER_DAYS = 8
SMALLEST_SITE = 3
PAUSES = "(pause OR len(days_off) = 7)"
_ADVICE = (
    "Sessions have probably stopped being uploaded or exported. Bring the export up to date, or, if the whole clinic "
    "was closed, list that week under closed_weeks in cdss.yaml."
)


def stopped_feeds(context: Context) -> Iterator[Doubt]:
    """Reads `enrolled`, the plans that start in each week."""
    stopped = context.db.execute(_stopped(context)).fetchall()
    for week, site, patients, as_of, days, later, earlier in stopped:
        first_day = as_of - timedelta(days=days)
        when = f"from {first_day} to {as_of - timedelta(days=1)}"
        if context.settings.week_anchor == "enrolment":
            when = f"in the last {days} days that their plans read"
        seen = (
            f"{counted(later, 'patient-day')} with a session {when} among {counted(patients, 'patient')}, against "
            f"{earlier:,} on the same weekdays of the last week that has any"
        )
        doubt = Doubt(kind="feed", input_table="sessions", subject=str(week), week=week, seen=seen, advice=_ADVICE)
        groups = [other for its_week, other, *_ in stopped if its_week == week]
        if site is None:
            where = f" (sites: {listed(sites)})" if (sites := [name for name in groups if name]) else ""
            yield replace(doubt, seen=f"the cohort's sessions have stopped{where}: {seen}")
        elif None not in groups:
            # A first plan reads no sessions.
            reading = "SELECT patient_id FROM enrolled WHERE week = ? AND site = ? AND plan_start > start_date"
            for patient in column(context.db, f"{reading} ORDER BY patient_key", week, site):
                yield replace(doubt, patient_id=patient, seen=f"the sessions of site {site} have stopped: {seen}")


def _stopped(context: Context) -> str:
    """A row for each week and site (NULL is the cohort) whose feed has stopped.

    A plan whose day has not come is judged on the seven days before today.
    """
    today = f"DATE '{context.today}'"
    closed = f"[{dates(map(monday_of, context.settings.closed_weeks))}]::DATE[]"
    recent = min(context.weeks.first, context.today) - timedelta(days=21)
    return f"""
        WITH judged AS (
            SELECT week, patient_key, start_date, least(plan_start, {today}) AS as_of,
                   CASE WHEN count(*) OVER (PARTITION BY week, site) >= {SMALLEST_SITE} THEN site END AS site
            FROM enrolled WHERE week <= {today} OR {context.provisional}
        ), expected AS (
            FROM judged
            WHERE start_date <= as_of - 7
              AND NOT list_has_any({closed}, [date_trunc('week', as_of - 7)::DATE, date_trunc('week', as_of - 1)::DATE])
              AND NOT EXISTS (
                  FROM orders WHERE orders.patient_key = judged.patient_key AND {PAUSES}
                      AND {in_force("as_of - 7", "as_of - 1")})
        ), members AS MATERIALIZED (
            SELECT week, NULL AS site, patient_key, as_of FROM expected
            UNION ALL SELECT week, site, patient_key, as_of FROM expected WHERE site IS NOT NULL
        ), performed AS NOT MATERIALIZED (
            SELECT patient_key, session_date::DATE AS day FROM sessions
            WHERE performed AND session_date < {today} + 1
        ), played_lately AS MATERIALIZED (
            SELECT DISTINCT patient_key, day FROM performed WHERE day >= DATE '{recent}'
        ), lapsed AS (
            -- Only for these patients can the last week that has any session lie further back.
            SELECT patient_key FROM expected
            EXCEPT SELECT patient_key FROM played_lately WHERE day - DATE '{recent}' BETWEEN 7 AND 13
        ), played AS MATERIALIZED (
            FROM played_lately
            UNION ALL SELECT DISTINCT * FROM performed SEMI JOIN lapsed USING (patient_key) WHERE day < DATE '{recent}'
        ), last_played AS (
            SELECT patient_key, max(day) AS last_day FROM played GROUP BY ALL
        ), silent AS (
            SELECT week, site, count(*) AS patients, min(as_of) AS first_as_of
            FROM members LEFT JOIN last_played USING (patient_key)
            GROUP BY week, site HAVING 2 * count(*) FILTER (last_day >= as_of) < patients
        ), days AS MATERIALIZED (
            SELECT members.week, members.site, patients, first_as_of,
                   (as_of - day - 1) // 7 AS weeks_back, (as_of - day - 1) % 7 + 1 AS days_back
            FROM members JOIN silent ON members.week = silent.week AND members.site IS NOT DISTINCT FROM silent.site
            JOIN played USING (patient_key) WHERE day < as_of
        ), compared AS (
            FROM days
            QUALIFY weeks_back IN (0, min(weeks_back) FILTER (weeks_back > 0) OVER (PARTITION BY week, site))
        ), counts AS (
            SELECT week, site, patients, first_as_of, k,
                   count(*) FILTER (weeks_back = 0) AS later, count(*) FILTER (weeks_back > 0) AS earlier
            FROM compared JOIN range(2, 8) last_days(k) ON days_back <= k GROUP BY ALL
        )
        FROM counts WHERE earlier >= {LEAST_EARLIER_DAYS} AND 4 * later < earlier
        QUALIFY row_number() OVER (PARTITION BY week, site ORDER BY later / earlier, k DESC) = 1
        ORDER BY week, site NULLS FIRST"""
