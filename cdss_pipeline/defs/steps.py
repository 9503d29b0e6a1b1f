"""An asset, with its checks, for each step of the graph."""

from collections.abc import Iterator, Sequence
from typing import Any

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import AssetCheckEvaluationTargetMaterializationData

from cdss_pipeline.defs.metadata import table_spec, weekly_metadata, whole_metadata
from cdss_pipeline.defs.resources import as_failure
from cdss_pipeline.engine.asset import ComputedAsset
from cdss_pipeline.engine.checks import CheckResult, describe_failures
from cdss_pipeline.engine.run import Run
from cdss_pipeline.errors import CdssError


def step_asset(
    step: ComputedAsset, weeks: dg.PartitionsDefinition[str], freshness: dg.FreshnessPolicy | None
) -> dg.AssetsDefinition:
    name, partitions = step.name, weeks if step.weekly else None
    deps = [table.name for table in step.deps]
    checks = [
        dg.AssetCheckSpec(each.name, asset=name, description=each.meaning, blocking=True, partitions_def=partitions)
        for each in step.checks
    ]
    spec = table_spec(
        step, group=step.group, how=step.description, deps=deps, partitions_def=partitions, freshness_policy=freshness
    )

    @dg.multi_asset(
        name=name,
        specs=[spec],
        check_specs=checks,
        can_subset=True,  # So that the checks can be run alone, on the stored table.
        required_resource_keys={"run"},
        backfill_policy=dg.BackfillPolicy.single_run(),
    )
    def asset(context: dg.AssetExecutionContext) -> Iterator[Any]:
        run: Run = context.resources.run
        with as_failure():
            if context.selected_asset_keys:
                run.materialize(step)
            results = run.check(step)
            failures = describe_failures(step, step.checks, results)
            if context.selected_asset_keys and not failures:
                yield _materialization(context, run, step)
            yield from _evaluations(context, spec.key, checks, results)
            if failures:
                raise CdssError(failures)

    return asset


def _materialization(context: dg.AssetExecutionContext, run: Run, step: ComputedAsset) -> dg.MaterializeResult[None]:
    if not step.weekly:
        return dg.MaterializeResult(metadata=whole_metadata(run, step))
    for week, metadata in weekly_metadata(run, step).items():
        context.add_asset_metadata(metadata, partition_key=str(week))
    return dg.MaterializeResult()


def _evaluations(
    context: dg.AssetExecutionContext,
    asset: dg.AssetKey,
    checks: Sequence[dg.AssetCheckSpec],
    results: Sequence[CheckResult],
) -> Iterator[Any]:
    """An `AssetCheckResult` speaks for a whole range, and would leave each of its weeks shown as skipped."""
    partitioned = checks[0].partitions_def is not None
    targets = _latest_materializations(context, asset, context.partition_keys if partitioned else None)
    for check in (check for check in checks if check.key in context.selected_asset_check_keys):
        own = [result for result in results if result.check == check.name]
        for result in own:
            partition = str(result.week) if partitioned else None
            figures = {"violating_rows": result.violating, "rows_examined": result.examined}
            yield dg.AssetCheckEvaluation(
                asset_key=asset,
                check_name=check.name,
                passed=result.passed,
                partition=partition,
                metadata=figures | ({"examples": "\n".join(result.examples)} if result.examples else {}),
                target_materialization_data=targets.get(partition),
                blocking=True,
            )
        yield dg.Output(None, check.get_python_identifier())


def _latest_materializations(
    context: dg.AssetExecutionContext, asset: dg.AssetKey, partitions: Sequence[str] | None
) -> dict[str | None, AssetCheckEvaluationTargetMaterializationData]:
    wanted = dg.AssetRecordsFilter(asset_key=asset, asset_partitions=partitions)
    records = context.instance.fetch_materializations(wanted, limit=len(partitions or [None])).records
    return {
        record.partition_key: AssetCheckEvaluationTargetMaterializationData(
            storage_id=record.storage_id, run_id=record.run_id, timestamp=record.timestamp
        )
        for record in reversed(records)
    }
