"""Filling a plan and laying it out over the week. Days are bit sets, with Monday as bit 0."""

import numpy as np

from cdss_pipeline.arrays import Floats, Ints, Mask, first
from cdss_pipeline.planning.ranking import highest_first
from cdss_pipeline.settings import Settings

_LAST_DAY = np.array([0] + [1 << (days.bit_length() - 1) for days in range(1, 128)], dtype=np.uint8)


def weekly_plan(scores: Floats, *, carried: Mask, days: Ints, pool: Mask, settings: Settings) -> Ints:
    """Each protocol's days, or 0 outside the plan. `carried` are the kept protocols and the substitutes."""
    rank = highest_first(scores)
    plan = carried | first(pool, rank, settings.protocols_per_week - carried.sum(axis=1))

    # The layout works on the plan's protocols alone, best ranked first.
    outside = ~np.take_along_axis(plan, rank, axis=1)
    members = np.take_along_axis(rank, np.argsort(outside, axis=1, kind="stable"), axis=1)
    members = members[:, : settings.protocols_per_week]
    inherited = np.take_along_axis(days * carried, members, axis=1).astype(np.uint8)
    laid_out = np.zeros(scores.shape, dtype=np.uint8)
    np.put_along_axis(laid_out, members, _lay_out(inherited, plan.sum(axis=1), settings), axis=1)
    return laid_out


def _lay_out(days: Ints, size: Ints, settings: Settings) -> Ints:
    width = days.shape[1]
    position = np.arange(width, dtype=np.int32)
    member = position < size[:, None]
    per_day = np.minimum(settings.protocols_per_day, size)
    week = [np.uint8(1 << day) for day in range(settings.days_per_week)]
    days = days & np.uint8(sum(week))

    def load(plans: Ints) -> Ints:
        """Greater for more days, and for the worse ranked on a tie."""
        loads: Ints = np.bitwise_count(days[plans]).astype(np.int32) * width + position
        return loads

    # Losing or gaining a day changes no other protocol's load, so one ordering settles the whole day.
    for day in week:
        on_day = days & day > 0
        excess = on_day.sum(axis=1) - per_day
        plans = np.flatnonzero(excess > 0)
        days[plans] ^= day * first(on_day[plans], np.argsort(-load(plans), axis=1), excess[plans])
    for day in week:
        on_day = days & day > 0
        short = per_day - on_day.sum(axis=1)
        plans = np.flatnonzero(short > 0)
        days[plans] |= day * first((member & ~on_day)[plans], np.argsort(load(plans), axis=1), short[plans])
    for idle in range(width):
        plans = np.flatnonzero(member[:, idle] & (days[:, idle] == 0))
        busiest = load(plans).argmax(axis=1)
        days[plans, idle] = _LAST_DAY[days[plans, busiest]]
        days[plans, busiest] ^= days[plans, idle]
    return days
