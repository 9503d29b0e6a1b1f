"""Which weeks are current, missing, failed or outdated."""

import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Literal

from cdss_pipeline import __version__
from cdss_pipeline.engine.graph import layout
from cdss_pipeline.engine.run import Run, scratch_run
from cdss_pipeline.home import Home
from cdss_pipeline.messages import counted, listed
from cdss_pipeline.settings import Settings, load_settings
from cdss_pipeline.warehouse.results import Record, attach_results, published_weeks
from cdss_pipeline.warehouse.revisions import changed_results
from cdss_pipeline.warehouse.sql import scalar
from cdss_pipeline.weeks import ONE_WEEK, Weeks, consecutive, monday_of, today


@dataclass(frozen=True)
class WeekStatus:
    week: date
    state: Literal["current", "missing", "failed", "outdated"]
    why: str = ""


def week_statuses(data: Path, home: Home, failed: Collection[date]) -> list[WeekStatus]:
    published = {row["week"]: row for row in published_weeks(home)}
    with scratch_run(data, load_settings(data)) as run:
        snapshot = run.read_inputs()
        snapshot.findings.raise_errors()
        outdated = _outdated(run, home, published)
        last = scalar(run.db, f"SELECT max(least(end_date, DATE '{run.today}')) FROM patients")
    first = snapshot.first_enrolment
    enrolled = Weeks.holding(first, last) if first and first <= last else ()

    def status(week: date) -> WeekStatus:
        if week in failed:
            return WeekStatus(week, "failed", "earlier results stand" if week in published else "nothing is published")
        if week in outdated:
            return WeekStatus(week, "outdated", outdated[week])
        if week not in published:
            return WeekStatus(week, "missing")
        waiting = published[week]["next_due"]
        return WeekStatus(week, "current", f"plans from {waiting} on wait for their day" if waiting else "")

    return [status(week) for week in sorted({*enrolled, *published, *failed})]


def _outdated(run: Run, home: Home, published: dict[date, Record]) -> dict[date, str]:
    settings, fingerprint = json.loads(run.settings.recorded), run.read_inputs().fingerprint
    outdated, doubtful = {}, {}
    for week, row in published.items():
        if changed := [key for key, value in json.loads(row["settings"]).items() if settings.get(key) != value]:
            outdated[week] = f"changed settings: {listed(changed)}"
        elif row["next_due"] and row["next_due"] <= run.today:
            outdated[week] = f"plans that start from {row['next_due']} are now due"
        elif row["input_fingerprint"] != fingerprint:
            doubtful[week] = "late data"
        elif row["software_version"] != __version__:
            doubtful[week] = "this release"
    if doubtful:
        # New input is usually just later sessions. Only computing the weeks shows whether it changes them.
        run.choose(Weeks(min(doubtful), max(doubtful)))
        run.compute()
        attach_results(run.db, home)
        changes = f"SELECT week, count(*) FROM ({changed_results(layout().results, 'published', run.weeks.sql)}) GROUP BY week"
        for week, patients in run.db.execute(changes).fetchall():
            if week in doubtful:
                outdated[week] = f"{doubtful[week]} changes the results of {counted(patients, 'patient')}"
    return outdated


def weeks_in_force(settings: Settings) -> Weeks:
    """A plan that starts in mid-week runs on into the next."""
    day = today(settings.timezone)
    return Weeks.holding(day - ONE_WEEK if settings.week_anchor == "enrolment" else day, day)


def weeks_to_catch_up(home: Home, first_week: date, day: date, again: Iterable[date] = ()) -> list[Weeks]:
    """Past weeks since the first published one that are missing, or were published before all their plans were due."""
    published = published_weeks(home)
    start, end = max(published[0]["week"], first_week) if published else day, monday_of(day) - ONE_WEEK
    complete = {row["week"] for row in published if not row["next_due"]} - set(again)
    return consecutive(set(Weeks(start, end)) - complete) if start <= end else []
