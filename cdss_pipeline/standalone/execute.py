"""Running the job in this process, recorded in the home's Dagster history."""

import io
from collections.abc import Callable
from contextlib import redirect_stderr
from dataclasses import dataclass
from uuid import uuid4

import dagster as dg

from cdss_pipeline.defs.build import JOB, build_definitions
from cdss_pipeline.engine.run import Run
from cdss_pipeline.home import Home
from cdss_pipeline.standalone.instance import PUBLICATION, fail_killed_runs, open_instance, week_tags
from cdss_pipeline.weeks import Weeks


@dataclass(frozen=True)
class Execution:
    published: bool
    checks_passed: int
    errors: list[str]


def prepare(home: Home) -> None:
    with open_instance(home) as instance:
        fail_killed_runs(instance, home)


def execute(run: Run, home: Home, weeks: Weeks, on_step: Callable[[str, float], object]) -> Execution:
    def progress(entry: dg.EventLogEntry) -> None:
        if (event := entry.dagster_event) and event.is_step_success:
            on_step(str(event.step_key), event.step_success_data.duration_ms / 1000)

    first = min(run.read_inputs().first_enrolment or weeks.first, weeks.first)
    definitions = build_definitions(run.data, home, run.settings, Weeks.holding(first, weeks.last), begun=run)
    # What Dagster prints when it cannot store an event, it raises as well.
    with open_instance(home) as instance, redirect_stderr(io.StringIO()):
        run_id = str(uuid4())
        instance.add_event_listener(run_id, progress)
        result = definitions.resolve_job_def(JOB).execute_in_process(
            instance=instance, tags=week_tags(weeks), run_id=run_id, raise_on_error=False
        )
    errors = [_cause(event) for event in result.get_step_failure_events()]
    return Execution(
        published=any(event.asset_key == PUBLICATION for event in result.get_asset_materialization_events()),
        checks_passed=sum(evaluation.passed for evaluation in result.get_asset_check_evaluations()),
        errors=errors or ([] if result.success else [result.get_run_failure_event().message or "The run failed."]),
    )


def _cause(event: dg.DagsterEvent) -> str:
    failure = event.step_failure_data
    if failure.user_failure_data and failure.user_failure_data.description:
        return failure.user_failure_data.description
    error = failure.error and (failure.error.cause or failure.error)
    cause = error.message.strip().splitlines()[0] if error else "no message"
    return f"{event.step_key} failed unexpectedly: {cause}\nThe run's page in `cdss ui` has the details to report."
