"""What the reader of a published week must know of the doubts that stood."""

from collections.abc import Collection
from datetime import date

from cdss_pipeline.warehouse.doubt_tables import OPEN_DOUBTS, stored
from cdss_pipeline.warehouse.results import Results


def notices(
    results: Results, week: date, *, sites: Collection[str] = (), clinicians: Collection[str] = ()
) -> list[str]:
    """Sentences for the top of the cohort page. Given sites or clinicians, they name only those patients.

    Ids come last, as a plain list, so that erasure can cut one out of a written page.
    """
    patients: dict[tuple[str, str], list[str]] = {}
    for row in stored(results, OPEN_DOUBTS, f"coalesce(week = DATE '{week}', true) ORDER BY patient_id, subject"):
        if _among(row["site"], sites) and _among(row["clinician"], clinicians):
            patients.setdefault((row["seen"], row["advice"]), []).append(row["patient_id"])
    return [
        f"The input is doubted: {seen}. {advice} No plan is made for: {', '.join(dict.fromkeys(ids))}"
        for (seen, advice), ids in patients.items()
    ]


def _among(name: str | None, wanted: Collection[str]) -> bool:
    return not wanted or (name or "").casefold() in map(str.casefold, wanted)
