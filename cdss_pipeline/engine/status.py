"""Which weeks are current, missing, failed or outdated."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from typing import Literal

from cdss_pipeline.engine.outdated import Outdated, find_outdated
from cdss_pipeline.engine.run import Run
from cdss_pipeline.engine.suspects import WHITELIST, changed_settings
from cdss_pipeline.home import Home
from cdss_pipeline.messages import counted
from cdss_pipeline.settings import Rules, Settings
from cdss_pipeline.warehouse.integrity import verify
from cdss_pipeline.warehouse.opening import attach_results
from cdss_pipeline.warehouse.results import Record, published_weeks
from cdss_pipeline.warehouse.sql import column, scalar
from cdss_pipeline.weeks import ONE_WEEK, Weeks, consecutive, monday_of, today


@dataclass(frozen=True)
class WeekStatus:
    week: date
    state: Literal["current", "missing", "failed", "outdated"]
    why: str = ""
    advice: str = ""
    """What to do in place of recomputing the week."""


def assess(run: Run, home: Home, failed: Collection[date], weeks: Collection[date] | None = None) -> list[WeekStatus]:
    """These weeks, or by default all since the first enrolment. What the run had computed is dropped."""
    snapshot = run.read_inputs()
    snapshot.findings.raise_errors()
    verify(home)
    published = {row["week"]: row for row in published_weeks(home)}
    if weeks is None:
        first = snapshot.first_enrolment
        last = scalar(run.db, f"SELECT max(least(end_date, DATE '{run.today}')) FROM patients")
        weeks = {*(Weeks.holding(first, last) if first and first <= last else ()), *published, *failed}
    now_due = {week for week, row in published.items() if row["next_due"] and row["next_due"] <= run.today}
    standing = {week: published[week] for week in weeks if week in published and week not in {*failed, *now_due}}
    outdated = _outdated(run, home, standing) if standing else {}
    finished = [week for week in sorted(outdated) if week < weeks_in_force(run.settings).first]
    amendable = [week for week in finished if _amendable(run, published[week], outdated[week][1])]
    advice = _amendment(run, published[amendable[-1]], outdated[amendable[-1]][1]) if amendable else ""

    def status(week: date) -> WeekStatus:
        if week in failed:
            return WeekStatus(week, "failed", "earlier results stand" if week in published else "nothing is published")
        if week not in published:
            return WeekStatus(week, "missing")
        waiting = published[week]["next_due"]
        if week in now_due:
            return WeekStatus(week, "outdated", f"plans that start from {waiting} are now due")
        if week in outdated:
            return WeekStatus(week, "outdated", _why(*outdated[week]), advice if week in amendable else "")
        return WeekStatus(week, "current", f"plans from {waiting} on wait for their day" if waiting else "")

    return [status(week) for week in sorted(weeks)]


def _outdated(run: Run, home: Home, published: dict[date, Record]) -> Outdated:
    attach_results(run.db, home)
    own_weeks, ledger = run.weeks, run.ledger
    run.ledger = None  # Rows for only some patients must not be stored.
    try:
        return find_outdated(run, home, published, weeks_in_force(run.settings))
    finally:
        run.ledger = ledger
        run.choose(own_weeks)


def _why(patients: int | None, causes: list[str]) -> str:
    if patients is None:
        return "the input is doubted, so the week cannot be checked or recomputed"
    return f"a rerun would change the results of {counted(patients, 'patient')}, through {' or '.join(causes)}"


def _amendable(run: Run, published: Record, causes: list[str]) -> dict[str, tuple[object, object]]:
    """What has changed that an amendment could hold: each value then and now."""
    changed = {name: values for name, values in changed_settings(run, published).items() if name in Rules.model_fields}
    if changed.pop("allowed_protocols", None) is None and WHITELIST in causes:
        changed["allowed_protocols"] = (
            None,
            column(run.db, "SELECT protocol_id FROM protocols WHERE allowed ORDER BY ALL"),
        )
    return changed if causes else {}


def _amendment(run: Run, published: Record, causes: list[str]) -> str:
    def written(name: str, value: object) -> str:
        return f"{name}: {json.dumps(value)}".replace('"', "")

    changed = _amendable(run, published, causes)
    restore = ["the whitelist" if was is None else f"`{written(name, was)}`" for name, (was, _) in changed.items()]
    new = ", ".join(written(name, now) for name, (_, now) in changed.items())
    heading = ", under `amendments`:" if run.settings.amendments else ":\namendments:"
    return (
        f"To leave finished weeks as they were issued, put back {' and '.join(restore)}, and date the change in "
        f"cdss.yaml{heading}\n  - {{from: {published['week'] + ONE_WEEK}, reason: WHY, {new}}}"
    )


def weeks_in_force(settings: Settings) -> Weeks:
    """A plan that starts in mid-week runs on into the next."""
    day = today(settings.timezone)
    return Weeks.holding(day - ONE_WEEK if settings.week_anchor == "enrolment" else day, day)


def weeks_to_catch_up(home: Home, first_week: date, day: date) -> list[Weeks]:
    """Past weeks since the first published one that are missing, or were published before all their plans were due."""
    published = published_weeks(home)
    start, end = max(published[0]["week"], first_week) if published else day, monday_of(day) - ONE_WEEK
    complete = {row["week"] for row in published if not row["next_due"]}
    return consecutive(set(Weeks(start, end)) - complete) if start <= end else []
