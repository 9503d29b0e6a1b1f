"""Staging a week, from the checks that it is right to the record that it was done."""

from collections.abc import Collection
from contextlib import nullcontext
from datetime import date

from cdss_pipeline.engine.run import Run
from cdss_pipeline.errors import CdssError
from cdss_pipeline.home import Home
from cdss_pipeline.messages import listed
from cdss_pipeline.outputs.current import require_current
from cdss_pipeline.outputs.rgs_rows import rgs_queries
from cdss_pipeline.outputs.staging import reading, trail, writing
from cdss_pipeline.outputs.staging.cases import read_cases
from cdss_pipeline.outputs.staging.decision import Case
from cdss_pipeline.outputs.staging.hazards import read_hazards
from cdss_pipeline.outputs.staging.outcome import Outcome
from cdss_pipeline.outputs.staging.transaction import Transaction
from cdss_pipeline.sources.rgs.connection import rgs_connection
from cdss_pipeline.warehouse.results import Results, open_results
from cdss_pipeline.warehouse.sql import scalar
from cdss_pipeline.weeks import ONE_WEEK, Weeks, monday_of


def weeks_to_stage(run: Run, home: Home) -> list[date]:
    """Those of the run's weeks that have begun and not ended."""
    with open_results(home) as published:
        begun = [week for week in run.weeks if monday_of(run.today) - ONE_WEEK <= week <= run.today]
        return [week for week in begun if not _has_ended(published, week, run.today)]


def stage_week(
    run: Run, home: Home, week: date, *, patients: Collection[str] = (), override: bool = False, dry_run: bool = False
) -> Outcome:
    """Holding the home's lock throughout, it cannot write a plan that a publication has replaced meanwhile."""
    with (
        nullcontext() if dry_run else home.lock,
        rgs_connection() if dry_run else writing.sole_writer() as rgs,
    ):
        with open_results(home) as published:
            if _has_ended(published, week, run.today):
                raise CdssError(f"Week {week} has ended, so it is not staged. `cdss stage` takes the current week.")
        require_current(run, home, Weeks(week, week))
        target = reading.read_target(rgs)
        target.require_transactions()
        with open_results(home) as published:
            cases = _only(patients, read_cases(published, week, target.name), week)
            studies = run.settings.study_id
            transaction = Transaction(rgs, cases, week=week, today=run.today, studies=studies, override=override)
            if not dry_run:
                transaction.write(published.db, rgs_queries(target.holds_uuid))
            entries = transaction.entries
            news = trail.news_among(entries, published.db, week, target.name)
        if not dry_run and (news or transaction.settled):
            staging = trail.record(home, target.name, news, transaction.settled)
            rgs.commit()
            if any(entry.changes_rows for entry in news):
                trail.confirm(home, staging)
        hazards = read_hazards(rgs, run, leaving_out=transaction.removed_ids)
    return Outcome(week, entries, {p: text for p, text in hazards.items() if not patients or p in patients}, override)


def _has_ended(published: Results, week: date, today: date) -> bool:
    """A plan that starts in mid-week runs on into the next."""
    in_force = f"SELECT count(*) FROM patient_weeks WHERE week = DATE '{week}' AND plan_end >= DATE '{today}'"
    return week + ONE_WEEK <= today and not scalar(published.db, in_force)


def _only(patients: Collection[str], cases: dict[str, Case], week: date) -> dict[str, Case]:
    if unknown := [patient for patient in patients if patient not in cases]:
        raise CdssError(
            f"Week {week} has no result for patient {listed(unknown)}, so nothing was staged. Check the id, that "
            "clinical_trials lists them with RECOMMEND = 1, and that their plan starts in this week and is due."
        )
    return {patient: case for patient, case in cases.items() if not patients or patient in patients}
