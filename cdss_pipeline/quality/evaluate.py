"""Testing a stored table against its invariants."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import reduce
from operator import add

from cdss_pipeline.arrays import NONE
from cdss_pipeline.quality.verdict import Invariant, Verdict
from cdss_pipeline.steps.batch import Batch
from cdss_pipeline.steps.context import Context
from cdss_pipeline.warehouse.ledger import WHOLE
from cdss_pipeline.warehouse.schema import Table
from cdss_pipeline.warehouse.sql import Db, column, scalar

EXAMPLES = 3


@dataclass(frozen=True)
class CheckResult:
    invariant: Invariant
    week: date
    examined: int
    violating: int
    examples: tuple[str, ...]

    @property
    def passed(self) -> bool:
        return not self.violating

    def __str__(self) -> str:
        examples = f", such as {'; '.join(self.examples)}" if self.examples else ""
        return f"{self.violating:,} of {self.examined:,} rows violate it{examples}"


def evaluate_weeks(context: Context, invariants: Sequence[Invariant]) -> list[CheckResult]:
    def test(batch: Batch) -> list[Verdict]:
        return [invariant.test(batch) for invariant in invariants if callable(invariant.test)]

    results = []
    for invariant, verdicts in zip(invariants, zip(*context.map_batches(test), strict=True), strict=True):
        verdict = reduce(add, verdicts)
        for index, week in enumerate(context.weeks):
            violations = verdict.violations[verdict.violations[:, 0] == index]
            examples = tuple(_example(context.work.db, key, protocol) for _, key, protocol in violations[:EXAMPLES])
            results.append(CheckResult(invariant, week, int(verdict.examined[index]), len(violations), examples))
    return results


def evaluate_whole(db: Db, table: Table, invariant: Invariant) -> CheckResult:
    violations = f"(FROM ({invariant.test}) WHERE holds IS NOT TRUE)"
    examined, violating = (scalar(db, f"SELECT count(*) FROM {rows}") for rows in (table.name, violations))
    query = f"SELECT example::VARCHAR FROM ({table.readable(violations)} LIMIT {EXAMPLES}) example"
    return CheckResult(invariant, WHOLE, examined, violating, tuple(column(db, query)) if violating else ())


def _example(db: Db, patient_key: int, protocol: int) -> str:
    patient = scalar(db, f"SELECT any_value(patient_id) FROM patient_keys WHERE patient_key = {patient_key}")
    return f"patient {patient}" + ("" if protocol == NONE else f", protocol {protocol}")
