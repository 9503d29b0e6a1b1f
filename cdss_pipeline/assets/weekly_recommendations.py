"""The proposed plans."""

import numpy as np
import pyarrow as pa

from cdss_pipeline.arrays import NONE, Ints
from cdss_pipeline.assets.common.choices import CHOICES_COME_FROM, choices
from cdss_pipeline.assets.holds import available
from cdss_pipeline.assets.session_lengths import SESSION_SECONDS, lengths, session_lengths
from cdss_pipeline.assets.stopped_protocols import stopped_protocols
from cdss_pipeline.assets.swap_decisions import replaced_columns, swap_decisions
from cdss_pipeline.assets.weekly_doses import protocols_per_day
from cdss_pipeline.engine.asset import weekly_asset
from cdss_pipeline.engine.batch import Batch
from cdss_pipeline.engine.context import Context
from cdss_pipeline.engine.verdict import Verdict, of_cells, of_plans, strays
from cdss_pipeline.planning.layout import DAY_BITS, weekly_plan
from cdss_pipeline.planning.outcomes import Outcome
from cdss_pipeline.planning.swap import carry
from cdss_pipeline.warehouse.input_tables import ORDERS
from cdss_pipeline.warehouse.schema import PAIR_KEY, Column, weekdays


@weekly_asset(
    row="a protocol of a patient's proposed plan",
    key=PAIR_KEY,
    columns=[
        weekdays("days", "Its weekdays").of("swap_decisions.prior_days", "weekly_doses.per_day", "scores.score"),
        Column("replaces", "INTEGER", "The protocol that was swapped out for it").of("swap_decisions.substitute"),
        SESSION_SECONDS.of("weekly_doses.session_seconds", "session_lengths.session_seconds"),
    ],
    deps=[*CHOICES_COME_FROM, swap_decisions, session_lengths, ORDERS],
    group="plans",
    code_version="1",
    published=True,
    figures={"patients": "count(DISTINCT patient_key)", "swaps": "count(replaces)"},
)
def weekly_recommendations(batch: Batch) -> pa.Table:
    """The pinned and kept protocols and the substitutes, filled up with the best ranked of the pool, and laid out so
    that each day has its number. Plans are proposals for a clinician to review.
    """
    given, decisions, replaced = choices(batch), batch.read(swap_decisions), replaced_columns(batch)
    continuing = (decisions["outcome"] == Outcome.kept) | (replaced != NONE)
    days = weekly_plan(
        given.scores,
        carried=carry(given.scores, continuing=continuing, pinned=given.pinned, size=given.size),
        days=_inherited(decisions["prior_days_bits"], replaced),
        pool=given.pool & ~continuing,
        size=given.size,
        per_day=protocols_per_day(batch),
    )
    seconds = _inherited(lengths(batch), replaced)
    return batch.table(days > 0, days_bits=days, replaces=batch.ids(replaced), session_seconds=seconds)


def _inherited(own: Ints, replaced: Ints) -> Ints:
    """A substitute has what its target would have had."""
    return np.where(replaced != NONE, np.take_along_axis(own, replaced, axis=1), own)


@weekly_recommendations.check
def plan_has_its_dose(batch: Batch) -> Verdict:
    """A plan has the dose's number of protocols if that many can be had, its number on each day, and its lengths."""
    rows, given = batch.read(weekly_recommendations), choices(batch)
    days, size = rows["days_bits"], rows.present.sum(axis=1)
    eligible = (given.pool | given.pinned | (given.prior & ~given.stopped)).sum(axis=1)
    sound = (size == np.minimum(given.size, eligible)) & (np.count_nonzero(days, axis=1) == size)
    for day, wanted in zip(DAY_BITS, protocols_per_day(batch).T, strict=True):
        sound &= np.count_nonzero(days & day, axis=1) == np.minimum(wanted, size)
    right_length = rows["session_seconds"] == _inherited(lengths(batch), replaced_columns(batch))
    return of_plans(batch, sound & (right_length | ~rows.present).all(axis=1))


