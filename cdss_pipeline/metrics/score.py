"""The score, and the threshold θ.

Source: the weighted sum of recent adherence, delta DM and PPF. θ is its mean over the available protocols.
Missing: a missing metric counts as 0, or first as its median over the patient's available protocols.
Arrays are patients × protocols, and NaN where a protocol is not available.
"""

import numpy as np

from cdss_pipeline.arrays import Floats, row_medians
from cdss_pipeline.settings import Settings


def components(adherence: Floats, delta_dm: Floats, ppf: Floats, *, settings: Settings) -> list[Floats]:
    """The three weighted terms of the score."""
    metrics = [adherence, delta_dm]
    if settings.missing_metrics == "patient_median":
        metrics = [np.where(np.isnan(metric), row_medians(metric)[:, None], metric) for metric in metrics]
    counted = [np.where(np.isnan(metric), 0, metric) for metric in metrics]
    return [weight * metric for weight, metric in zip(settings.weights, [*counted, ppf], strict=True)]


def score(adherence: Floats, delta_dm: Floats, ppf: Floats, *, settings: Settings) -> Floats:
    from_adherence, from_trend, from_fit = components(adherence, delta_dm, ppf, settings=settings)
    return from_adherence + from_trend + from_fit


def threshold(scores: Floats) -> Floats:
    available = np.count_nonzero(~np.isnan(scores), axis=1)
    mean: Floats = np.nansum(scores, axis=1) / np.where(available > 0, available, np.nan)
    return mean
