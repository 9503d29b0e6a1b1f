"""Prescriptions that break an exclusion or an order, on a plan's days that were still to come when they were read."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date

from cdss_pipeline.messages import counted
from cdss_pipeline.outputs.explanation.shown import Shown
from cdss_pipeline.outputs.explanation.words import length
from cdss_pipeline.outputs.played import due_query
from cdss_pipeline.warehouse.days import in_force, ordered
from cdss_pipeline.warehouse.input_tables import EXCLUSIONS, ORDERS, PRESCRIPTIONS
from cdss_pipeline.warehouse.results import Record
from cdss_pipeline.warehouse.sql import column, literal


@dataclass
class Breaches:
    excluded: list[str] = field(default_factory=list)
    """The games' labels."""
    on_days_off: bool = False
    over_the_dose: list[str] = field(default_factory=list)
    """In words, each ordered number that is exceeded."""
    as_of: date | None = None
    """The day on which the input was first published."""


def breaches(shown: Shown, patients: Sequence[str] | None = None, *, latest: bool = False) -> dict[str, Breaches]:
    """In each revision's own input, or in the week's `latest`, since they can be written and mended after a plan."""
    results, settings = shown.results, shown.results.settings(shown.week)
    orders, exclusions = (shown.kept(table, patients, latest=latest) for table in (ORDERS, EXCLUSIONS))
    results.db.execute(
        f"""CREATE OR REPLACE TEMP TABLE restricted AS
        SELECT number AS span, patient_id, inputs.input_id, NULL::INTEGER AS usual_seconds,
               timezone({literal(settings.timezone)}, timezone('UTC', kept_at))::DATE AS as_of,
               greatest(plan_start, as_of) AS first_day, plan_end AS last_day
        FROM shown JOIN inputs ON inputs.input_id = {(shown.latest_input or "NULL") if latest else "shown.input_id"}
        WHERE first_day <= last_day
          AND patient_id IN (SELECT patient_id FROM ({orders}) UNION SELECT patient_id FROM ({exclusions}))"""
    )
    found: dict[str, Breaches] = defaultdict(Breaches)
    for input_id in column(results.db, "SELECT DISTINCT input_id FROM restricted"):
        names = shown.names(input_id, settings)
        prescriptions = shown.kept(PRESCRIPTIONS, patients, since=shown.first_week, latest=latest)
        due = due_query(f"FROM restricted WHERE input_id = {input_id}", prescriptions=prescriptions, orders=orders)
        for row in results.records(_exceeded(due, orders, exclusions, allowed=sorted(names.allowed))):
            games = [f"{protocol} {names[protocol]}" for protocol in row["excluded"] or ()]
            found[row["patient_id"]] = Breaches(games, row["on_days_off"], _in_words(row), row["as_of"])
    return found


def _exceeded(due: str, orders: str, exclusions: str, *, allowed: list[int]) -> str:
    """A number is NULL unless it is exceeded. A diagnostic, or another game that is not allowed, is not counted, and
    nor is a blank length.
    """
    return f"""
        WITH due AS MATERIALIZED (
            SELECT patient_id, protocol_id, day, seconds, off, as_of FROM ({due}) JOIN restricted USING (span)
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
        FROM (SELECT patient_id, as_of, bool_or(off) AS on_days_off FROM due GROUP BY ALL)
        LEFT JOIN barred USING (patient_id) LEFT JOIN doses USING (patient_id)"""


def _in_words(row: Record) -> list[str]:
    said = [f"more than {counted(row['per_day'], 'game')} a day"] if row["per_day"] else []
    said += [f"more than {counted(row['per_week'], 'game')} in the week"] if row["per_week"] else []
    return said + ([f"sessions longer than {length(row['seconds'])}"] if row["seconds"] else [])
