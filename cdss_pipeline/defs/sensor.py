"""The sensor: it wakes on changed input or settings and on `cdss accept`, and retries a failure a few times."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

import dagster as dg

from cdss_pipeline.defs.cohort import JOB, Cohort
from cdss_pipeline.defs.run_tags import week_tags
from cdss_pipeline.defs.schedule import run_requests
from cdss_pipeline.engine.attempts import failed_outputs, failed_weeks
from cdss_pipeline.engine.status import weeks_in_force
from cdss_pipeline.errors import CdssError
from cdss_pipeline.settings import load_settings
from cdss_pipeline.sources.origin import input_signature
from cdss_pipeline.sources.rgs.connection import database_url
from cdss_pipeline.warehouse.doubt_tables import accepted_mark
from cdss_pipeline.weeks import Weeks, now

FILE_POLL_SECONDS, DATABASE_POLL_SECONDS = 10, 300
QUIET_SECONDS = 30  # For this long the input must stay as it is.
HOUR = 3600
RETRY_HOURS = (1, 2, 4, 8, 16)


@dataclass
class Cursor:
    seen: str = ""
    seen_since: float = 0
    handled: str = ""
    changes: int = 0
    """Input can return to what it was, as when a stray file is removed, and must then be run again."""
    accepted: str | None = None
    failing: str = ""
    """The week that `retries` are counted for."""
    failing_since: float = 0
    retries: int = 0

    @classmethod
    def read(cls, text: str | None) -> "Cursor":
        with suppress(TypeError, ValueError):  # None, one from another release, or one that was edited in the UI.
            return cls(**json.loads(text or "{}"))
        return cls()


def input_sensor(cohort: Cohort, job: Any) -> dg.SensorDefinition:
    @dg.sensor(
        name=cohort.name("input_changed"),
        job=job,
        minimum_interval_seconds=DATABASE_POLL_SECONDS if database_url() else FILE_POLL_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def input_changed(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Refreshes the plans in force once changed input or settings have settled, and after `cdss accept`.

        A failure is retried after 1, 2, 4, 8 and 16 hours.
        """
        cursor = Cursor.read(context.cursor)
        decision = _decide(cohort, cursor, context.instance)
        if isinstance(decision, str):
            return dg.SensorResult(skip_reason=decision, cursor=json.dumps(asdict(cursor)))
        return dg.SensorResult(decision, cursor=json.dumps(asdict(cursor)))

    return input_changed


def _decide(cohort: Cohort, cursor: Cursor, instance: dg.DagsterInstance) -> list[dg.RunRequest] | str:
    """The runs to make, or why there are none. It moves the cursor."""
    moment, signature, accepted = now().timestamp(), _signature(cohort), accepted_mark(cohort.home)
    if signature != cursor.seen:
        cursor.seen, cursor.seen_since = signature, moment
    if moment - cursor.seen_since < QUIET_SECONDS:
        return "The input may still be being written."

    in_force = weeks_in_force(cohort.settings)
    again = set(in_force)
    newly_accepted, cursor.accepted = cursor.accepted not in (None, accepted), accepted
    if signature != cursor.handled or newly_accepted:
        cursor.handled, cursor.changes, cursor.failing = signature, cursor.changes + 1, ""
        again.update(failed_weeks(cohort.home) if newly_accepted else ())
        return run_requests(cohort, f"change {cursor.changes} to {signature}", again)

    if not _failed(cohort, in_force, instance):
        cursor.failing = ""
        return "The input has not changed."
    if cursor.failing != (week := str(in_force.last)):
        cursor.failing, cursor.failing_since, cursor.retries = week, moment, 0
    if cursor.retries == len(RETRY_HOURS):
        return "The last run failed, and so did every retry. It runs again when the input changes, or on schedule."
    if moment - cursor.failing_since < HOUR * RETRY_HOURS[cursor.retries]:
        return "The last run failed. It will be retried, at once if the input changes."
    occasion = f"retry of the failure seen at {cursor.failing_since:.0f}"
    cursor.failing_since, cursor.retries = moment, cursor.retries + 1
    return run_requests(cohort, occasion, again)


def _signature(cohort: Cohort) -> str:
    try:
        state = input_signature(cohort.data, load_settings(cohort.data))
    except (CdssError, OSError) as error:
        state = str(error)  # A change like any other: the run that follows reports it.
    return hashlib.sha256(state.encode(errors="replace")).hexdigest()[:16]


def _failed(cohort: Cohort, in_force: Weeks, instance: dg.DagsterInstance) -> bool:
    """The home knows of every run that reached it, and the instance of those that died before."""
    own = dg.RunsFilter(job_name=cohort.name(JOB), tags=week_tags(Weeks.holding(in_force.last)))
    noted = any(week in in_force for week in failed_weeks(cohort.home) | failed_outputs(cohort.home))
    return noted or any(run.is_failure for run in instance.get_runs(own, limit=1))
