"""The input assets. They are read together, as one snapshot, whichever of them are selected."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from cdss_pipeline.defs.checks import Outcome, check_events
from cdss_pipeline.defs.cohort import Cohort
from cdss_pipeline.defs.metadata import ROW_COUNT
from cdss_pipeline.defs.specs import input_spec
from cdss_pipeline.defs.steps import Step, step
from cdss_pipeline.sources.findings import Findings
from cdss_pipeline.warehouse.input_tables import INPUT_TABLES, REJECTED_ROWS
from cdss_pipeline.warehouse.sql import scalar

_CHECK = "input_is_sound"
_MEANING = "The table can be read. Rejected rows and doubtful values only warn. `cdss validate` reports the same."


def input_assets(cohort: Cohort) -> dg.AssetsDefinition:
    checks = [
        dg.AssetCheckSpec(_CHECK, asset=cohort.key(table.name), description=_MEANING, blocking=True)
        for table in INPUT_TABLES
        if table is not REJECTED_ROWS
    ]

    @step(cohort, "read_inputs", [input_spec(cohort, table) for table in INPUT_TABLES], checks)
    def read_inputs(step: Step) -> Iterator[Any]:
        snapshot = step.run.read_inputs()
        for table in INPUT_TABLES:
            key = cohort.key(table.name)
            if key in step.context.selected_asset_keys and not snapshot.findings.messages("error"):
                count = scalar(step.run.db, f"SELECT count(*) FROM {table.name}")
                version = dg.DataVersion(snapshot.fingerprint)
                yield dg.MaterializeResult(asset_key=key, metadata={ROW_COUNT: count}, data_version=version)
            yield from check_events(step, key, {_CHECK: {None: _outcome(snapshot.findings, table.name)}})
        snapshot.findings.raise_errors()

    return read_inputs


def _outcome(findings: Findings, table: str) -> Outcome:
    errors, warnings, notes = (findings.messages(kind, table=table) for kind in ("error", "warning", "note"))
    return Outcome(
        passed=not errors and not warnings,
        blocks=bool(errors),
        figures={"errors": len(errors), "warnings": len(warnings)},
        texts={"findings": errors + warnings + notes},
    )
