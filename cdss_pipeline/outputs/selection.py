"""Whose patient someone is in each week, for `--site` and `--clinician`."""

import unicodedata
from collections.abc import Iterable, Sequence
from datetime import date

from cdss_pipeline.errors import CdssError
from cdss_pipeline.messages import listed
from cdss_pipeline.warehouse.kept import lasting_rows
from cdss_pipeline.warehouse.kept_tables import KEPT
from cdss_pipeline.warehouse.results import Results
from cdss_pipeline.warehouse.sql import column, dates, literal


def assignments(results: Results, weeks: Iterable[date]) -> str:
    """A query for the `site`, `clinician` and `study_id` of each `week` and `patient_id` that has a result.

    Each is as the input had it when the week was last published, or else as the first later input to give one.
    """
    values = ", ".join(
        f"""coalesce(arg_max_null({name}, first_input) FILTER (NOT later),
                     arg_min({name}, first_input) FILTER (later)) AS {name}"""
        for name in ("site", "clinician", "study_id")
    )
    return f"""
        SELECT week, patient_id, {values} FROM (
            SELECT *, first_input > coalesce(input_id, 0) AS later
            FROM (SELECT DISTINCT week, patient_id FROM plan_revisions WHERE week IN ({dates(weeks)}))
            JOIN (SELECT week, input_id FROM published_weeks) USING (week)
            LEFT JOIN ({lasting_rows(results.db, results.home, KEPT["patients"])}) USING (patient_id)
        ) GROUP BY week, patient_id"""


def narrow_chosen(results: Results, weeks: Iterable[date], sites: Sequence[str], clinicians: Sequence[str]) -> None:
    """Leave in `chosen` only those at any of the sites and with any of the clinicians."""
    if not sites and not clinicians:
        return
    rows, conditions = assignments(results, weeks), []
    for name, given in (("site", sites), ("clinician", clinicians)):
        if given:
            known = column(results.db, f"SELECT DISTINCT {name} FROM ({rows}) WHERE {name} IS NOT NULL ORDER BY ALL")
            conditions.append(f"{name} IN ({', '.join(map(literal, matching(name, given, known)))})")
    query = f"SELECT week, patient_id FROM ({rows}) WHERE {' AND '.join(conditions)}"
    if not column(results.db, f"{query} LIMIT 1"):
        raise CdssError(f"No patient of {listed(clinicians)} is at {listed(sites)}. Leave out --site or --clinician.")
    results.db.execute(f"DELETE FROM chosen WHERE (week, patient_id) NOT IN ({query})")


def matching(what: str, given: Sequence[str], known: Sequence[str]) -> list[str]:
    """The known names that are meant, whatever their case and spacing."""
    if unknown := [name for name in given if _plain(name) not in map(_plain, known)]:
        remedy = f"Give one of: {listed(known, most=50)}" if known else f"None has a {what.upper()} in `patients`"
        raise CdssError(f"No patient has the {what} {listed(map(repr, unknown))}. {remedy}.")
    return [name for name in known if _plain(name) in map(_plain, given)]


def _plain(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
