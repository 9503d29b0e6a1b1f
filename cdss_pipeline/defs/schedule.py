"""The schedule, and which weeks it and the sensor ask for."""

from collections.abc import Iterable
from datetime import date
from typing import Any

import dagster as dg

from cdss_pipeline.defs.cohort import Cohort
from cdss_pipeline.defs.run_tags import week_tags
from cdss_pipeline.engine.status import weeks_to_catch_up
from cdss_pipeline.weeks import Weeks, consecutive, today


def run_requests(cohort: Cohort, occasion: str, again: Iterable[date] = ()) -> list[dg.RunRequest]:
    """The current week, and then missed ones and those to run `again`, so that no old fault holds up today's plans.

    The same weeks are run once for one `occasion`, however often they are asked for.
    """
    day, first = today(cohort.settings.timezone), cohort.weeks.first
    current = Weeks.holding(day)
    missed = (week for weeks in weeks_to_catch_up(cohort.home, first, day) for week in weeks)
    past = consecutive({*missed, *(week for week in again if first <= week < current.first)})
    return [
        dg.RunRequest(run_key=f"{cohort.name('cdss')} {weeks}, {occasion}", tags=week_tags(weeks))
        for weeks in (current, *past)
    ]


def weekly_schedule(cohort: Cohort, job: Any) -> dg.ScheduleDefinition:
    at, timezone = cohort.settings.schedule_time, cohort.settings.timezone

    @dg.schedule(
        name=cohort.name("plan_the_week"),
        job=job,
        cron_schedule=cohort.cron(at.hour, at.minute),
        execution_timezone=timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    def plan_the_week() -> list[dg.RunRequest]:
        """Materializes the week that has just begun, and catches up on weeks that were missed."""
        return run_requests(cohort, f"as of {today(timezone)}")

    return plan_the_week
