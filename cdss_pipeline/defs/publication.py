"""The publication, and the assets that are written as part of it."""

from collections.abc import Iterator, Mapping
from datetime import date, timedelta
from typing import Any

import dagster as dg

from cdss_pipeline.defs.cohort import PUBLICATION, Cohort
from cdss_pipeline.defs.metadata import ROW_COUNT, Metadata, weekly_figures
from cdss_pipeline.defs.run_tags import in_backfill, week_tags, weeks_of
from cdss_pipeline.defs.specs import asset_spec, code_block, spec
from cdss_pipeline.defs.steps import Step, step
from cdss_pipeline.engine.asset import ComputedAsset, PublicationAsset
from cdss_pipeline.engine.attempts import note_publication
from cdss_pipeline.engine.graph import computed_assets
from cdss_pipeline.engine.publishing import publish
from cdss_pipeline.engine.status import weeks_in_force
from cdss_pipeline.errors import CdssError
from cdss_pipeline.warehouse.results import open_results
from cdss_pipeline.weeks import ONE_WEEK, Weeks

GRACE_HOURS = 3
_DESCRIPTION = """It takes all of a run's weeks at once or none. A changed result becomes a new revision, and the
earlier one is kept.

Whatever is selected with it, it publishes only what was computed and checked from the input as its own run read it.
The asset `holds` says who got no plan, and why. **Its rows** are in:"""


def publication(cohort: Cohort) -> dg.AssetsDefinition:
    # It waits for the others through these, so the graph needs no edge from each.
    used = {table for asset in computed_assets() for table in asset.deps}
    published = spec(
        cohort,
        PUBLICATION,
        group="outputs",
        deps=[asset.name for asset in computed_assets() if asset.published or asset not in used],
        source=publish,
        description=f"The results and their audit trail. {_DESCRIPTION}\n\n{code_block(str(cohort.home.published))}",
        code_version="1",
        kinds={"duckdb"},
        freshness_policy=_deadline(cohort),
    )

    @step(cohort, PUBLICATION, [published])
    def publish_weeks(step: Step) -> Iterator[Any]:
        if not weeks_of(step.context.run.tags):
            raise CdssError("This run has no weeks to publish. Choose its partitions.")
        revisions = publish(step.run, step.home)
        note_publication(step.home, step.run.weeks)
        for week, count in revisions.items():
            step.context.add_asset_metadata({"new_revisions": count}, partition_key=str(week))
        yield dg.MaterializeResult()

    return publish_weeks


def written_at_publication(cohort: Cohort, asset: PublicationAsset) -> dg.AssetsDefinition:
    """The publication has written its rows, so this step only says what they are."""
    inputs = [table.name for table in asset.deps if not isinstance(table, ComputedAsset)]
    own = asset_spec(cohort, asset, deps=[PUBLICATION, *inputs])

    @step(cohort, asset.name, [own], after_publication=True)
    def count_rows(step: Step) -> Iterator[Any]:
        # A run also judges the weeks whose plans were in force until it.
        weeks, earlier = step.run.weeks, len(weeks_in_force(step.run.settings)) * ONE_WEEK
        with open_results(step.home) as results:
            figures = weekly_figures(results.db, asset, Weeks(weeks.first - earlier, weeks.last).sql)
        yield from only_these_weeks(step, cohort, own, figures, why_not="The week has no rows yet.")

    return count_rows


def only_these_weeks(
    step: Step, cohort: Cohort, asset: dg.AssetSpec, written: Mapping[date, Metadata], *, why_not: str
) -> Iterator[dg.AssetMaterialization]:
    """An output would mark all the run's weeks as materialized, and no others.

    Dagster fails a backfill that leaves a week unmarked, and shows a week as failed until it is marked. In those two
    cases a week with nothing to write is marked as empty.
    """
    run, weeks = step.context.run, step.run.weeks
    failures = dg.RunsFilter(job_name=run.job_name, tags=week_tags(weeks), statuses=[dg.DagsterRunStatus.FAILURE])
    empty = [week for week in weeks if week not in written]
    if empty and not (in_backfill(run.tags) or (len(weeks) == 1 and step.context.instance.get_runs(failures, limit=1))):
        empty = []
    for week in sorted(week for week in (*written, *empty) if week >= cohort.weeks.first):
        yield dg.AssetMaterialization(
            asset.key,
            description=None if week in written else why_not,
            metadata=written.get(week, {ROW_COUNT: 0}),
            partition=str(week),
            tags={"dagster/code_version": str(asset.code_version)},
        )


def _deadline(cohort: Cohort) -> dg.FreshnessPolicy:
    """Something must be published on the day that plans start, soon after the schedule's time."""
    at = cohort.settings.schedule_time
    hour, minute = min((at.hour + GRACE_HOURS, at.minute), (23, 59))
    since_midnight = timedelta(hours=hour, minutes=minute)
    return dg.FreshnessPolicy.cron(cohort.cron(hour, minute), since_midnight, cohort.settings.timezone)
