"""The assets that leave the working tables: the published results, concordance, the report and staging."""

from collections.abc import Iterator

import dagster as dg

from cdss_pipeline.assets.concordance import concordance as CONCORDANCE
from cdss_pipeline.defs.metadata import ROW_COUNT, table_spec
from cdss_pipeline.defs.resources import as_failure
from cdss_pipeline.engine import publishing
from cdss_pipeline.engine.graph import layout
from cdss_pipeline.engine.run import Run
from cdss_pipeline.home import Home
from cdss_pipeline.outputs.report.site import write_weekly_report
from cdss_pipeline.outputs.staging import stage_week
from cdss_pipeline.standalone.instance import PUBLICATION
from cdss_pipeline.warehouse.results import open_results
from cdss_pipeline.weeks import monday_of

STAGING = dg.AssetKey("staged_prescriptions")
ONE_RUN = dg.BackfillPolicy.single_run()


def publication_asset(home: Home, weeks: dg.PartitionsDefinition[str]) -> dg.AssetsDefinition:
    published = dg.AssetSpec(
        PUBLICATION,
        deps=[table.name for table in layout().results],
        description="`cdss.duckdb`, which takes all of a run's weeks at once or none. A changed result becomes a new "
        "revision, and the earlier one is kept. Results that come from different inputs or settings are refused.",
        group_name="outputs",
        kinds={"duckdb"},
        partitions_def=weeks,
        skippable=True,
    )
    concordance = table_spec(
        CONCORDANCE,
        group="outputs",
        how="A week's rows are written once its plans have ended, by its own run or by the next week's.",
        deps=[PUBLICATION.to_user_string(), "prescriptions"],
        partitions_def=weeks,
    )

    # Both are in the one file, so one step writes them.
    @dg.multi_asset(
        specs=[published, concordance], can_subset=True, required_resource_keys={"run"}, backfill_policy=ONE_RUN
    )
    def publish(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult[None]]:
        run: Run = context.resources.run
        with as_failure():
            revisions = publishing.publish(run, home)
            with open_results(home) as results:
                followed = {
                    row["week"]: row for row in results.records(f"FROM cohort_concordance WHERE {run.weeks.sql}")
                }
        figures = {
            published.key: {week: {"new_revisions": count} for week, count in revisions.items()},
            concordance.key: {
                week: {
                    ROW_COUNT: followed.get(week, {}).get("patients", 0),
                    "followed": followed.get(week, {}).get("followed", 0),
                }
                for week in run.weeks
            },
        }
        for key in (key for key in figures if key in context.selected_asset_keys):
            for week, metadata in figures[key].items():
                context.add_asset_metadata(metadata, asset_key=key, partition_key=str(week))
            yield dg.MaterializeResult(asset_key=key)

    return publish


def report_asset(home: Home, weeks: dg.PartitionsDefinition[str]) -> dg.AssetsDefinition:
    @dg.asset(
        deps=[PUBLICATION],
        partitions_def=weeks,
        group_name="outputs",
        kinds={"html"},
        required_resource_keys={"run"},
        backfill_policy=ONE_RUN,
    )
    def clinician_report(context: dg.AssetExecutionContext) -> None:
        """Static pages in `HOME/reports/WEEK`, for the latest week of the run."""
        run: Run = context.resources.run
        with as_failure():
            index = write_weekly_report(home, run.weeks)
        context.add_asset_metadata({"path": dg.MetadataValue.path(index)}, partition_key=index.parent.name)

    return clinician_report


def staging_asset(home: Home, weeks: dg.PartitionsDefinition[str]) -> dg.AssetsDefinition:
    @dg.asset(
        key=STAGING,
        deps=[PUBLICATION],
        partitions_def=weeks,
        group_name="outputs",
        kinds={"mysql"},
        required_resource_keys={"run"},
        backfill_policy=ONE_RUN,
    )
    def staged_prescriptions(context: dg.AssetExecutionContext) -> None:
        """The current week's plans in the RGS database, pending a clinician's review. Other weeks are never staged."""
        run: Run = context.resources.run
        week = monday_of(run.today)
        if run.settings.stage_plans and week in run.weeks:
            with as_failure(), open_results(home) as published:
                outcome = stage_week(published, week, dry_run=False)
            for line in outcome.differences:
                context.log.warning(line)
            context.add_asset_metadata(outcome.counts, partition_key=str(week))

    return staged_prescriptions
