"""Telling Dagster what checks found, week by week."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import dagster as dg

# The one private import. The public `AssetCheckResult` speaks for a whole range and leaves each of its weeks shown as
# skipped, and an evaluation that does not point at its materialization is shown as not executed.
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData as Target,
)

from cdss_pipeline.defs.steps import Step
from cdss_pipeline.engine.checks import CheckResult


@dataclass(frozen=True)
class Outcome:
    passed: bool
    blocks: bool
    figures: Mapping[str, int]
    texts: Mapping[str, Sequence[str]]
    """They may name patients."""

    @classmethod
    def of(cls, results: Sequence[CheckResult]) -> "Outcome":
        return cls(
            passed=all(result.passed for result in results),
            blocks=any(result.blocks for result in results),
            figures={
                "violating_rows": sum(result.violating for result in results),
                "rows_examined": sum(result.examined for result in results),
            },
            texts={
                "message": list(dict.fromkeys(result.message for result in results if result.message)),
                "examples": [example for result in results for example in result.examples],
            },
        )


def check_events(step: Step, asset: dg.AssetKey, outcomes: Mapping[str, Mapping[str | None, Outcome]]) -> Iterator[Any]:
    """For those of the asset's checks that the run has selected. Outcomes are by check, and then by partition."""
    wanted = step.context.selected_asset_check_keys
    selected = [
        check for check in step.context.assets_def.check_specs if check.asset_key == asset and check.key in wanted
    ]
    targets = _targets(step.context.instance, asset, {week for check in selected for week in outcomes[check.name]})
    for check in selected:
        for partition, outcome in outcomes[check.name].items():
            texts = {label: "\n".join(lines) for label, lines in outcome.texts.items() if lines and step.names_patients}
            only_warns = not outcome.passed and not outcome.blocks
            yield dg.AssetCheckEvaluation(
                asset_key=asset,
                check_name=check.name,
                passed=outcome.passed,
                partition=partition,
                metadata={**outcome.figures, **texts},
                severity=dg.AssetCheckSeverity.WARN if only_warns else dg.AssetCheckSeverity.ERROR,
                target_materialization_data=targets.get(partition),
                blocking=True,
            )
        yield dg.Output(None, check.get_python_identifier())


def _targets(instance: dg.DagsterInstance, asset: dg.AssetKey, partitions: set[str | None]) -> dict[str | None, Target]:
    """Each partition's latest materialization. One query finds them all if they were made together."""
    targets: dict[str | None, Target] = {}
    while missing := partitions - targets.keys():
        wanted = dg.AssetRecordsFilter(asset_key=asset, asset_partitions=sorted(filter(None, missing)) or None)
        if not (records := instance.fetch_materializations(wanted, limit=len(missing)).records):
            break
        for record in records:
            target = Target(storage_id=record.storage_id, run_id=record.run_id, timestamp=record.timestamp)
            targets.setdefault(None if missing == {None} else record.partition_key, target)
    return targets
