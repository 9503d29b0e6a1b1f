"""What was due and what was played, in sessions and in time.

`spans` is a query for stretches of at most seven days: `span` (a number of its own), `patient_id`, `first_day`,
`last_day` and `usual_seconds` (for a prescription with no length). The other arguments are queries for input tables.
"""

from cdss_pipeline.warehouse.days import due_days, in_force


def due_query(spans: str, *, prescriptions: str, orders: str) -> str:
    """A row for each prescribed session: `span`, `prescription_id`, `protocol_id`, `day`, `seconds`, and whether an
    order takes the day `off`. In seven days a prescription is due at most once.
    """
    due = due_days(f"({prescriptions}) JOIN reach USING (patient_id)", "first_day", "last_day")
    return f"""
        WITH days AS NOT MATERIALIZED ({_days(spans)}),
        days_off AS (
            SELECT DISTINCT span, day, true AS off FROM days JOIN ({orders}) USING (patient_id)
            WHERE (pause OR isodow(day) - 1 IN days_off) AND {in_force("day")}
        ), reach AS (
            SELECT patient_id, min(first_day) AS first_day, max(last_day) AS last_day FROM ({spans}) GROUP BY ALL
        ), prescribed AS (
            SELECT span, prescription_id, protocol_id, coalesce(session_seconds, usual_seconds) AS seconds, day
            FROM ({due}) JOIN days USING (patient_id, day)
        )
        SELECT * REPLACE (off IS NOT NULL AS off) FROM prescribed LEFT JOIN days_off USING (span, day)"""


def played_query(spans: str, *, sessions: str, prescriptions: str, orders: str) -> str:
    """A row for each session that was `due`, or else `played` although it was not.

    All of a prescription's sessions in the span count towards its one due session, so an abort and a retry, or a
    session made up a day late, is one session played. `share` is the part of its `seconds` known to have been played,
    0 to 1, and `unknown` says that a blank adherence may hide more. `seconds` is NULL if it was not due.
    """
    return f"""
        WITH due AS (FROM ({due_query(spans, prescriptions=prescriptions, orders=orders)}) WHERE NOT off),
        performed AS (
            SELECT span, prescription_id, protocol_id, max(day) AS played_on,
                   sum(adherence) AS total, count(adherence) < count(*) AS blank
            FROM (SELECT *, session_date::DATE AS day FROM ({sessions}) WHERE performed)
            JOIN ({_days(spans)}) USING (patient_id, day)
            GROUP BY span, prescription_id, protocol_id, CASE WHEN prescription_id IS NULL THEN session_id END
        )
        SELECT span, protocol_id, coalesce(due.day, played_on) AS day, played_on, seconds,
               due.day IS NOT NULL AS due, played_on IS NOT NULL AS played,
               least(coalesce(total, 0), 1) AS share, coalesce(blank AND share < 1, false) AS unknown
        FROM due FULL JOIN performed USING (span, prescription_id, protocol_id)"""


def _days(spans: str) -> str:
    """Joined by day, a row meets only its own span. Joined by range, it would meet every one of its patient's."""
    return f"""SELECT span, patient_id, usual_seconds,
        first_day + unnest(range(last_day - first_day + 1))::INTEGER AS day FROM ({spans})"""
