"""The formulas for one patient and protocol, for notebooks. They call the engine's own code.

A missing value is None or NaN going in, and NaN coming out. The defaults are those of `cdss.yaml`.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cdss_pipeline.arrays import Floats
from cdss_pipeline.errors import CdssError
from cdss_pipeline.metrics import adherence, fit, trend
from cdss_pipeline.metrics import score as scoring
from cdss_pipeline.metrics import similarity as gower
from cdss_pipeline.settings import Settings
from cdss_pipeline.sources.tables.scales import PUBLISHED_MAXIMA

__all__ = [
    "deficits",
    "delta_dm",
    "delta_dm_series",
    "ppf",
    "ppf_contributions",
    "recent_adherence",
    "recent_adherence_series",
    "scores",
    "similarity",
    "smoothed_dm",
    "threshold",
]

Values = ArrayLike | Sequence[float | None]
_DEFAULTS = Settings()


def recent_adherence_series(values: Values, *, alpha: float = _DEFAULTS.alpha) -> Floats:
    """Recent adherence after each of a pair's sessions, oldest first. Values above 1 count as 1."""
    series = _series(values)
    if (series < 0).any():
        raise ValueError("Adherence cannot be negative.")
    return adherence.running_adherence(
        np.minimum(series, 1), np.zeros(len(series), int), alpha=_checked(alpha=alpha).alpha
    )


def recent_adherence(values: Values, *, alpha: float = _DEFAULTS.alpha) -> float:
    """The weighted mean in which the value i sessions before the latest weighs (1 − alpha)^i."""
    return _last(recent_adherence_series(values, alpha=alpha))


def delta_dm_series(
    values: Values,
    *,
    savgol_window: int = _DEFAULTS.savgol_window,
    savgol_order: int = _DEFAULTS.savgol_order,
    slope_window: int = _DEFAULTS.slope_window,
) -> Floats:
    """Delta DM after each of a pair's sessions, from that session and the earlier ones alone."""
    series = _series(values)
    windows = {"savgol_window": savgol_window, "savgol_order": savgol_order, "slope_window": slope_window}
    _checked(**windows)
    known = ~np.isnan(series)
    return trend.delta_dm(series[known], np.zeros(len(series), int), known.cumsum(), **windows)


def delta_dm(values: Values, **windows: int) -> float:
    """The Theil–Sen slope of the latest smoothed difficulty values. It takes the keywords of `delta_dm_series`."""
    return _last(delta_dm_series(values, **windows))


def smoothed_dm(
    values: Values, *, savgol_window: int = _DEFAULTS.savgol_window, savgol_order: int = _DEFAULTS.savgol_order
) -> Floats:
    """The Savitzky–Golay smoothing of a pair's difficulty values. Missing ones stay missing."""
    _checked(savgol_window=savgol_window, savgol_order=savgol_order)
    series = _series(values)
    known = ~np.isnan(series)
    series[known] = trend.smoothed(
        series[known], np.zeros(known.sum(), int), savgol_window=savgol_window, savgol_order=savgol_order
    )
    return series


def deficits(
    scores: Mapping[str, float | None],
    *,
    maxima: Mapping[str, float] | None = None,
    higher_is_worse: Collection[str] = _DEFAULTS.higher_is_worse,
) -> dict[str, float]:
    """Each subscale's deficit, 0 to 1. `maxima` are laid over the published instruments'."""
    known = {**PUBLISHED_MAXIMA, **(maxima or {})}
    values = _series(list(scores.values()))
    for name, value in zip(scores, values, strict=True):
        if name not in known or value < 0 or value > known[name]:
            raise ValueError(f"{name} is outside 0 to {known[name]}." if name in known else f"{name} has no maximum.")
    worse = np.array([name in higher_is_worse for name in scores])
    return dict(
        zip(scores, fit.deficits(values, np.array([known[name] for name in scores]), worse).tolist(), strict=True)
    )


def ppf(deficits: Mapping[str, float | None], attributes: Mapping[str, float]) -> float:
    """The cosine of a patient's deficits and a protocol's attributes, over the measured subscales of `attributes`."""
    return float(fit.ppf(*_vectors(deficits, attributes))[0, 0])


def ppf_contributions(deficits: Mapping[str, float | None], attributes: Mapping[str, float]) -> dict[str, float]:
    """Each subscale's share of `ppf`."""
    return dict(zip(attributes, fit.contributions(*_vectors(deficits, attributes))[0, 0].tolist(), strict=True))


def scores(
    recent_adherence: Values,
    delta_dm: Values,
    ppf: Values,
    *others: Values,
    weights: Sequence[float] = _DEFAULTS.weights,
    missing_metrics: str = _DEFAULTS.missing_metrics,
) -> Floats:
    """The scores of one patient's available protocols, from a value of each metric for each."""
    metrics = np.stack(list(map(_series, (recent_adherence, delta_dm, ppf, *others))))[:, None, :]
    return np.ravel(scoring.score(*metrics, settings=_checked(weights=tuple(weights), missing_metrics=missing_metrics)))


def threshold(scores: ArrayLike) -> float:
    """θ, the mean score of one patient's available protocols."""
    return float(scoring.threshold(_series(scores)[None])[0])


def similarity(attributes: pd.DataFrame) -> pd.DataFrame:
    """1 − Gower distance, from a row for each protocol of the catalogue and a column for each subscale."""
    return pd.DataFrame(gower.similarity(attributes.fillna(0).to_numpy(float)), attributes.index, attributes.index)


def _series(values: Values) -> Floats:
    series = np.array(values, dtype=float)
    if series.ndim != 1 or np.isinf(series).any():
        raise ValueError("Give a one-dimensional series of finite numbers.")
    return series


def _vectors(deficits: Mapping[str, float | None], attributes: Mapping[str, float]) -> tuple[Floats, Floats]:
    return _series([deficits.get(name) for name in attributes])[None], np.nan_to_num(
        _series(list(attributes.values()))
    )[None]


def _last(series: Floats) -> float:
    return float(series[-1]) if len(series) else np.nan


def _checked(**settings: Any) -> Settings:
    try:
        return _DEFAULTS.changed(settings, "argument")
    except CdssError as error:
        raise ValueError(str(error)) from None
