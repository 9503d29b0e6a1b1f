"""The score, and the threshold θ.

Source: the weighted sum of the metrics. θ is its mean over the available protocols.
Missing: a missing metric counts as 0, or first as its median over the patient's available protocols.
Arrays are patients × protocols. Metrics, and the scores that θ takes, are NaN where a protocol is not available.
"""

from functools import reduce

import numpy as np

from cdss_pipeline.arrays import Floats, row_medians
from cdss_pipeline.settings import Settings


def components(*metrics: Floats, settings: Settings) -> list[Floats]:
    """The weighted terms of the score, from the metrics in the order of `weights`."""

    def as_counted(metric: Floats) -> Floats:
        stand_in = np.nan_to_num(row_medians(metric))[:, None] if settings.missing_metrics == "patient_median" else 0
        return np.where(np.isnan(metric), stand_in, metric)

    return [weight * as_counted(metric) for weight, metric in zip(settings.weights, metrics, strict=True)]


def score(*metrics: Floats, settings: Settings) -> Floats:
    return reduce(np.add, components(*metrics, settings=settings))


def threshold(scores: Floats) -> Floats:
    available = np.count_nonzero(~np.isnan(scores), axis=1)
    mean: Floats = np.nansum(scores, axis=1) / np.where(available > 0, available, np.nan)
    return mean
