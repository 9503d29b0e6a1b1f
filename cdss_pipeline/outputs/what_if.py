"""What other settings would change: the same input and engine, run twice."""

from contextlib import ExitStack
from dataclasses import dataclass
from datetime import date

import pyarrow as pa

from cdss_pipeline.engine.run import Run, scratch_run
from cdss_pipeline.settings import ABOUT_READING, Settings


@dataclass(frozen=True)
class Comparison:
    weeks: list[tuple[date, int, int, int, int]]
    """The week, its plans, those that change, and its swaps before and after."""
    changes: list[tuple[date, str, list[int], list[int], str]]
    """The week, the patient, the protocols gained and lost, and what else differs."""


def compare_settings(run: Run, settings: Settings) -> Comparison:
    with ExitStack() as stack:
        other = run
        if any(getattr(run.settings, name) != getattr(settings, name) for name in ABOUT_READING):
            other = stack.enter_context(scratch_run(run.data, settings, run.home))
            other.believing = run.believing
        db = run.db
        db.register("before", _plans(run))
        other.settings = settings
        other.choose(run.weeks)
        db.register("after", _plans(other))
    both = "before FULL JOIN after USING (week, patient_id)"
    differs = "before.plan_id IS DISTINCT FROM after.plan_id"
    weeks = db.execute(
        f"""SELECT week, count(coalesce(before.plan_id, after.plan_id)), count(*) FILTER ({differs}),
               coalesce(sum(before.swaps), 0), coalesce(sum(after.swaps), 0)
        FROM {both} GROUP BY week ORDER BY week"""
    ).fetchall()

    def only_in(one: str, other: str) -> str:
        these, those = (f"coalesce({side}.protocols, [])" for side in (one, other))
        return f"list_sort([p FOR p IN {these} IF NOT list_contains({those}, p)])"

    changes = db.execute(
        f"""SELECT week, patient_id, {only_in("after", "before")} AS gained, {only_in("before", "after")} AS lost,
               CASE WHEN before.plan_id IS NULL THEN 'had no plan' WHEN after.plan_id IS NULL THEN 'has no plan'
                    WHEN (before.plan_start, before.plan_end) <> (after.plan_start, after.plan_end) THEN 'other dates'
                    WHEN before.planned_minutes <> after.planned_minutes THEN 'other dose'
                    WHEN gained = [] AND lost = [] THEN 'other days' ELSE '' END
        FROM {both} WHERE {differs} ORDER BY week, length(patient_id),
            patient_id"""
    ).fetchall()
    return Comparison(weeks, changes)


def _plans(run: Run) -> pa.Table:
    run.compute()
    return run.db.sql(
        """SELECT week, patient_id, plan_id, plan_start, plan_end, planned_minutes, swaps, protocols
        FROM patient_weeks JOIN patient_keys USING (patient_key) LEFT JOIN (
            SELECT week, patient_key, count(replaces) AS swaps, list(protocol_id) AS protocols
            FROM weekly_recommendations GROUP BY ALL) USING (week, patient_key)"""
    ).to_arrow_table()
