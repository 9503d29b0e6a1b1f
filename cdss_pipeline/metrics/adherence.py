"""Recent adherence.

Source: a pair's adherence values, in history order.
Window: all of them; the one i sessions before the latest weighs (1 − α)^i.
Missing: a missing value adds to neither sum but counts in i. With no value at all, the metric is missing.
"""

import numpy as np

from cdss_pipeline.arrays import Floats, Ints


def running_adherence(values: Floats, pairs: Ints, *, alpha: float) -> Floats:
    """Recent adherence after each session. Each pair's sessions lie together, oldest first."""
    known = np.flatnonzero(~np.isnan(values))
    if not len(known):
        return np.full(len(values), np.nan)
    known_pairs = pairs[known]
    gaps = np.diff(known)
    decay = np.zeros(len(known))
    decay[1:] = ((1 - alpha) ** np.arange(gaps.max(initial=0) + 1))[gaps] * (known_pairs[1:] == known_pairs[:-1])

    # A prefix scan solves the recurrence in log2(length) passes. Each result is made of its own pair's earlier
    # values alone, so it is the same to the last bit whatever else is in the array.
    weighted, weight = values[known], np.ones(len(known))
    reach = 1
    while decay.any():
        weighted[reach:] += decay[reach:] * weighted[:-reach]
        weight[reach:] += decay[reach:] * weight[:-reach]
        decay[reach:] = decay[reach:] * decay[:-reach]
        reach *= 2

    # Missing values after a known one shrink both sums alike, so the mean carries forward.
    latest = np.cumsum(~np.isnan(values)) - 1
    return np.where((latest >= 0) & (known_pairs[latest] == pairs), (weighted / weight)[latest], np.nan)
