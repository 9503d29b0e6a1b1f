"""Recent adherence.

Source: a pair's adherence values, in history order.
Window: all of them; the one i sessions before the latest weighs (1 − α)^i.
Missing: a missing value adds to neither sum but counts in i. With no value at all, the metric is missing.
"""

import numpy as np

from cdss_pipeline.arrays import Floats, Ints, stretches


def running_adherence(values: Floats, pairs: Ints, *, alpha: float) -> Floats:
    """Recent adherence after each session. Each pair's sessions lie together, oldest first."""
    firsts, lengths = stretches(pairs)
    longest_first = np.argsort(-lengths)
    firsts, lengths = firsts[longest_first], lengths[longest_first]

    # The recurrence takes every pair's first session at once, then every pair's second, and so on.
    running = np.empty(len(values))
    mean, weight = np.full(len(firsts), np.nan), np.zeros(len(firsts))
    for number, going in enumerate(np.searchsorted(-lengths, -np.arange(lengths[0]))):
        sessions, mean, weight = firsts[:going] + number, mean[:going], weight[:going]
        value = values[sessions]
        weight = weight * (1 - alpha) + ~np.isnan(value)
        updated = mean + (value - mean) / np.maximum(weight, 1)
        # With one of the two missing, the other stands.
        running[sessions] = mean = np.where(np.isnan(updated), np.fmax(mean, value), updated)
    return running
