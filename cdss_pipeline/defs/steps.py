"""What every step has in common: its turn at the home, its weeks, and how it fails."""

import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dagster as dg

from cdss_pipeline.defs.cohort import PUBLICATION, Cohort
from cdss_pipeline.defs.resource import CdssResource
from cdss_pipeline.defs.run_tags import weeks_of
from cdss_pipeline.engine.attempts import LAST_ERROR, keep_last_error, note_failure, note_output
from cdss_pipeline.engine.machine_faults import plain_errors
from cdss_pipeline.engine.run import Run
from cdss_pipeline.errors import CdssError
from cdss_pipeline.home import Home
from cdss_pipeline.outputs.report.failures import mark_pages


@dataclass(frozen=True)
class Step:
    context: dg.AssetExecutionContext
    run: Run
    home: Home
    names_patients: bool
    """Whether what it tells Dagster may hold a patient's id or row."""


Work = Callable[[Step], Iterator[Any]]


def step(
    cohort: Cohort,
    name: str,
    specs: Sequence[dg.AssetSpec],
    checks: Sequence[dg.AssetCheckSpec] = (),
    *,
    after_publication: bool = False,
) -> Callable[[Work], dg.AssetsDefinition]:
    """Makes assets of a function that yields their events."""

    def define(work: Work) -> dg.AssetsDefinition:
        @dg.multi_asset(
            name=cohort.name(name),
            specs=specs,
            check_specs=checks,
            can_subset=True,  # So that checks can be run alone.
            required_resource_keys={cohort.resource_key},
            backfill_policy=dg.BackfillPolicy.single_run(),
        )
        def assets(context: dg.AssetExecutionContext) -> Iterator[Any]:
            yield from _perform(work, context, cohort, name, after_publication)

        return assets

    return define


def _perform(
    work: Work, context: dg.AssetExecutionContext, cohort: Cohort, name: str, is_output: bool
) -> Iterator[Any]:
    resource: CdssResource = getattr(context.resources, cohort.resource_key)
    home, weeks = Home(Path(resource.home)), weeks_of(context.run.tags)
    publishing = weeks if context.job_def.has_node_named(cohort.name(PUBLICATION)) and not is_output else None
    names_patients, run = resource.may_name_patients(context.instance), None
    try:
        with plain_errors():
            run = resource.take_turn(context.log.info, publishing)
            run.run_id = context.run.run_id
            if weeks and weeks != run.weeks:
                run.choose(weeks)
            yield from work(Step(context, run, home, names_patients))
            if is_output and weeks:
                note_output(home, name, weeks, failure=None)
        return
    except CdssError as error:
        reason = details = str(error)
    except Exception as error:
        cause = traceback.format_exception_only(error)[0].splitlines()[0]
        reason = f"{name} failed unexpectedly: {cause}\n{home.path / LAST_ERROR} has the details to report."
        details = f"{reason}\n\n{traceback.format_exc()}"

    resource.on_failure(reason)
    with suppress(CdssError, OSError), home.turn(context.log.info):  # The home itself may be what is wrong.
        keep_last_error(home, details)
        if publishing:
            note_failure(home, publishing, reason)
            mark_pages(home, publishing)
        elif is_output and weeks:
            note_output(home, name, weeks, f"{name} failed: {reason}")
    if run and not names_patients:  # Before there is a run, nothing about a patient has been read.
        details = f"{name} failed. The reason may name patients, so it is kept in {home.path / LAST_ERROR}."
    # It is raised out here because Dagster also stores the exception that was being handled.
    raise dg.Failure(details, allow_retries=False)
