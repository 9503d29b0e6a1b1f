"""Which protocol takes a swapped one's place."""

import numpy as np

from cdss_pipeline.arrays import NONE, Floats, Ints, Mask
from cdss_pipeline.planning.ranking import highest_first

NEAREST = 5


def choose_substitutes(swapped: Mask, *, pool: Mask, usage: Ints, similarity: Floats) -> Ints:
    """For each swapped protocol, the column of its substitute. Every plan's first swap is made at once, and so on."""
    most_similar = highest_first(similarity)
    substitutes = np.full(swapped.shape, NONE)
    waiting, pool = swapped.copy(), pool.copy()
    while len(plans := np.flatnonzero(waiting.any(axis=1))):
        target = waiting[plans].argmax(axis=1)
        candidates = most_similar[target]
        in_pool, used = pool[plans[:, None], candidates], usage[plans[:, None], candidates]
        eligible = in_pool & ((used == 0) | (in_pool.cumsum(axis=1, dtype=np.int32) <= NEAREST))
        least_used = np.where(eligible, used, np.iinfo(used.dtype).max).argmin(axis=1)
        chosen = candidates[np.arange(len(plans)), least_used]
        substitutes[plans, target] = chosen
        waiting[plans, target] = pool[plans, chosen] = False
    return substitutes