@weekly_recommendations.check
def only_available_protocols(batch: Batch) -> Verdict:
    """A plan has only available protocols: every kept one and every substitute, and none dropped or swapped out."""
    rows, decisions, replaced = batch.read(weekly_recommendations), batch.read(swap_decisions), replaced_columns(batch)
    kept = decisions["outcome"] == Outcome.kept
    sound = rows.present & available(batch) & (kept | ~decisions.present) & (rows["replaces"] == batch.ids(replaced))
    return of_cells(batch, rows.present | kept | (replaced != NONE), sound) + strays(batch, rows)


@weekly_recommendations.check
def nothing_that_rests(batch: Batch) -> Verdict:
    """A protocol that rests is proposed only if an order keeps it."""
    resting = batch.read(stopped_protocols)["resting"]
    return of_cells(batch, batch.read(weekly_recommendations).present, ~resting | choices(batch).pinned)


@weekly_recommendations.sql_check
def orders_are_obeyed(context: Context) -> str:
    """A plan has nothing on a date that is off, the numbers and the length of the orders that win on its seven dates,
    and every available protocol that an order keeps, as far as it has places.
    """
    winners = ", ".join(
        f"first(orders.{number} ORDER BY orders.{number} IS NULL, from_date DESC NULLS LAST, place DESC) AS {number}"
        for number in ("protocols_per_day", "protocols_per_week", "session_seconds")
    )
    return f"""
        WITH plans AS (
            SELECT week, patient_key, list(protocol_id) AS proposed, flatten(list(weekdays)) AS sessions,
                   min(session_seconds) AS shortest, max(session_seconds) AS longest
            FROM weekly_recommendations SEMI JOIN orders USING (patient_key) JOIN day_sets ON bits = days_bits
            GROUP BY ALL
        ), dates AS (
            SELECT week, patient_key, plan_start + unnest(range(7))::INTEGER AS day, isodow(day) - 1 AS weekday
            FROM due_patients SEMI JOIN plans USING (week, patient_key)
        ), ordered AS (
            SELECT week, patient_key, weekday, bool_or(pause OR weekday IN days_off) AS off,
                   flatten(list(keep)) AS keep, {winners}
            FROM dates JOIN orders USING (patient_key)
            WHERE coalesce(from_date <= day, true) AND coalesce(until_date >= day, true)
            GROUP BY week, patient_key, weekday
        ), weeks AS (
            SELECT week, patient_key, flatten(list(keep)) AS named,
                   bool_and(that_day = 0
                            OR NOT off AND that_day = least(coalesce(protocols_per_day, that_day), size))
                       AS each_day_is_right,
                   min(protocols_per_week) AS protocols, count(protocols_per_week) = 7 AS protocols_all_week,
                   min(session_seconds) AS seconds, count(session_seconds) = 7 AS seconds_all_week
            FROM (SELECT *, len([d FOR d IN sessions IF d = weekday]) AS that_day, len(proposed) AS size
                  FROM ordered JOIN plans USING (week, patient_key))
            GROUP BY ALL
        )
        SELECT week, patient_key, [p FOR p IN named IF p IN allowed AND p NOT IN excluded] AS kept,
               each_day_is_right AND (list_has_all(proposed, kept) OR list_has_all(kept, proposed))
               AND coalesce(len(proposed) <= weeks.protocols, true) AND coalesce(longest <= seconds, true)
               AND (NOT protocols_all_week OR dose.protocols = least(weeks.protocols, list_sum(per_day)))
               AND (NOT seconds_all_week OR shortest = seconds) AS holds
        FROM weeks JOIN plans USING (week, patient_key) JOIN due_patients USING (week, patient_key)
        JOIN weekly_doses dose USING (week, patient_key),
             (SELECT list(protocol_id) AS allowed FROM allowed_protocols)"""
