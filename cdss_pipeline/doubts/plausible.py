"""Sessions and prescriptions are plausible as a rule, in the whole table and in each week that a plan reads."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from cdss_pipeline.doubts.doubt import Doubt
from cdss_pipeline.doubts.row_rules import RULES, Rule
from cdss_pipeline.engine.context import Context

LEAST_ODD_ROWS = 8
MOST_PATIENTS = 500  # A share is as plain in a sample as in the whole, which would take seconds to join.
STANDS_OUT = 0.25  # How much odder than an implausible table a week must be to be a doubt of its own.


@dataclass(frozen=True)
class Tally:
    """Rows of all patients but the one who has the most odd ones."""

    examined: int = 0
    odd: int = 0

    @property
    def share(self) -> float:
        return self.odd / max(self.examined, 1)


def implausible_rows(context: Context) -> Iterator[Doubt]:
    tallies: dict[Rule, dict[date | None, Tally]] = {rule: {} for rule in RULES}
    for number, week, examined, odd in context.db.execute(_tallies(context)).fetchall():
        tallies[RULES[number]][week] = Tally(examined, odd)
    read = [week for week in context.weeks if week <= context.today or context.provisional]
    for rule, by_week in tallies.items():
        whole, floor = by_week.pop(None, Tally()), 0.0
        if not rule.relative and _is_broken(rule, whole, Tally()):
            floor = whole.share + STANDS_OUT
            yield _doubt(rule, rule.name, None, whole, "")
        # A fault that lasts is one doubt, named by its first week, so that it is accepted once.
        began, usual = None, Tally()
        for week, tally in by_week.items():
            if _is_broken(rule, tally, usual):
                began = began or week
                if week in read and tally.share > floor:
                    before = f", against {usual.share:.0%} in earlier weeks" if usual.examined else ""
                    yield _doubt(rule, f"{rule.name}, from {began}", week, tally, before)
            elif tally.examined >= LEAST_ODD_ROWS and tally.share <= _limit(rule, usual):
                began, usual = None, Tally(usual.examined + tally.examined, usual.odd + tally.odd)


def _limit(rule: Rule, usual: Tally) -> float:
    if not rule.relative:
        return rule.limit
    return usual.share + rule.limit * (1 - usual.share) if usual.examined else 1


def _is_broken(rule: Rule, tally: Tally, usual: Tally) -> bool:
    unusual = tally.odd - (usual.share * tally.examined if rule.relative else 0)
    return unusual >= LEAST_ODD_ROWS and tally.share > _limit(rule, usual)


def _doubt(rule: Rule, subject: str, week: date | None, tally: Tally, before: str) -> Doubt:
    seen = f"{'in the prior week, ' if week else ''}about {tally.share:.0%} of {rule.seen}{before}"
    return Doubt(
        kind="values",
        input_table=rule.table,
        subject=subject,
        week=week,
        size=tally.share,
        seen=seen,
        advice=rule.advice,
    )


def _tallies(context: Context) -> str:
    """For each rule, a row for each week whose plans have such rows in their prior week, and one (NULL) for all."""

    def counts(table: str) -> str:
        each = (
            f"{{rule: {number}, examined: count_if({rule.examined}), odd: count_if({rule.examined} AND {rule.odd})}}"
            for number, rule in enumerate(RULES)
            if rule.table == table
        )
        return f"""SELECT patient_key, unnest([{", ".join(each)}], recursive := true),
                CASE WHEN day BETWEEN start_date AND coalesce(end_date, day)
                     THEN date_trunc('week', day - anchor_offset)::DATE + 7 END AS week
            FROM sampled_{table} GROUP BY patient_key, week"""

    return f"""
        WITH sample AS MATERIALIZED (
            SELECT patient_key, start_date, end_date, {context.anchor_offset} AS anchor_offset
            FROM patients JOIN patient_keys USING (patient_key)
            ORDER BY patient_key IN (SELECT patient_key FROM enrolled) DESC, md5(patient_id) LIMIT {MOST_PATIENTS}
        ), sampled_prescriptions AS MATERIALIZED (
            -- A start that is not before the end does not say when it was in force.
            SELECT *, coalesce(CASE WHEN ends <= starts THEN recorded_on END, starts::DATE) AS day
            FROM prescriptions JOIN sample USING (patient_key) LEFT JOIN protocols USING (protocol_id)
        ), played AS MATERIALIZED (
            FROM sessions JOIN sample USING (patient_key) LEFT JOIN protocols USING (protocol_id) WHERE performed
        ), sampled_sessions AS (
            SELECT played.*, session_date::DATE AS day, starts, weekday,
                   played.protocol_id IN (SELECT protocol_id FROM played WHERE dm_value IS NOT NULL) AS game_adapts
            FROM played LEFT JOIN sampled_prescriptions USING (patient_key, prescription_id)
        ), counts AS MATERIALIZED (
            SELECT rule, week, patient_key, examined, coalesce(odd, 0) AS odd
            FROM ({counts("sessions")} UNION ALL {counts("prescriptions")}) WHERE examined > 0
        ), by_patient AS (
            FROM counts WHERE week IS NOT NULL
            UNION ALL SELECT rule, NULL, patient_key, sum(examined), sum(odd) FROM counts GROUP BY ALL
        )
        SELECT rule, week, sum(examined) - arg_max(examined, (odd, -examined)), sum(odd) - max(odd)
        FROM by_patient GROUP BY rule, week ORDER BY rule, week"""
