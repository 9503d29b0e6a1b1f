"""The patient's own sheet: what is really prescribed for a plan's days, or else a draft from the proposal."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from textwrap import wrap

from cdss_pipeline.outputs.explanation.breaches import breaches
from cdss_pipeline.outputs.explanation.facts import exclusions_query
from cdss_pipeline.outputs.explanation.model import Explanation
from cdss_pipeline.outputs.explanation.shown import Names, Shown
from cdss_pipeline.outputs.explanation.words import joined, length
from cdss_pipeline.outputs.played import due_query
from cdss_pipeline.warehouse.days import in_force, ordered
from cdss_pipeline.warehouse.input_tables import ORDERS, PRESCRIPTIONS
from cdss_pipeline.warehouse.results import Record
from cdss_pipeline.warehouse.sql import among

# As screen.css lays the sheet out, in a wide typeface. The room for the days is in points, on A4 and Letter alike.
_COLUMNS = {18: 1, 16: 2, 14: 2, 12: 2, 10: 3, 8: 3, 6: 4}
_WIDTH, _HEIGHT = 527, 560
_LEADING, _PADDING_LINES, _DAY_EMS, _BOX_EMS, _LETTER_EMS = 1.25, 0.55, 7.4, 1.6, 0.6


@dataclass(frozen=True)
class Handout:
    days: dict[date, list[tuple[str, int]]]
    """Each day's games, as names and seconds."""
    draft: bool
    notes: list[str]
    """For the clinician, and not printed."""

    def one_length(self, day: date) -> int | None:
        """The length of the day's games, if it has several and all are equally long."""
        lengths = {seconds for _, seconds in self.days[day]}
        return lengths.pop() if len(lengths) == 1 < len(self.days[day]) else None

    @property
    def type_size(self) -> int:
        """The largest with which the days fit one sheet."""
        return next((size for size in _COLUMNS if self._lines(size) * size * _LEADING <= _HEIGHT), min(_COLUMNS))

    def _lines(self, size: int) -> float:
        columns = _COLUMNS[size]
        letters = int(((_WIDTH / size - _DAY_EMS) / columns - _BOX_EMS) / _LETTER_EMS)
        total = 0.0
        for day, games in self.days.items():
            each = self.one_length(day)
            lines = [_lines_of(name if each else f"{name} {length(seconds)}", letters) for name, seconds in games]
            listed = sum(max(lines[first : first + columns]) for first in range(0, len(lines), columns))
            total += max(listed, 3 if each else 2) + _PADDING_LINES
        return total


@lru_cache(maxsize=1024)
def _lines_of(text: str, letters: int) -> int:
    return len(wrap(text, letters))


@dataclass(frozen=True)
class Latest:
    """A plan is prescribed after it is made, so this is from the week's latest input and not the revision's own."""

    due: list[Record]
    exclusions: list[Record]
    distrusted: bool
    """Whether a doubt or a rejected row holds the patient, so that an exclusion or an order may be missing."""
    over_the_dose: bool


def latest_of(shown: Shown, patients: Sequence[str]) -> dict[str, Latest]:
    orders = shown.kept(ORDERS, patients, latest=True)
    sessions = due_query(
        f"SELECT * REPLACE (NULL::INTEGER AS usual_seconds) FROM ({shown.plan_spans(patients)})",
        prescriptions=shown.kept(PRESCRIPTIONS, patients, since=shown.first_week, latest=True),
        orders=orders,
    )
    due = shown.by_patient(
        f"""SELECT shown.patient_id, day, protocol_id,
               coalesce(seconds, {ordered("orders.session_seconds")}, usual_seconds) AS seconds, off
        FROM ({sessions}) due JOIN shown ON number = span
        LEFT JOIN ({orders}) orders ON orders.patient_id = shown.patient_id AND {in_force("day")}
        GROUP BY shown.patient_id, day, protocol_id, prescription_id, due.seconds, usual_seconds, off ORDER BY ALL"""
    )
    exclusions = shown.by_patient(exclusions_query(shown, patients, latest=True))
    held = shown.by_patient(
        f"""SELECT patient_id FROM patient_weeks SEMI JOIN shown USING (week, patient_id)
        WHERE {among(patients)} AND (reason ^@ 'a row was rejected' OR reason ^@ 'the input is doubted')"""
    )
    broken = breaches(shown, patients, latest=True)
    return {
        patient: Latest(due[patient], exclusions[patient], patient in held, bool(broken[patient].over_the_dose))
        for patient in patients
    }


def handout(e: Explanation, latest: Latest, catalogue: Names) -> Handout:
    """It has no days if there is no game to list, or none that is known to be safe."""
    if latest.distrusted:
        return Handout(
            {}, draft=False, notes=["There is no handout while a doubt or a rejected row holds the patient."]
        )
    if latest.over_the_dose:
        return Handout({}, draft=False, notes=["There is no handout while more is prescribed than an order allows."])
    dates = [day for day in e.dates if e.plan_start <= day <= e.plan_end]
    proposed = [
        (day, p.protocol_id, p.session_seconds or 0) for day in dates for p in e.plan if day.weekday() in p.days
    ]
    given = [(row["day"], row["protocol_id"], row["seconds"]) for row in latest.due if not row["off"]]
    excluded = {row["protocol_id"] for row in latest.exclusions}
    # A diagnostic that runs on does not mean that the week's therapy has been prescribed.
    draft = not any(protocol in catalogue.allowed and protocol not in excluded for _, protocol, _ in given)
    notes = []
    for kind, listed in (("still prescribed", given), ("in this proposal", proposed if draft else [])):
        if barred := sorted(excluded.intersection(protocol for _, protocol, _ in listed)):
            games = joined(f"{protocol} {catalogue[protocol]}" for protocol in barred)
            notes.append(f"Excluded for this patient, and {kind}: {games}. No handout lists an excluded game.")
    if not (sessions := [each for each in (proposed if draft else given) if each[1] not in excluded]):
        return Handout({}, draft, notes)
    if not draft:
        if e.plan and given != proposed:
            notes.append("This is what is prescribed, which differs from the proposal.")
        if any(row["off"] for row in latest.due):
            notes.append("Prescriptions on days that an order takes off are left out.")
    own = {protocol.protocol_id: protocol.name for protocol in e.protocols}
    days: dict[date, list[tuple[str, int]]] = {day: [] for day in dates}
    for day, protocol, seconds in sessions:
        days[day].append((own.get(protocol) or catalogue[protocol], seconds))
    return Handout(days, draft, notes)
