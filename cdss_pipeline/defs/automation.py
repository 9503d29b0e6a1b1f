"""The schedule, and the sensor that notices changed input."""

import json
from datetime import date
from pathlib import Path
from typing import Any

import dagster as dg

from cdss_pipeline.engine.status import weeks_in_force, weeks_to_catch_up
from cdss_pipeline.errors import CdssError
from cdss_pipeline.home import Home
from cdss_pipeline.settings import Settings
from cdss_pipeline.sources.origin import input_signature
from cdss_pipeline.sources.rgs.connection import database_url
from cdss_pipeline.standalone.instance import fail_killed_runs, week_tags, weeks_last_failed
from cdss_pipeline.weeks import Weeks, monday_of, now, today

QUIET_SECONDS = 30  # For this long the input must stay as it is.
RETRY_SECONDS = 3600
FILE_POLL_SECONDS = 10
DATABASE_POLL_SECONDS = 300


def run_requests(home: Home, settings: Settings, first_week: date, *, in_force: bool = False) -> list[dg.RunRequest]:
    """The current week, and then any that were missed, apart, so that an old week's fault never holds up today's."""
    day = today(settings.timezone)
    current, again = Weeks.holding(day), weeks_in_force(settings) if in_force else ()
    ranges = [current] * (current.first >= first_week) + weeks_to_catch_up(home, first_week, day, again)
    return [dg.RunRequest(run_key=f"{weeks} at {now():%Y-%m-%dT%H:%M:%S}", tags=week_tags(weeks)) for weeks in ranges]


def weekly_schedule(job: Any, home: Home, settings: Settings, first_week: date) -> dg.ScheduleDefinition:
    at, weekday = settings.schedule_time, "*" if settings.week_anchor == "enrolment" else "1"

    @dg.schedule(
        job=job,
        cron_schedule=f"{at.minute} {at.hour} * * {weekday}",
        execution_timezone=settings.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    def plan_the_week() -> list[dg.RunRequest]:
        """Materializes the week that has just begun, and catches up on weeks that were missed."""
        return run_requests(home, settings, first_week)

    return plan_the_week


def input_sensor(job: Any, data: Path, home: Home, settings: Settings, first_week: date) -> dg.SensorDefinition:
    @dg.sensor(
        job=job,
        minimum_interval_seconds=DATABASE_POLL_SECONDS if database_url() else FILE_POLL_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def input_changed(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Refreshes the plans in force once changed input or settings have settled, and hourly after a failure."""
        fail_killed_runs(context.instance, home)
        try:
            signature = input_signature(data, settings)
        except (CdssError, OSError) as error:
            signature = str(error)  # A change like any other: the run that follows reports it.
        state, moment = json.loads(context.cursor or "{}"), now().timestamp()
        if signature != state.get("seen"):
            state |= {"seen": signature, "since": moment}
        if moment - state["since"] < QUIET_SECONDS:
            return dg.SensorResult(skip_reason="The input may still be being written.", cursor=json.dumps(state))
        wanted = signature != state.get("handled")
        if wanted or moment - state["looked"] >= RETRY_SECONDS:
            wanted = wanted or monday_of(today(settings.timezone)) in weeks_last_failed(context.instance)
            state |= {"handled": signature, "looked": moment}
        if not wanted:
            return dg.SensorResult(skip_reason="The input has not changed.", cursor=json.dumps(state))
        return dg.SensorResult(run_requests(home, settings, first_week, in_force=True), cursor=json.dumps(state))

    return input_changed
