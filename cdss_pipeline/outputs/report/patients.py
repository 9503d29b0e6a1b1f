"""Each patient's page and handout."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

from cdss_pipeline.outputs.explanation.gather import explain
from cdss_pipeline.outputs.explanation.model import Explanation, Protocol
from cdss_pipeline.outputs.explanation.shown import Shown, settings_of
from cdss_pipeline.outputs.report.charts import HISTORY_DAYS, histories, score_chart
from cdss_pipeline.outputs.report.folder import page_name
from cdss_pipeline.outputs.report.handout import handout, latest_of
from cdss_pipeline.outputs.report.templates import render
from cdss_pipeline.warehouse.results import Record

# Protocols that share a sentence are named together.
Lines = list[tuple[str | None, list[Protocol]]]


def patient_pages(shown: Shown, patients: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each file's name and text."""
    rows, history, latest = shown.rows(patients), histories(shown, patients), latest_of(shown, patients)
    subscales = _subscales(shown, patients)
    for e in explain(shown, patients):
        patient, row = e.patient_id, rows[e.patient_id]
        sheet = handout(e, latest[patient], shown.names(shown.latest_input, settings_of(row)))
        shared = {
            "e": e,
            "week": e.week,
            "previewed_on": shown.preview and shown.preview.day,
            "handout": sheet if sheet.days else None,
            "why_no_handout": [] if sheet.days else sheet.notes,
            "patient_page": page_name(patient),
            "handout_page": page_name(patient, "handout"),
        }
        if sheet.days:
            yield page_name(patient, "handout"), render("handout.html", **shared)
        details = _details(e, row, history[patient], subscales[patient]) if e.plan_id else {}
        yield page_name(patient), render("patient.html", row=row, **shared, **details)


def _details(e: Explanation, row: Record, history: list[Record], subscales: list[Record]) -> dict[str, object]:
    by_id = {protocol.protocol_id: protocol for protocol in e.protocols}
    charted = [(by_id[each["protocol_id"]], each) for each in history if each["protocol_id"] in by_id]
    first_x = min((each["first_x"] for _, each in charted), default=0)
    return {
        "changes": _changes(e, by_id),
        "weights": settings_of(row).weights,
        "chart": score_chart(e),
        "charted": sorted(charted, key=lambda pair: (pair[0].change != "went", not pair[0].change)),
        "first_x": first_x,
        "history_days": HISTORY_DAYS,
        "chart_start": e.plan_start - timedelta(days=HISTORY_DAYS - first_x),
        "subscales": subscales,
        "labels": {protocol.protocol_id: protocol.label for protocol in e.protocols},
    }


def _changes(e: Explanation, by_id: dict[int, Protocol]) -> list[Lines]:
    """Each swap as a pair of lines, then the other changes, and what stays for want of a substitute."""
    swaps = [(p, by_id[p.substitute]) for _, p in sorted(by_id.items()) if p.substitute is not None]
    others = [p for p in e.changes("went") if p.substitute is None]
    others += [p for p in e.changes("came") if p.replaces is None]
    others += [p for p in e.changes("stayed") if p.reason]
    alike: dict[str | None, list[Protocol]] = {}
    for protocol in others:
        alike.setdefault(protocol.sentence, []).append(protocol)
    return [[(p.sentence, [p]) for p in swap] for swap in swaps] + [[line] for line in alike.items()]


def _subscales(shown: Shown, patients: Sequence[str]) -> dict[str, list[Record]]:
    return shown.by_patient(
        f"""SELECT patient_id, subscale, deficit, avg(contribution) AS share,
               arg_max(protocol_id, (contribution, -protocol_id)) FILTER (contribution > 0) AS best
        FROM ({shown.result("ppf_contributions", patients)})
        SEMI JOIN ({shown.result("weekly_recommendations", patients)}) USING (patient_id, protocol_id)
        JOIN ({shown.result("patient_deficits", patients)}) USING (patient_id, subscale)
        GROUP BY ALL ORDER BY round(share, 9) DESC, subscale"""
    )
