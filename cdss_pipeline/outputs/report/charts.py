"""The geometry of a patient's charts. The templates draw them as SVG, which scales to any screen or paper."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from cdss_pipeline.assets.session_history import history_query
from cdss_pipeline.outputs.explanation.model import Explanation, Protocol
from cdss_pipeline.outputs.explanation.shown import Shown
from cdss_pipeline.warehouse.input_tables import PRESCRIPTIONS, SESSIONS
from cdss_pipeline.warehouse.results import Record
from cdss_pipeline.warehouse.sql import among

HISTORY_DAYS = 56


@dataclass(frozen=True)
class ScoreChart:
    """Positions are percentages of its width."""

    threshold: float
    bars: list[tuple[Protocol, list[tuple[float, float]], float]]
    """Each protocol, the start and width of each component, and where its total lies."""


def score_chart(e: Explanation) -> ScoreChart:
    """Positive components are stacked rightwards from 0 and negative ones leftwards, so a bar's end is no total."""
    scored = [protocol for protocol in e.protocols if protocol.components]
    low = min(sum(min(part, 0) for part in protocol.components.values()) for protocol in scored)
    high = max(sum(max(part, 0) for part in protocol.components.values()) for protocol in scored)
    scale = 96 / ((high - low) or 1)

    def at(value: float) -> float:
        return round(2 + (value - low) * scale, 2)

    bars = []
    for protocol in scored:
        left = right = 0.0
        parts = []
        for part in protocol.components.values():
            parts.append((at(left + part if part < 0 else right), round(abs(part) * scale, 2)))
            left, right = left + min(part, 0), right + max(part, 0)
        bars.append((protocol, parts, at(protocol.score or 0)))
    return ScoreChart(at(e.threshold or 0), bars)


def histories(shown: Shown, patients: Sequence[str]) -> dict[str, list[Record]]:
    """Each protocol's sessions of the weeks before the plan, as SVG paths. x is in days; y is 0 at the top and 100
    at the bottom, with difficulty scaled between the protocol's `easiest` and `hardest`.
    """
    since = shown.first_week - timedelta(days=HISTORY_DAYS)
    today = f"DATE '{shown.preview.day}'" if shown.preview else "plan_start"
    spans = f"""SELECT number AS patient_key, greatest(start_date, plan_start - {HISTORY_DAYS}) AS start_date,
        plan_start AS seen_before, least(plan_start, {today}) AS due_before FROM shown WHERE {among(patients)}"""
    sessions, prescriptions = (
        f"""SELECT kept.*, number AS patient_key
        FROM ({shown.kept(table, patients, since=since)}) kept JOIN shown USING (patient_id)"""
        for table in (SESSIONS, PRESCRIPTIONS)
    )
    return shown.by_patient(
        f"""WITH sessions AS MATERIALIZED ({sessions}), prescriptions AS ({prescriptions}),
        history AS (SELECT *, row_number() OVER () AS place FROM ({history_query(spans)})),
        points AS (
            SELECT patient_id, protocol_id, place, performed, adherence, day - plan_start + {HISTORY_DAYS} AS x,
                   min(dm_value) OVER pair AS easiest, max(dm_value) OVER pair AS hardest,
                   CASE WHEN hardest > easiest THEN (100 * (hardest - dm_value) / (hardest - easiest))::INTEGER
                        WHEN dm_value IS NOT NULL THEN 50 END AS y
            FROM history JOIN shown ON number = patient_key WINDOW pair AS (PARTITION BY patient_key, protocol_id)
        )
        SELECT patient_id, protocol_id, min(x) AS first_x, min(easiest) AS easiest, min(hardest) AS hardest,
               string_agg('M' || x || ' 100V' || round(100 - 100 * adherence)::INTEGER, '' ORDER BY place)
                   FILTER (performed) AS played,
               string_agg('M' || x || ' 100V0', '' ORDER BY place) FILTER (performed AND adherence IS NULL) AS unknown,
               string_agg('M' || x || ' 100h0', '' ORDER BY place) FILTER (NOT performed) AS missed,
               string_agg(x || ',' || y, ' ' ORDER BY place) AS difficulty,
               string_agg('M' || x || ' ' || y || 'h0', '' ORDER BY place) AS difficulty_dots
        FROM points GROUP BY patient_id, protocol_id ORDER BY ALL"""
    )
