"""The cohort's rows for a week, with what needs a clinician's attention first."""

from dataclasses import dataclass
from datetime import date

from cdss_pipeline.planning.outcomes import FLAGS
from cdss_pipeline.warehouse.results import Record, Results

IDLE_DAYS = 3
ADHERENCE_FALL = 0.15
OLD_ASSESSMENT_DAYS = 56


@dataclass(frozen=True)
class Concern:
    title: str
    detail: str
    urgency: int


def cohort_rows(published: Results, week: date) -> list[Record]:
    """Needs the history attached. A week's completion is the mean adherence of its sessions, 0 if not performed."""
    rows = published.records(
        f"""WITH plans AS (
            SELECT patient_id, plan_start, start_date, branch, reason, flags, prior_sessions, planned_sessions,
                   assessed_on
            FROM patient_weeks WHERE week = DATE '{week}'
        ), keyed AS (
            SELECT patient_key, patient_id, plan_start FROM plans JOIN history.history_patients USING (patient_id)
        ), recent AS (
            SELECT patient_id, max(day) FILTER (performed) AS last_session,
                   avg(done) FILTER (day >= plan_start - 7) AS completion,
                   avg(done) FILTER (day < plan_start - 7) AS earlier_completion
            FROM (SELECT *, CASE WHEN performed THEN adherence ELSE 0 END AS done FROM history.session_history
                  WHERE day >= DATE '{week}' - 14) JOIN keyed USING (patient_key)
            WHERE day >= plan_start - 14 AND day < plan_start GROUP BY patient_id
        ), earlier AS (
            SELECT patient_id, max(day) AS last_session
            FROM history.session_history JOIN (
                FROM keyed ANTI JOIN (FROM recent WHERE last_session IS NOT NULL) USING (patient_id)
            ) USING (patient_key) WHERE performed AND day < plan_start GROUP BY patient_id
        ), played AS (
            SELECT patient_id, sum(usage_week) AS played FROM scores WHERE week = DATE '{week}' GROUP BY patient_id
        ), swaps AS (
            SELECT patient_id, count(replaces) AS swaps FROM weekly_recommendations WHERE week = DATE '{week}'
            GROUP BY patient_id
        )
        SELECT patient_id, branch, reason, flags, prior_sessions, planned_sessions, played, coalesce(swaps, 0) AS swaps,
               completion, earlier_completion, plan_start - assessed_on AS assessment_age,
               plan_start - coalesce(recent.last_session + 1, earlier.last_session + 1, start_date) AS idle_days
        FROM plans LEFT JOIN recent USING (patient_id) LEFT JOIN earlier USING (patient_id)
        LEFT JOIN played USING (patient_id) LEFT JOIN swaps USING (patient_id)
        ORDER BY length(patient_id), patient_id"""
    )
    for row in rows:
        row["concerns"] = _concerns(row)
        row["urgency"] = sum(concern.urgency for concern in row["concerns"])
    return sorted(rows, key=lambda row: -row["urgency"])


def _concerns(row: Record) -> list[Concern]:
    found = []
    if row["branch"] == "held":
        found.append(Concern("Held", row["reason"], 1000))
    found += [Concern("Flagged", FLAGS[flag], 100) for flag in row["flags"]]
    if row["branch"] == "repeat" or (row["prior_sessions"] and not row["played"]):
        found.append(Concern("Skipped week", "none of the prior plan was performed", 50))
    if row["idle_days"] >= IDLE_DAYS and (row["branch"] != "held" or row["completion"] is not None):
        found.append(Concern("Inactive", f"{row['idle_days']} days without a session", 20))
    before, now = row["earlier_completion"], row["completion"]
    if before is not None and now is not None and before - now >= ADHERENCE_FALL:
        found.append(Concern("Falling adherence", f"from {before:.0%} to {now:.0%} in a week", 10))
    if (row["assessment_age"] or 0) > OLD_ASSESSMENT_DAYS:
        found.append(Concern("Old assessment", f"{row['assessment_age']} days ago", 1))
    return found
