"""Filling a plan and laying it out over the week. Days are bit sets, with Monday as bit 0."""

import numpy as np

from cdss_pipeline.arrays import Floats, Ints, Mask, first
from cdss_pipeline.planning.ranking import highest_first

DAY_BITS = np.array([1 << day for day in range(7)], np.uint8)
_LAST_DAY = np.array([0] + [1 << (days.bit_length() - 1) for days in range(1, 128)], dtype=np.uint8)


def day_set(weekdays: Mask) -> Ints:
    """From plans × weekdays."""
    days: Ints = (weekdays * DAY_BITS).sum(axis=1, dtype=np.uint8)
    return days


def weekly_plan(scores: Floats, *, carried: Mask, days: Ints, pool: Mask, size: Ints, per_day: Ints) -> Ints:
    """Each protocol's days, or 0 outside the plan.

    `carried` are the kept and pinned protocols and the substitutes. `per_day` is plans × weekdays.
    """
    rank = highest_first(scores)
    plan = carried | first(pool, rank, size - carried.sum(axis=1))
    size = plan.sum(axis=1)

    # The layout works on the plan's protocols alone, best ranked first.
    outside = ~np.take_along_axis(plan, rank, axis=1)
    members = np.take_along_axis(rank, np.argsort(outside, axis=1, kind="stable"), axis=1)[:, : size.max(initial=1)]
    inherited = np.take_along_axis(days * carried, members, axis=1).astype(np.uint8)
    laid_out = np.zeros(scores.shape, dtype=np.uint8)
    np.put_along_axis(laid_out, members, _lay_out(inherited, size, np.minimum(per_day, size[:, None])), axis=1)
    return laid_out


def _lay_out(days: Ints, size: Ints, per_day: Ints) -> Ints:
    width = days.shape[1]
    position = np.arange(width, dtype=np.int32)
    member = position < size[:, None]
    week = list(zip(DAY_BITS, per_day.T, strict=True))
    days = days & day_set(per_day > 0)[:, None]

    def load(plans: Ints) -> Ints:
        """Greater for more days, and for the worse ranked on a tie."""
        loads: Ints = np.bitwise_count(days[plans]).astype(np.int32) * width + position
        return loads

    # Losing or gaining a day changes no other protocol's load, so one ordering settles the whole day.
    for day, wanted in week:
        on_day = days & day > 0
        excess = on_day.sum(axis=1) - wanted
        plans = np.flatnonzero(excess > 0)
        days[plans] ^= day * first(on_day[plans], np.argsort(-load(plans), axis=1), excess[plans])
    for day, wanted in week:
        on_day = days & day > 0
        short = wanted - on_day.sum(axis=1)
        plans = np.flatnonzero(short > 0)
        days[plans] |= day * first((member & ~on_day)[plans], np.argsort(load(plans), axis=1), short[plans])
    for idle in range(width):
        plans = np.flatnonzero(member[:, idle] & (days[:, idle] == 0))
        busiest = load(plans).argmax(axis=1)
        days[plans, idle] = _LAST_DAY[days[plans, busiest]]
        days[plans, busiest] ^= days[plans, idle]
    return days
