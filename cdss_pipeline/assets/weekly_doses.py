"""Each patient's weekly dose, and where each number came from."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cdss_pipeline.arrays import NONE, Floats, Ints, Mask
from cdss_pipeline.assets.due_patients import due_patients
from cdss_pipeline.assets.ordered_doses import ordered_doses
from cdss_pipeline.assets.prescribed_doses import DOSE_WEEK, prescribed_doses
from cdss_pipeline.engine.asset import weekly_asset
from cdss_pipeline.engine.batch import Batch
from cdss_pipeline.engine.columns import lists, numbers
from cdss_pipeline.engine.verdict import Verdict, of_plans
from cdss_pipeline.planning.dose import Said, standard_dose, weekly_dose
from cdss_pipeline.planning.outcomes import Source
from cdss_pipeline.warehouse.schema import PLAN_KEY, Column, choice

_PROTOCOLS = ("prescribed_doses.protocols", "ordered_doses.protocols")
_PER_DAY = ("prescribed_doses.per_day", "ordered_doses.per_day", "ordered_doses.off")
_SECONDS = ("prescribed_doses.shortest", "ordered_doses.seconds")


@weekly_asset(
    row="a patient's dose for a week",
    key=PLAN_KEY,
    columns=[
        Column("protocols", "INTEGER", "Protocols in the week").of(*_PROTOCOLS),
        Column("per_day", "INTEGER[]", "Protocols on each weekday, Monday first").of(*_PER_DAY),
        Column("session_seconds", "INTEGER", "The length for a protocol that has no greater one of its own").of(
            *_SECONDS
        ),
        Column("longest_seconds", "INTEGER", "The most that a protocol's own length may be").of(
            "ordered_doses.seconds"
        ),
        choice("protocols_from", Source, "What set `protocols`").of(*_PROTOCOLS),
        choice("per_day_from", Source, "What last changed `per_day`").of(*_PER_DAY),
        choice("seconds_from", Source, "What set `session_seconds`").of(*_SECONDS),
        DOSE_WEEK.of("prescribed_doses.dose_week"),
        Column("pinned", "INTEGER[]", "The allowed protocols, not excluded, that an order keeps").of(
            "ordered_doses.kept"
        ),
        Column("unkept", "INTEGER[]", "Those that an order keeps, but that are excluded or not allowed").of(
            "ordered_doses.kept"
        ),
        Column("days_off", "INTEGER[]", "The weekdays that an order pauses or names").of("ordered_doses.off"),
        Column(
            "reduced_by_order", "BOOLEAN", "Whether an order asks for less than the standard or the prescription"
        ).of(*_PROTOCOLS, *_PER_DAY, *_SECONDS),
    ],
    deps=[due_patients, prescribed_doses, ordered_doses],
    group="dose",
    code_version="1",
    published=True,
    settings=["dose", "protocols_per_week", "protocols_per_day", "days_per_week", "session_seconds"],
    figures={"mean_sessions": "avg(list_sum(per_day))", "reduced_by_order": "count_if(reduced_by_order)"},
)
def weekly_doses(batch: Batch) -> pa.Table:
    """The standard dose, lowered to what was prescribed in the dose week. Orders then replace its numbers, up or down.

    The number of protocols and the length are each the least of their values on the plan's seven dates.
    """
    orders = batch.read(ordered_doses)
    off = orders.lists("off", 7) == 1
    dose = weekly_dose(_prescribed(batch), _ordered(batch), off, batch.settings)
    kept = orders.of_each_plan("kept")
    pinned = batch.listed(kept) & ~batch.listed(batch.due["excluded"])
    return batch.rows(
        **vars(dose) | {"per_day": pa.FixedSizeListArray.from_arrays(dose.per_day.ravel(), 7)},
        dose_week=batch.read(prescribed_doses).of_each_plan("dose_week"),
        pinned=lists(pinned, batch.protocols[np.nonzero(pinned)[1]]),
        unkept=_unkept(batch, kept, pinned),
        days_off=lists(off, np.nonzero(off)[1]),
    )


def _unkept(batch: Batch, kept: pa.ChunkedArray, pinned: Mask) -> pa.ListArray:
    """They change no plan. They are part of the result so that a new order makes a revision, whose page tells of it."""
    plans, ids = numbers(pc.list_parent_indices(kept)), numbers(pc.list_flatten(kept))
    columns = batch.column_of(ids)
    unmet = (columns == NONE) | ~pinned[plans, columns]
    return pa.ListArray.from_arrays(np.searchsorted(plans[unmet], np.arange(len(pinned) + 1)), ids[unmet])


def pins(batch: Batch) -> Mask:
    return batch.listed(batch.read(weekly_doses).of_each_plan("pinned"))


def protocols_per_day(batch: Batch) -> Ints:
    """Plans × weekdays."""
    return np.nan_to_num(batch.read(weekly_doses).lists("per_day", 7)).astype(np.int32)


def _prescribed(batch: Batch) -> Said:
    def for_the_week(values: Ints) -> Floats:
        return np.where(values == NONE, np.nan, values)[:, None]

    rows = batch.read(prescribed_doses)
    return Said(for_the_week(rows["protocols"]), rows.lists("per_day", 7), for_the_week(rows["shortest"]))


def _ordered(batch: Batch) -> Said:
    return Said(*(batch.read(ordered_doses).lists(name, 7) for name in ("protocols", "per_day", "seconds")))


@weekly_doses.check
def never_above_what_was_prescribed(batch: Batch) -> Verdict:
    """No number of the dose is above the standard, or above what the dose week had, unless an order gives it."""
    rows, standard = batch.read(weekly_doses), standard_dose(batch.settings)
    prescribed, ordered = _prescribed(batch), _ordered(batch)

    def within(value: Ints, usual: Floats, was: Floats, order: Floats) -> Mask:
        limit = np.where(np.isnan(order), np.fmin(usual, was), order)
        on_every_day: Mask = np.count_nonzero(value > limit, axis=1) == 0
        return on_every_day

    return of_plans(
        batch,
        rows.present
        & within(rows["protocols"][:, None], standard.protocols, prescribed.protocols, ordered.protocols)
        & within(protocols_per_day(batch), standard.per_day, prescribed.per_day, ordered.per_day)
        & within(rows["session_seconds"][:, None], standard.seconds, prescribed.seconds, ordered.seconds),
    )
