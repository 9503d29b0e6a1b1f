"""A Dagster asset, with its checks, for each asset that the engine computes."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any

import dagster as dg

from cdss_pipeline.defs.checks import Outcome, check_events
from cdss_pipeline.defs.cohort import Cohort
from cdss_pipeline.defs.metadata import weekly_metadata, whole_metadata
from cdss_pipeline.defs.run_tags import weeks_of
from cdss_pipeline.defs.specs import asset_spec
from cdss_pipeline.defs.steps import Step, step
from cdss_pipeline.engine.asset import ComputedAsset
from cdss_pipeline.engine.checks import CheckResult, describe_failures
from cdss_pipeline.errors import CdssError


def computed_asset(cohort: Cohort, asset: ComputedAsset) -> dg.AssetsDefinition:
    spec = asset_spec(cohort, asset, deps=[table.name for table in asset.deps])
    checks = [
        dg.AssetCheckSpec(
            each.name, asset=spec.key, description=each.meaning, blocking=True, partitions_def=spec.partitions_def
        )
        for each in asset.checks
    ]

    @step(cohort, asset.name, [spec], checks)
    def compute(step: Step) -> Iterator[Any]:
        run, materializing = step.run, bool(step.context.selected_asset_keys)
        weekless_run = not weeks_of(step.context.run.tags)
        if asset.weekly and weekless_run:
            if materializing:
                raise CdssError(f"{asset.name} is weekly, and this run has no weeks. Choose its partitions.")
            # "Execute all" on the Checks tab asks for no weeks, so they are those that were last computed.
            run.choose((run.ledger and run.ledger.weeks(asset)) or run.weeks)
        if materializing:
            run.materialize(asset)
        results = run.check(asset)
        failures = describe_failures(asset, asset.checks, results)
        if materializing and not failures:
            yield _materialization(step, asset)
        weeks = [*run.weeks, *[None] * weekless_run] if asset.weekly else [None]
        yield from check_events(step, spec.key, {check.name: _outcomes(check.name, results, weeks) for check in checks})
        if failures:
            raise CdssError(failures)

    return compute


def _materialization(step: Step, asset: ComputedAsset) -> dg.MaterializeResult[None]:
    if not asset.weekly:
        return dg.MaterializeResult(metadata=whole_metadata(step.run, asset))
    for week, metadata in weekly_metadata(step.run, asset, with_rows=step.names_patients).items():
        step.context.add_asset_metadata(metadata, partition_key=str(week))
    return dg.MaterializeResult()


def _outcomes(check: str, results: Sequence[CheckResult], weeks: Sequence[date | None]) -> dict[str | None, Outcome]:
    """None stands for all the weeks together."""
    own = [result for result in results if result.check == check]
    return {
        str(week) if week else None: Outcome.of([each for each in own if not week or each.week in (week, None)])
        for week in weeks
    }
