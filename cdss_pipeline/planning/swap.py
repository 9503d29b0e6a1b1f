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
    below: Mask
    trimmed: Mask
    targets: Mask
    swapped: Mask
    """The targets for which the pool has a substitute."""
    pool: Mask


def branches(*, available: Mask, prior: Mask, performed: Mask, settings: Settings) -> Ints:
    skipped = ~(prior & performed).any(axis=1) & settings.repeat_skipped_week
    conditions = [~available.any(axis=1), ~prior.any(axis=1), skipped]
    return np.select(conditions, [Branch.held, Branch.bootstrap, Branch.repeat], Branch.update)


def decide_swaps(scores: Floats, *, branch: Ints, prior: Mask, stopped: Mask, settings: Settings) -> Swaps:
    size = settings.protocols_per_week
    continuing = prior & ~stopped
    plan = first(continuing, highest_first(scores), size)
    below = rounded(scores - threshold(scores)[:, None]) < 0

    worst_first = lowest_first(scores)
    forced = ~(prior & below).any(axis=1) & settings.min_one_swap
    targets = ((plan & below) | first(plan, worst_first, forced.astype(int))) & (branch == Branch.update)[:, None]

    pool = ~np.isnan(scores) & ~prior
    spare = pool.sum(axis=1) - (size - plan.sum(axis=1))  # Filling the plan has first call on the pool.
    return Swaps(below, continuing & ~plan, targets, first(targets, worst_first, spare), pool)
