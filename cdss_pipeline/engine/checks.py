"""Checks, and what they find in each week."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from cdss_pipeline.arrays import NONE, repeated
from cdss_pipeline.engine.batch import Batch
from cdss_pipeline.engine.context import Context
from cdss_pipeline.engine.verdict import Verdict, of_rows
from cdss_pipeline.messages import listed
from cdss_pipeline.warehouse.schema import PAIR_KEY, PLAN_KEY, Table
from cdss_pipeline.warehouse.sql import scalar

EXAMPLES = 3
_OUR_FAULT = "This is a fault in the software or in its working files. Run again, and report it if it recurs."


@dataclass(frozen=True)
class CheckResult:
    check: str
    week: date | None
    """None for a table that has no weeks."""
    examined: int
    violating: int
    examples: tuple[str, ...] = ()
    """These and `message` may name patients."""
    message: str = ""
    """The cause and the remedy, for a fault that lies in the input."""
    blocking: bool = True
    """Whether a failure stops the run. One that does not has been dealt with, as by holding its patients."""

    @property
    def passed(self) -> bool:
        return not self.violating

    @property
    def blocks(self) -> bool:
        return self.blocking and not self.passed


@dataclass(frozen=True)
class Check:
    name: str
    meaning: str
    evaluate: Callable[[Context], Sequence[CheckResult]]
    """Gives a result for each of the context's weeks, or just one for a table that has no weeks."""


def batch_check(test: Callable[[Batch], Verdict], name: str = "", meaning: str = "") -> Check:
    name = name or test.__name__

    def evaluate(context: Context) -> list[CheckResult]:
        verdict, results = reduce(add, context.map_batches(test)), []
        for index, week in enumerate(context.weeks):
            violations = verdict.violations[verdict.violations[:, 0] == index]
            examples = tuple(_example(context, key, protocol) for _, key, protocol in violations[:EXAMPLES])
            results.append(CheckResult(name, week, int(verdict.examined[index]), len(violations), examples))
        return results

    return Check(name, meaning or _meaning(test), evaluate)


def query_check(query: Callable[[Context], str], name: str = "", meaning: str = "") -> Check:
    name = name or query.__name__

    def evaluate(context: Context) -> list[CheckResult]:
        rows = context.db.sql(query(context))
        week, patient, protocol = (
            column if column in rows.columns else f"{absent} AS {column}"
            for column, absent in (("week", "NULL::DATE"), ("patient_key", NONE), ("protocol_id", NONE))
        )
        judged = f"(SELECT {week}, {patient}, {protocol}, holds IS NOT TRUE AS bad FROM ({query(context)}))"
        counts = dict.fromkeys(context.weeks if week == "week" else [None], (0, 0))
        for each, examined, violating in context.db.execute(
            f"SELECT week, count(*), count_if(bad) FROM {judged} GROUP BY week"
        ).fetchall():
            counts[each] = examined, violating
        examples: dict[date | None, tuple[str, ...]] = dict.fromkeys(counts, ())
        if any(violating for _, violating in counts.values()):
            first = f"FROM {judged} WHERE bad QUALIFY row_number() OVER (PARTITION BY week) <= {EXAMPLES} ORDER BY ALL"
            for each, key, protocol_id, _ in context.db.execute(first).fetchall():
                examples[each] += (_example(context, key, protocol_id),)
        return [CheckResult(name, each, *counts[each], examples[each]) for each in counts]

    return Check(name, meaning or _meaning(query), evaluate)


def key_check(table: Table) -> Check:
    name, key = "keys_are_unique", ", ".join(column.stored_name for column in table.key)
    meaning = f"No two rows share {', '.join(column.name for column in table.key)}"

    def on_arrays(batch: Batch) -> Verdict:
        rows = batch.read(table)
        keys = rows.plan.astype(np.int64) * 2**32 + (rows.values("protocol_id") if table.key == PAIR_KEY else 0)
        return of_rows(batch, rows, (rows.plan != NONE) & ~np.isin(keys, repeated(keys)))

    if table.key in (PLAN_KEY, PAIR_KEY):
        return batch_check(on_arrays, name, f"{meaning}, and each belongs to a patient who is due.")
    return query_check(
        lambda _: f"SELECT {key}, count(*) = 1 AS holds FROM {table.name} GROUP BY ALL", name, f"{meaning}."
    )


def describe_failures(table: Table, checks: Sequence[Check], results: Sequence[CheckResult]) -> str:
    """Empty if nothing blocks the run."""
    lines: list[str] = []
    for check in checks:
        failed = [result for result in results if result.check == check.name and result.blocks]
        if failed and failed[0].message:
            lines += dict.fromkeys(result.message for result in failed)
        elif failed:
            first = failed[0]
            weeks = f" for week {listed(result.week for result in failed)}" if first.week else ""
            examples = f", such as {'; '.join(first.examples)}" if first.examples else ""
            lines += [
                f"The check {table.name}.{check.name} failed{weeks}.",
                f"It requires: {check.meaning}",
                f"{first.violating:,} of {first.examined:,} rows violate it{examples}.",
                _OUR_FAULT,
            ]
    return "\n".join(lines)


def _meaning(function: Callable[..., Any]) -> str:
    return " ".join((inspect.getdoc(function) or "").split())


def _example(context: Context, patient_key: int, protocol: int) -> str:
    patient = scalar(context.db, f"SELECT any_value(patient_id) FROM patient_keys WHERE patient_key = {patient_key}")
    return ", ".join(
        [f"patient {patient}"] * int(patient_key != NONE) + [f"protocol {protocol}"] * int(protocol != NONE)
    )
