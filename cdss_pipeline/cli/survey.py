"""The doubts now raised, as `validate`, `accept` and `status` look for them."""

from collections.abc import Iterable
from datetime import date

from cdss_pipeline.assets.doubted_patients import doubted_patients
from cdss_pipeline.assets.doubts import standing_doubts
from cdss_pipeline.doubts.doubt import Doubt
from cdss_pipeline.engine.attempts import failed_weeks
from cdss_pipeline.engine.run import Run
from cdss_pipeline.warehouse.doubt_tables import OPEN_DOUBTS, stored_in
from cdss_pipeline.warehouse.results import published_weeks
from cdss_pipeline.warehouse.sql import scalar
from cdss_pipeline.weeks import ONE_WEEK, consecutive, monday_of


def open_weeks(run: Run) -> set[date]:
    """The current week, and the home's weeks that failed or have a patient held by a doubt that still stood."""
    weeks = {monday_of(run.today)}
    if run.home:
        standing = stored_in(run.home, OPEN_DOUBTS)
        weeks |= {*failed_weeks(run.home), *(row["week"] for row in standing if row["week"])}
        if standing:
            held = stored_in(run.home, doubted_patients, f"patient_id IN (SELECT patient_id FROM {OPEN_DOUBTS.name})")
            weeks |= {row["week"] for row in held}
        if _study_is_over(run):
            weeks |= {row["week"] for row in published_weeks(run.home)[-1:]}
    return weeks


def weeks_to_judge(run: Run) -> set[date]:
    """When every enrolment has ended, the current week says nothing, and the last that has sessions to read does."""
    newest = run.read_inputs().newest_session
    last = {monday_of(min(newest + ONE_WEEK, run.today))} if newest and _study_is_over(run) else set()
    return open_weeks(run) | last


def doubts_in(run: Run, weeks: Iterable[date]) -> list[Doubt]:
    found: dict[Doubt, None] = {}
    for stretch in consecutive(weeks):
        run.choose(stretch)
        found |= dict.fromkeys(standing_doubts(run))
    return list(found)


def _study_is_over(run: Run) -> bool:
    current = f"coalesce(end_date >= DATE '{monday_of(run.today)}', true)"
    return not scalar(run.db, f"SELECT count(*) FROM patients WHERE {current}")
