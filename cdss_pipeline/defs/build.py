"""Putting the assets, jobs, schedule and sensor together."""

import logging
import warnings
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import dagster as dg

from cdss_pipeline.defs.automation import input_sensor, weekly_schedule
from cdss_pipeline.defs.inputs import inputs
from cdss_pipeline.defs.publication import publication_asset, report_asset, staging_asset
from cdss_pipeline.defs.resources import run_resource
from cdss_pipeline.defs.steps import step_asset
from cdss_pipeline.engine.graph import computed_assets
from cdss_pipeline.engine.run import Run
from cdss_pipeline.errors import CdssError
from cdss_pipeline.home import Home
from cdss_pipeline.settings import Settings, load_settings
from cdss_pipeline.sources.ingest import first_enrolment
from cdss_pipeline.warehouse.results import published_weeks
from cdss_pipeline.weeks import Weeks, today

JOB = "weekly_plans"


@dg.logger
def _errors_only(_: dg.InitLoggerContext) -> logging.Logger:
    """The default prints every event, and the UI has those."""
    logger = logging.Logger("cdss", logging.ERROR)
    logger.addHandler(logging.StreamHandler())
    return logger


def code_location(data: Path, home: Home) -> dg.Definitions:
    """It loads even if the input is broken, so that the schedule goes on, and its runs say what is wrong."""
    settings, enrolment = Settings(), None
    with suppress(CdssError, OSError):
        settings = load_settings(data)
        enrolment = first_enrolment(data, settings)
    with suppress(CdssError, OSError):
        enrolment = enrolment or min((row["week"] for row in published_weeks(home)), default=None)
    day = today(settings.timezone)
    weeks = Weeks.holding(min(enrolment or day, day), day)
    definitions = build_definitions(data, home, settings, weeks, staging=settings.stage_plans)
    job = next(iter(definitions.jobs or ()))
    automation = dg.Definitions(
        schedules=[weekly_schedule(job, home, settings, weeks.first)],
        sensors=[input_sensor(job, data, home, settings, weeks.first)],
    )
    return dg.Definitions.merge(definitions, automation)


def build_definitions(
    data: Path, home: Home, settings: Settings, weeks: Weeks, *, staging: bool = False, begun: Run | None = None
) -> dg.Definitions:
    """The partitions begin with `weeks`, and always reach both its end and the current week."""
    warnings.filterwarnings("ignore", category=dg.PreviewWarning)
    warnings.filterwarnings("ignore", category=dg.BetaWarning)
    weeks_ahead = len(Weeks.holding(min(today(settings.timezone), weeks.last), weeks.last))
    partitions = dg.WeeklyPartitionsDefinition(
        start_date=str(weeks.first), day_offset=1, end_offset=weeks_ahead, timezone=settings.timezone
    )
    period = timedelta(days=1 if settings.week_anchor == "enrolment" else 7)
    freshness = dg.FreshnessPolicy.time_window(period + timedelta(hours=12), period + timedelta(hours=3))
    assets = [
        inputs,
        *(
            step_asset(step, partitions, freshness if step.name == "weekly_recommendations" else None)
            for step in computed_assets()
        ),
        publication_asset(home, partitions),
        report_asset(home, partitions),
        *([staging_asset(home, partitions)] if staging else []),
    ]
    return dg.Definitions(
        assets=assets,
        jobs=[dg.define_asset_job(JOB, description="From the input to published plans, for a week or a range.")],
        resources={"run": run_resource(data, home, begun)},
        loggers={"console": _errors_only},
        executor=dg.in_process_executor,  # The steps share the home's lock and one database.
    )
