"""What the reader of a published week must know of the doubts that stood."""

from collections.abc import Collection
from datetime import date

from cdss_pipeline.doubts.doubt import Doubt, told
from cdss_pipeline.warehouse.doubt_tables import OPEN_DOUBTS, stored
from cdss_pipeline.warehouse.results import Results


def notices(
    results: Results, week: date, *, sites: Collection[str] = (), clinicians: Collection[str] = ()
) -> list[str]:
    """Sentences for the top of the cohort page. Given sites or clinicians, they name only those patients."""
    standing = (Doubt(**row) for row in stored(results, OPEN_DOUBTS, "true ORDER BY patient_id, subject"))
    doubts = [
        doubt
        for doubt in standing
        if doubt.concerns(week)
        and (doubt.patient_id is None or (_among(doubt.site, sites) and _among(doubt.clinician, clinicians)))
    ]
    return [" ".join(paragraph.split()) for paragraph in told(doubts, most=None)]


def _among(name: str | None, wanted: Collection[str]) -> bool:
    return not wanted or (name or "").casefold() in map(str.casefold, wanted)
