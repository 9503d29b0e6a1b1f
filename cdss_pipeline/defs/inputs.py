"""The input assets. They are read together, as one snapshot, whichever of them are selected."""

from collections.abc import Iterator

import dagster as dg

from cdss_pipeline.defs.metadata import table_spec, whole_metadata
from cdss_pipeline.defs.resources import as_failure
from cdss_pipeline.engine.run import Run
from cdss_pipeline.warehouse.input_tables import INPUT_TABLES, REJECTED_ROWS

_READ = [table for table in INPUT_TABLES if table is not REJECTED_ROWS]
_GROUPS = {
    **dict.fromkeys(("clinical_scores", "subscales"), "assessments"),
    **dict.fromkeys(("protocols", "protocol_attributes"), "catalogue"),
}
_CHECK = "The table can be read. Rejected rows and doubtful values only warn. `cdss validate` reports the same."


@dg.multi_asset(
    name="read_inputs",
    specs=[
        table_spec(table, group=_GROUPS.get(table.name, "inputs"), how="Typed and validated from the input.")
        for table in INPUT_TABLES
    ],
    check_specs=[dg.AssetCheckSpec("input_is_sound", asset=t.name, description=_CHECK, blocking=True) for t in _READ],
    can_subset=True,
    required_resource_keys={"run"},
    backfill_policy=dg.BackfillPolicy.single_run(),
)
def inputs(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult[None] | dg.AssetCheckResult]:
    run: Run = context.resources.run
    with as_failure():
        findings = run.read_inputs().findings
        for table in INPUT_TABLES:
            if dg.AssetKey(table.name) in context.selected_asset_keys and not findings.messages("error"):
                yield dg.MaterializeResult(asset_key=table.name, metadata=whole_metadata(run, table))
        for check in sorted(context.selected_asset_check_keys):
            table_name = check.asset_key.to_user_string()
            problems = findings.messages("error", "warning", table=table_name)
            fatal = findings.messages("error", table=table_name)
            yield dg.AssetCheckResult(
                asset_key=check.asset_key,
                check_name=check.name,
                passed=not problems,
                severity=dg.AssetCheckSeverity.ERROR if fatal else dg.AssetCheckSeverity.WARN,
                metadata={"findings": "\n".join(problems + findings.messages("note", table=table_name)) or "none"},
            )
        findings.raise_errors()
