"""Why a plan is as it is: a patient's published rows, gathered and put into sentences."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np

from cdss_pipeline.arrays import rounded
from cdss_pipeline.errors import CdssError
from cdss_pipeline.messages import listed
from cdss_pipeline.metrics.score import components
from cdss_pipeline.outputs import sentences
from cdss_pipeline.outputs.sentences import METRICS, Protocol
from cdss_pipeline.planning.outcomes import FLAGS
from cdss_pipeline.settings import Settings
from cdss_pipeline.warehouse.results import Record, Results
from cdss_pipeline.warehouse.sql import column, literal
from cdss_pipeline.weeks import consecutive


@dataclass(frozen=True)
class Explanation:
    week: date
    patient_id: str
    plan_id: str | None
    plan_start: date
    plan_end: date
    applying_days: list[int]
    session_seconds: int
    branch: str
    threshold: float | None
    held_reason: str | None
    assessed_on: date | None
    flags: dict[str, str]
    summary: str
    protocols: list[Protocol]
    """Those that are available, best ranked first, and then any that were prescribed but are not."""

    @property
    def plan(self) -> list[Protocol]:
        return sorted((protocol for protocol in self.protocols if protocol.days), key=lambda p: p.protocol_id)

    def changes(self, change: str) -> list[Protocol]:
        return [protocol for protocol in self.protocols if protocol.change == change]


def patient_scope(week: date, patients: Sequence[str]) -> str:
    return f"week = DATE '{week}' AND patient_id IN ({', '.join(map(literal, patients)) or 'NULL'})"


def by_patient(published: Results, query: str) -> dict[str, list[Record]]:
    grouped = defaultdict(list)
    for row in published.records(query):
        grouped[row["patient_id"]].append(row)
    return grouped


def explain(published: Results, week: date, patients: Sequence[str]) -> list[Explanation]:
    scope, settings = patient_scope(week, patients), published.settings(week)
    weeks, scores, decisions, plans = (
        by_patient(published, f"FROM {table} WHERE {scope}")
        for table in ("patient_weeks", "scores", "swap_decisions", "weekly_recommendations")
    )
    if absent := [patient for patient in patients if patient not in weeks]:
        others = consecutive(
            column(published.db, f"SELECT week FROM patient_weeks WHERE patient_id = {literal(absent[0])}")
        )
        remedy = (
            f"They are in {listed(others)}; choose with --week."
            if others
            else "Check the id, its case, RECOMMEND and --home."
        )
        raise CdssError(
            f"Patient {absent[0]} is not due in week {week}, or their plan still waits for its day. {remedy}"
        )
    names = {row["protocol_id"]: row["protocol_name"] for row in published.records("FROM protocols")}
    barred = by_patient(
        published,
        f"""SELECT patient_id, protocol_id, exclusions.reason FROM exclusions JOIN patient_weeks USING (patient_id)
        WHERE {scope} AND coalesce(from_date < plan_start + 7, true) AND coalesce(until_date >= plan_start, true)""",
    )

    explanations = []
    for patient in patients:
        (row,) = weeks[patient]
        protocols = _protocols(scores[patient], decisions[patient], plans[patient], names, settings)
        exclusions = dict.fromkeys(row["excluded"]) | {each["protocol_id"]: each["reason"] for each in barred[patient]}
        sentences.Writer(row, protocols, exclusions, set(names), settings).write()
        days = range((row["plan_end"] - row["plan_start"]).days + 1)
        explanations.append(
            Explanation(
                **{name: row[name] for name in _COPIED},
                applying_days=sorted((row["plan_start"] + timedelta(days=day)).weekday() for day in days),
                held_reason=row["reason"],
                flags={flag: FLAGS[flag] for flag in row["flags"]},
                summary=sentences.summary(row, protocols),
                protocols=protocols,
            )
        )
    return explanations


_COPIED = (
    "week",
    "patient_id",
    "plan_id",
    "plan_start",
    "plan_end",
    "session_seconds",
    "branch",
    "threshold",
    "assessed_on",
)


def _protocols(
    scores: list[Record], decisions: list[Record], plan: list[Record], names: dict[int, str | None], settings: Settings
) -> list[Protocol]:
    protocols: dict[int, Protocol] = {}

    def protocol(row: Record) -> Protocol:
        if (key := row["protocol_id"]) not in protocols:
            protocols[key] = Protocol(key, names.get(key) or f"Protocol {key}")
        return protocols[key]

    if scores:
        metrics = (np.array([[row[metric] for row in scores]], float) for metric in METRICS)
        terms = np.vstack(components(*metrics, settings=settings)).T.tolist()
        order = np.lexsort(
            ([row["protocol_id"] for row in scores], -rounded(np.array([row["score"] for row in scores])))
        )
        for rank, index in enumerate(order, start=1):
            row, each = scores[index], protocol(scores[index])
            each.rank, each.score, each.usage = rank, row["score"], row["usage"]
            each.metrics = {metric: row[metric] for metric in METRICS}
            each.components = dict(zip(METRICS, terms[index], strict=True))
    for row in plan:
        each = protocol(row)
        each.change, each.days, each.replaces = "came", row["days"], row["replaces"]
    for row in decisions:
        each = protocol(row)
        each.change = "stayed" if row["outcome"] == "kept" else "went"
        each.outcome, each.reason, each.prior_days = row["outcome"], row["reason"], row["prior_days"]
        each.substitute, each.similarity = row["substitute"], row["similarity"]
    return list(protocols.values())
