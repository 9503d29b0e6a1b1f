"""Running the job in this process, and reading what Dagster was told."""

import dagster as dg

from cdss_pipeline.defs.cohort import JOB
from cdss_pipeline.defs.run_tags import week_tags
from cdss_pipeline.standalone.location import code_location

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def execute(clinic, instance, weeks, *assets, tags=None):
    """These assets, or else all."""
    job = code_location(clinic.data, clinic.home).resolve_job_def(JOB)
    selection = [dg.AssetKey(name) for name in assets] or None
    tags = week_tags(weeks) | (tags or {})
    return job.execute_in_process(QUIET, instance, tags=tags, asset_selection=selection, raise_on_error=False)


def materialized(result, asset):
    """The metadata of each partition."""
    events = (event.materialization for event in result.get_asset_materialization_events())
    return {
        each.partition: {label: entry.value for label, entry in each.metadata.items()}
        for each in events
        if each.asset_key == dg.AssetKey(asset)
    }


def failed_checks(result):
    return {
        (each.asset_key.path[-1], each.check_name, each.partition): each
        for each in result.get_asset_check_evaluations()
        if not each.passed
    }
