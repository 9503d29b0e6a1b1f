"""Prescriptions that break an exclusion or an order on a plan's days that are still to come.

They can be written, and mended, after the plan is made. So they are from the week's latest input.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from cdss_pipeline.messages import counted
from cdss_pipeline.outputs.explanation.shown import Shown
from cdss_pipeline.outputs.explanation.words import length
from cdss_pipeline.outputs.played import due_query
from cdss_pipeline.warehouse.days import in_force, ordered
from cdss_pipeline.warehouse.input_tables import EXCLUSIONS, ORDERS, PRESCRIPTIONS
from cdss_pipeline.warehouse.results import Record
from cdss_pipeline.warehouse.sql import among, scalar


@dataclass
class Breaches:
    excluded: list[str] = field(default_factory=list)
    """The games' labels."""
    on_days_off: bool = False
    over_the_dose: list[str] = field(default_factory=list)
    """In words, each ordered number that is exceeded."""


def breaches(shown: Shown, patients: Sequence[str] | None = None, *, any_revision: bool = False) -> dict[str, Breaches]:
    """By default only for a latest revision, since nothing that came later may change the page of an earlier one."""
    found: dict[str, Breaches] = defaultdict(Breaches)
    orders, exclusions = (shown.kept(table, patients, latest=True) for table in (ORDERS, EXCLUSIONS))
    spans = f"""SELECT number AS span, patient_id, greatest(plan_start, DATE '{shown.today}') AS first_day,
            plan_end AS last_day, NULL::INTEGER AS usual_seconds
        FROM shown WHERE {among(patients)} AND first_day <= last_day AND ({any_revision} OR revision = latest_revision)
            AND patient_id IN (SELECT patient_id FROM ({orders}) UNION SELECT patient_id FROM ({exclusions}))"""
    if not scalar(shown.results.db, f"SELECT EXISTS ({spans})"):
        return found
    names = shown.names(shown.latest_input, shown.results.settings(shown.week))
    prescriptions = shown.kept(PRESCRIPTIONS, patients, since=shown.today, latest=True)
    due = due_query(spans, prescriptions=prescriptions, orders=orders)
    for row in shown.results.records(_exceeded(due, orders, exclusions, allowed=sorted(names.allowed))):
        games = [f"{protocol} {names[protocol]}" for protocol in row["excluded"] or ()]
        found[row["patient_id"]] = Breaches(games, row["on_days_off"], _in_words(row))
    return found


def _exceeded(due: str, orders: str, exclusions: str, *, allowed: list[int]) -> str:
    """A number is NULL unless it is exceeded. A diagnostic, or another game that is not allowed, is not counted, and
    nor is a blank length.
    """
    return f"""
        WITH due AS MATERIALIZED (
            SELECT patient_id, protocol_id, day, seconds, off FROM ({due}) JOIN shown ON number = span
        ), barred AS (
            SELECT patient_id, list(DISTINCT protocol_id ORDER BY protocol_id) AS excluded
            FROM due JOIN ({exclusions}) USING (patient_id, protocol_id) WHERE {in_force("day")} GROUP BY ALL
        ), therapy AS (
            SELECT patient_id, day, count(*) AS sessions, list(protocol_id) AS games, max(seconds) AS longest
            FROM due WHERE NOT off AND protocol_id IN {allowed} GROUP BY ALL
        ), ordered_days AS (
            SELECT therapy.*, {ordered("protocols_per_day")} AS per_day, {ordered("protocols_per_week")} AS per_week,
                   {ordered("session_seconds")} AS seconds
            FROM therapy JOIN ({orders}) USING (patient_id) WHERE {in_force("day")} GROUP BY ALL
        ), doses AS (
            SELECT patient_id, min(per_day) FILTER (sessions > per_day) AS per_day,
                   min(seconds) FILTER (longest > seconds) AS seconds,
                   min(per_week) FILTER (games_under_it > per_week) AS per_week
            FROM (SELECT *, list_unique(flatten(list(games) OVER (PARTITION BY patient_id ORDER BY per_week)))
                      AS games_under_it FROM ordered_days)
            GROUP BY patient_id
        )
        FROM (SELECT patient_id, bool_or(off) AS on_days_off FROM due GROUP BY ALL)
        LEFT JOIN barred USING (patient_id) LEFT JOIN doses USING (patient_id)"""


def _in_words(row: Record) -> list[str]:
    said = [f"more than {counted(row['per_day'], 'game')} a day"] if row["per_day"] else []
    said += [f"more than {counted(row['per_week'], 'game')} in the week"] if row["per_week"] else []
    return said + ([f"sessions longer than {length(row['seconds'])}"] if row["seconds"] else [])
