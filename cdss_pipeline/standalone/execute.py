"""Running the job in this process, recorded in the home's Dagster history."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from uuid import uuid4

import dagster as dg

from cdss_pipeline.defs.build import definitions
from cdss_pipeline.defs.cohort import JOB, PUBLICATION, Cohort
from cdss_pipeline.defs.run_tags import week_tags
from cdss_pipeline.engine.run import Run
from cdss_pipeline.home import Home
from cdss_pipeline.standalone.instance import open_instance
from cdss_pipeline.standalone.location import HomeResource
from cdss_pipeline.weeks import Weeks

_SILENT = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}  # The command tells of errors itself.


@dataclass(frozen=True)
class Execution:
    published: bool
    checks_passed: int
    errors: list[str]
    warnings: list[str]


def execute(run: Run, home: Home, weeks: Weeks, on_step: Callable[[str, float], object]) -> Execution:
    """The caller has begun the `run`, since it reads the input to know which weeks there are."""
    errors: list[str] = []
    warnings: list[str] = []

    class CommandResource(HomeResource):
        def open_run(self, on_wait: Callable[[str], object]) -> AbstractContextManager[Run]:
            return nullcontext(run)

        def on_failure(self, reason: str) -> None:
            errors.append(reason)

    def progress(entry: dg.EventLogEntry) -> None:
        if (event := entry.dagster_event) and event.is_step_success:
            on_step(str(event.step_key), event.step_success_data.duration_ms / 1000)

    run.choose(weeks)
    first = min(run.read_inputs().first_enrolment or weeks.first, weeks.first)
    cohort = Cohort(run.data.absolute(), Home(home.path.absolute()), run.settings, Weeks.holding(first, weeks.last))
    resource = CommandResource(data=str(cohort.data), home=str(cohort.home.path))
    job = definitions(cohort, resource, staged=False).resolve_job_def(JOB)
    with open_instance(home, warnings.append) as instance:
        run_id = str(uuid4())
        instance.add_event_listener(run_id, progress)
        result = job.execute_in_process(_SILENT, instance, tags=week_tags(weeks), run_id=run_id, raise_on_error=False)
    if not result.success and not errors:  # It was Dagster that failed, as on a full disk.
        causes = (event.step_failure_data.error_display_string for event in result.get_step_failure_events())
        errors.append(next(causes, result.get_run_failure_event().message or "The run failed.").splitlines()[0])
    published = any(event.asset_key == cohort.key(PUBLICATION) for event in result.get_asset_materialization_events())
    return Execution(published, sum(each.passed for each in result.get_asset_check_evaluations()), errors, warnings)
