"""The rows that an explanation speaks of: a revision's results, and the input that it was made from."""

from collections.abc import Sequence
from dataclasses import dataclass

from cdss_pipeline.outputs.explanation.shown import Names, Shown, settings_of
from cdss_pipeline.outputs.played import due_query
from cdss_pipeline.warehouse.days import touches_plan
from cdss_pipeline.warehouse.input_tables import EXCLUSIONS, ORDERS, PRESCRIPTIONS, SESSIONS
from cdss_pipeline.warehouse.results import Record
from cdss_pipeline.warehouse.sql import among


@dataclass(frozen=True)
class Facts:
    row: Record
    names: Names
    scores: list[Record]
    decisions: list[Record]
    plan: list[Record]
    doses: list[Record]
    stopped: list[Record]
    orders: list[Record]
    exclusions: list[Record]
    dose_prescriptions: list[Record]
    prescribed_off: list[Record]
    last_session: list[Record]


def exclusions_query(shown: Shown, patients: Sequence[str], *, latest: bool = False) -> str:
    """The exclusions that bar a game from each patient's plan."""
    return f"""SELECT barred.* FROM ({shown.kept(EXCLUSIONS, patients, latest=latest)}) barred
        JOIN shown USING (patient_id) WHERE {touches_plan()}"""


def facts_of(shown: Shown, patients: Sequence[str]) -> dict[str, Facts]:
    rows = shown.rows(patients)
    orders, prescriptions = shown.kept(ORDERS, patients), shown.kept(PRESCRIPTIONS, patients)
    due = due_query(shown.plan_spans(patients), prescriptions=prescriptions, orders=orders)
    queries = {
        "scores": shown.result("scores", patients),
        "decisions": shown.result("swap_decisions", patients) + " ORDER BY protocol_id",
        "plan": shown.result("weekly_recommendations", patients),
        "doses": shown.result("weekly_doses", patients),
        "stopped": shown.result("stopped_protocols", patients),
        "orders": f"""SELECT orders.* FROM ({orders}) orders JOIN shown USING (patient_id) WHERE {touches_plan()}
            ORDER BY from_date NULLS FIRST, place""",
        "exclusions": exclusions_query(shown, patients),
        "dose_prescriptions": f"""
            SELECT patient_id, protocol_id, given.session_seconds, list_sort(list_distinct(list(weekday))) AS days,
                   CASE WHEN max(ends) < DATE '2100-01-01' THEN max(ends)::DATE END AS ends
            FROM ({prescriptions}) given JOIN ({shown.result("weekly_doses", patients)}) USING (patient_id)
            JOIN shown USING (patient_id)
            WHERE plan_id IS NOT NULL AND ends > dose_week
              AND starts < dose_week + 7 - (isodow(dose_week) - isodow(first_of_week) + 7)::INTEGER % 7
            GROUP BY patient_id, protocol_id, given.session_seconds ORDER BY ALL""",
        "prescribed_off": f"SELECT patient_id, day FROM ({due}) JOIN shown ON number = span WHERE off",
        "last_session": f"""SELECT patient_id, max(session_date)::DATE AS day
            FROM ({shown.kept(SESSIONS, patients)}) JOIN shown USING (patient_id)
            WHERE {among(patients)} AND performed AND session_date >= start_date AND session_date < plan_start
            GROUP BY patient_id""",
    }
    found = {name: shown.by_patient(query) for name, query in queries.items()}
    return {
        patient: Facts(
            row, shown.names(row["input_id"], settings_of(row)), **{name: found[name][patient] for name in found}
        )
        for patient, row in rows.items()
    }
