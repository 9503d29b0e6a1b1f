"""Putting the assets, job, schedule and sensor together."""

import os
import warnings
from collections.abc import Sequence
from datetime import date
from pathlib import Path

import dagster as dg

from cdss_pipeline.defs.cohort import JOB, Cohort
from cdss_pipeline.defs.computed import computed_asset
from cdss_pipeline.defs.inputs import input_assets
from cdss_pipeline.defs.outputs import report, staging
from cdss_pipeline.defs.publication import publication, written_at_publication
from cdss_pipeline.defs.resource import CdssResource
from cdss_pipeline.defs.schedule import weekly_schedule
from cdss_pipeline.defs.sensor import input_sensor
from cdss_pipeline.engine.asset import PublicationAsset
from cdss_pipeline.engine.graph import all_assets, computed_assets
from cdss_pipeline.home import Home

Folder = str | os.PathLike[str]


def cdss_definitions(
    *,
    data: Folder,
    home: Folder,
    key_prefix: str | Sequence[str] | None = None,
    first_week: date | str | None = None,
    show_patients: bool = False,
) -> dg.Definitions:
    """One cohort's assets, checks, job, schedule, sensor and resource, to be merged with your own definitions.

    `key_prefix` goes before every asset key and name. The partitions begin with the week of `first_week`, or else of
    the first enrolment. Only with `show_patients` do patients' ids and rows enter the event log.
    """
    prefix = tuple(filter(None, key_prefix.split("/") if isinstance(key_prefix, str) else key_prefix or ()))
    first = date.fromisoformat(str(first_week)) if first_week else None
    cohort = Cohort.load(_folder(data), Home(_folder(home)), prefix, first)
    resource = CdssResource(data=str(cohort.data), home=str(cohort.home.path), show_patients=show_patients)
    return definitions(cohort, resource, staged=cohort.settings.stage_plans)


def definitions(cohort: Cohort, resource: CdssResource, *, staged: bool) -> dg.Definitions:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dg.PreviewWarning)  # Partitioned checks, which is why Dagster is pinned.
        warnings.simplefilter("ignore", dg.BetaWarning)
        assets = [
            input_assets(cohort),
            *(computed_asset(cohort, asset) for asset in computed_assets()),
            publication(cohort),
            *(written_at_publication(cohort, asset) for asset in all_assets() if isinstance(asset, PublicationAsset)),
            report(cohort),
            *([staging(cohort)] if staged else []),
        ]
    job = dg.define_asset_job(
        cohort.name(JOB),
        selection=assets,
        description="From the input to published plans, for a week or a range.",
        run_tags={"cdss/job": cohort.name(JOB)},  # For an instance's concurrency limits.
        executor_def=dg.in_process_executor,  # Its steps then share one reading of the input.
    )
    return dg.Definitions(
        assets=assets,
        jobs=[job],
        schedules=[weekly_schedule(cohort, job)],
        sensors=[input_sensor(cohort, job)],
        resources={cohort.resource_key: resource},
    )


def _folder(given: Folder) -> Path:
    if isinstance(given, dg.EnvVar):
        given = os.environ[given.env_var_name]
    return Path(given).expanduser().absolute()
