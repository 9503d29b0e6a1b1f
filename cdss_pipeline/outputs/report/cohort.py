"""The cohort page: a row for each patient, with those who need attention first."""

from collections import Counter
from collections.abc import Collection
from datetime import timedelta

from cdss_pipeline.doubts.notices import notices
from cdss_pipeline.outputs.explanation.shown import Shown
from cdss_pipeline.outputs.report.cohort_rows import chosen_names, cohort_rows
from cdss_pipeline.outputs.report.templates import render
from cdss_pipeline.warehouse.kept import latest_input
from cdss_pipeline.warehouse.sql import scalar

GROUPS = {"attention": "Need attention", "planned": "With a plan", "held": "Held", "paused": "Paused"}


def cohort_page(shown: Shown, with_pages: Collection[str]) -> str:
    rows = cohort_rows(shown, with_pages)
    sites, clinicians = chosen_names(shown, rows)
    choices = {name: sorted({getattr(row, name) for row in rows}) for name in ("site", "clinician")}
    return render(
        "cohort.html",
        week=shown.week,
        previewed_on=shown.preview and shown.preview.day,
        rows=rows,
        groups=GROUPS,
        counts=Counter(group for row in rows for group in row.groups.split()),
        choices={name: values for name, values in choices.items() if any(values)},
        doubts=notices(shown.results, shown.week, sites=sites, clinicians=clinicians) if _doubts_apply(shown) else [],
        notices=_notices(shown, {"Site": sites, "Clinician": clinicians}),
        followed=_followed(shown),
        has_every_page=len(with_pages) == scalar(shown.results.db, "SELECT count(*) FROM shown"),
    )


def _notices(shown: Shown, filters: dict[str, Collection[str]]) -> list[str]:
    said = [f"{name}: only {', '.join(values)}." for name, values in filters.items() if values]
    if shown.revision is not None:
        said.append(f"Revision {shown.revision} of each plan. Patients who have no such revision are left out.")
    elif shown.as_issued:
        said.append("Each plan as it was issued: the last revision made by its end, or else the first.")
    if scalar(shown.results.db, "SELECT bool_or(revision < latest_revision) FROM shown"):
        said.append("Some of these plans have a later revision. Their pages say what changed.")
    if scalar(shown.results.db, "SELECT bool_or(input_id IS NULL) FROM shown"):
        said.append("Release 0.1.0 kept no input, so for its plans the sessions and adherence are unknown.")
    return [" ".join(said)] if said else []


def _doubts_apply(shown: Shown) -> bool:
    """The open doubts are about the latest input, of which a finished week's page must not tell."""
    latest = latest_input(shown.results.db, shown.results.home)
    return not shown.finished or (latest is not None and latest.input_id == shown.latest_input)


def _followed(shown: Shown) -> tuple[int, int, int] | None:
    """How many were followed, of how many, and how many of those were made too late to be.

    Later input changes concordance, so it is left off the pages of an earlier revision.
    """
    if shown.revision is not None or shown.as_issued:
        return None
    ((followed, patients, late),) = shown.results.db.execute(
        f"""SELECT count_if(followed), count(*), count_if(NOT made_in_time)
        FROM concordance SEMI JOIN shown USING (patient_id) WHERE week = DATE '{shown.week - timedelta(days=7)}'"""
    ).fetchall()
    return (followed, patients, late) if patients else None
