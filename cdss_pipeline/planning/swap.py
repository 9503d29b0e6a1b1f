"""Which protocols of the prior plan are dropped, and which are swapped. Arrays are plans × protocols."""

from dataclasses import dataclass

import numpy as np

from cdss_pipeline.arrays import Floats, Ints, Mask, first, rounded
from cdss_pipeline.metrics.score import threshold
from cdss_pipeline.planning.outcomes import Branch
from cdss_pipeline.planning.ranking import highest_first, lowest_first
from cdss_pipeline.settings import Settings


@dataclass(frozen=True)
class Swaps:
    carried: Mask
    below: Mask
    targets: Mask
    swapped: Mask
    """The targets for which the pool has a substitute."""


def branches(*, prior: Mask, performed: Mask, settings: Settings) -> Ints:
    skipped = ~(prior & performed).any(axis=1) & settings.repeat_skipped_week
    return np.select([~prior.any(axis=1), skipped], [Branch.bootstrap, Branch.repeat], Branch.update)


def carry(scores: Floats, *, continuing: Mask, pinned: Mask, size: Ints) -> Mask:
    """At most `size`: the pinned first, and then by rank."""
    rank = highest_first(scores)
    kept_by_order = first(pinned, rank, size)
    return kept_by_order | first(continuing & ~pinned, rank, size - kept_by_order.sum(axis=1))


def decide_swaps(
    scores: Floats,
    *,
    branch: Ints,
    prior: Mask,
    stopped: Mask,
    pinned: Mask,
    pool: Mask,
    size: Ints,
    settings: Settings,
) -> Swaps:
    carried = carry(scores, continuing=prior & ~stopped, pinned=pinned, size=size)
    below = rounded(scores - threshold(scores)[:, None]) < 0

    worst_first, movable = lowest_first(scores), carried & ~pinned & (branch == Branch.update)[:, None]
    forced = ~(prior & ~pinned & below).any(axis=1) & settings.min_one_swap
    targets = (movable & below) | first(movable, worst_first, forced.astype(int))

    spare = pool.sum(axis=1) - (size - carried.sum(axis=1))  # Filling the plan has first call on the pool.
    return Swaps(carried, below, targets, first(targets, worst_first, spare))
