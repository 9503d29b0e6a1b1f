"""The clinician's report: static pages that work offline."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from cdss_pipeline.errors import CdssError
from cdss_pipeline.files import output_folder
from cdss_pipeline.home import Home
from cdss_pipeline.outputs.explanation.revisions import require
from cdss_pipeline.outputs.explanation.shown import Preview, Shown
from cdss_pipeline.outputs.report.cohort import cohort_page
from cdss_pipeline.outputs.report.failures import mark_pages, with_failures
from cdss_pipeline.outputs.report.folder import INDEX, KINDS, Folder, page_name
from cdss_pipeline.outputs.report.patients import patient_pages
from cdss_pipeline.outputs.report.templates import PAGES
from cdss_pipeline.warehouse.results import Results, open_results
from cdss_pipeline.warehouse.sql import column, scalar
from cdss_pipeline.weeks import Weeks

ALL_PAGES_UP_TO = 300  # Patients. A larger cohort gets the pages that are asked for.
_PAGES_AT_ONCE = 500
_STAMP = ".revised_at"  # When the newest revision that a folder of the home knows of was made.


@dataclass(frozen=True, kw_only=True)
class Request:
    patients: Sequence[str] = ()
    """Who must have a page, however large the cohort."""
    everyone: bool = False
    sites: Sequence[str] = ()
    clinicians: Sequence[str] = ()
    revision: int | None = None
    as_issued: bool = False
    preview: Preview | None = None


def write_weekly_report(home: Home, weeks: Weeks) -> dict[date, Path]:
    """The pages of the run's latest week, which comes last, and those of its other weeks that a revision outdates."""
    written = {}
    mark_pages(home, weeks)
    with open_results(home) as published:
        latest = published.latest_of(list(weeks))
        for week in sorted(weeks, key=lambda week: week == latest):
            out = home.reports / str(week)
            if week != latest and not (out / INDEX).exists():
                continue
            of_the_week = f"FROM plan_revisions WHERE week = DATE '{week}'"
            newest = scalar(published.db, f"SELECT coalesce(max(made_at)::VARCHAR, '') {of_the_week}")
            known = (out / _STAMP).read_text() if (out / _STAMP).exists() else ""
            revised = column(published.db, f"SELECT patient_id {of_the_week} AND made_at::VARCHAR > ?", known)
            if week == latest or revised:
                output_folder(home.reports)
                write_report(published, week, out, Request(), only=None if week == latest else set(revised))
                Folder(out).write(_STAMP, newest)
                written[week] = out / INDEX
    return written


def write_report(
    published: Results, week: date, out: Path, request: Request, *, only: Collection[str] | None = None
) -> int:
    """Returns how many patients have a page. Pages already in the folder are written again, but with `only`, just
    those patients' are. Pages of patients who are not in this report are removed.
    """
    shown = Shown(
        published,
        week,
        revision=request.revision,
        as_issued=request.as_issued,
        sites=request.sites,
        clinicians=request.clinicians,
        preview=request.preview,
    )
    require(shown, request.patients)
    cohort = column(published.db, "SELECT patient_id FROM shown ORDER BY number")
    if request.revision is not None and not cohort:
        raise CdssError(f"No patient has a plan in revision {request.revision} of week {week}. Leave out --revision.")

    in_the_home = out.resolve() == (published.home.reports / str(week)).resolve()
    folder = Folder(output_folder(out), keeping=in_the_home and shown.finished)
    present, asked_for = folder.pages(), set(request.patients)
    if not request.everyone and len(cohort) > ALL_PAGES_UP_TO:
        cohort = [patient for patient in cohort if patient in asked_for or (present and page_name(patient) in present)]
    patients = [patient for patient in cohort if only is None or patient in only or page_name(patient) not in present]
    current = {page_name(patient, kind) for patient in set(cohort) - set(patients) for kind in KINDS}
    failed = shown.failed_weeks()

    for asset in (*PAGES.glob("*.css"), *PAGES.glob("*.js")):
        folder.write(asset.name, asset.read_text(encoding="utf-8"))
    for first in range(0, len(patients), _PAGES_AT_ONCE):
        for name, text in patient_pages(shown, patients[first : first + _PAGES_AT_ONCE]):
            folder.write(name, with_failures(text, failed))
            current.add(name)
    folder.write(INDEX, with_failures(cohort_page(shown, set(cohort)), failed))
    folder.remove(present - current)
    return len(cohort)


def refuse_the_homes_own(home: Home, out: Path) -> None:
    if out.resolve().is_relative_to(home.reports.resolve()):
        raise CdssError(f"{home.reports} holds each week's whole report, as runs wrote it. Give --out another folder.")
