"""A doubt, and how several are told to a person."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import Literal

from cdss_pipeline.messages import listed
from cdss_pipeline.weeks import consecutive

Kind = Literal["feed", "past", "values", "cohort"]
HOW_TO_ACCEPT = "If the input is true as it is, record that with `cdss accept DATA --reason TEXT`."


@dataclass(frozen=True, kw_only=True)
class Doubt:
    """A row of the `doubts` asset, which declares what each field means."""

    kind: Kind
    input_table: str
    subject: str
    seen: str
    """It names no patient, so that erasing one leaves no trace in another's rows."""
    advice: str
    patient_id: str | None = None
    week: date | None = None
    size: float = 0
    since: date | None = None
    until: date | None = None
    site: str | None = None
    clinician: str | None = None
    believed_input_id: int | None = None
    accepted: bool = False
    only_warns: bool = False

    @property
    def refuses(self) -> bool:
        return not self.only_warns and (self.patient_id is None or self.kind == "cohort")

    def concerns(self, week: date) -> bool:
        return self.week in (None, week) and (self.since or week) <= week <= (self.until or week)


def many(patients: int, cohort: int) -> bool:
    """Too many to be a matter of single patients: three or more, who are over a fifth of the cohort."""
    return patients >= 3 and 5 * patients > cohort


def told(doubts: Iterable[Doubt], *, advice: bool = True, most: int | None = 6) -> list[str]:
    """A paragraph for each cause, whole tables first, with at most `most` different sightings."""
    causes: dict[str, dict[str, list[Doubt]]] = {}
    for doubt in sorted(doubts, key=lambda doubt: (doubt.kind == "cohort", not doubt.refuses)):
        causes.setdefault(doubt.advice, {}).setdefault(doubt.seen, []).append(doubt)
    paragraphs = []
    for cause, sightings in causes.items():
        lines = [_sighting(seen, alike, most) for seen, alike in list(sightings.items())[:most]]
        if len(sightings) > len(lines):
            lines.append(f"And {len(sightings) - len(lines):,} more like these; `cdss validate` lists them all.")
        paragraphs.append("\n".join(lines + [f"  {cause}"] * advice))
    return paragraphs


def _sighting(seen: str, alike: list[Doubt], most: int | None) -> str:
    weeks = consecutive(doubt.week for doubt in alike if doubt.week)
    patients = list(dict.fromkeys(doubt.patient_id for doubt in alike if doubt.patient_id))
    who = f"patient{'s' * (len(patients) > 1)} {listed(patients, most=8 if most else len(patients))}"
    line = ", ".join([*map(str, weeks), *[who] * bool(patients)])
    line = f"{line}: {seen}." if line else f"{seen}."
    starts_with_a_file = line.partition(" ")[0].endswith(".yaml")
    return line if starts_with_a_file else line[0].upper() + line[1:]
