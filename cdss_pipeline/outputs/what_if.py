"""What other settings would change: the same input and engine, run twice."""

from dataclasses import dataclass
from datetime import date

from cdss_pipeline.engine.run import Run
from cdss_pipeline.settings import Settings


@dataclass(frozen=True)
class Comparison:
    weeks: list[tuple[date, int, int, int, int]]
    """The week, its plans, those that change, and its swaps before and after."""
    changes: list[tuple[date, str, list[int], list[int], str]]
    """The week, the patient, the protocols gained and lost, and what else differs."""


def compare_settings(run: Run, settings: Settings) -> Comparison:
    db, other = run.work.db, Run(run.data, settings, run.work)
    other.choose(run.weeks)
    for name, each in (("before", run), ("after", other)):
        each.compute()
        db.execute(
            f"""CREATE TEMP TABLE {name} AS
            SELECT week, patient_key, plan_id, plan_start, plan_end, session_seconds, swaps,
                   coalesce(protocols, []) AS protocols
            FROM patient_weeks LEFT JOIN (
                SELECT week, patient_key, count(replaces) AS swaps, list(protocol_id) AS protocols
                FROM weekly_recommendations GROUP BY ALL) USING (week, patient_key)"""
        )
    both = "before FULL JOIN after USING (week, patient_key)"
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
                    WHEN before.session_seconds <> after.session_seconds THEN 'other length'
                    WHEN gained = [] AND lost = [] THEN 'other days' ELSE '' END
        FROM {both} JOIN patient_keys USING (patient_key) WHERE {differs} ORDER BY week, length(patient_id),
            patient_id"""
    ).fetchall()
    return Comparison(weeks, changes)
