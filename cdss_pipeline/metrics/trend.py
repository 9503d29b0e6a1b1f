"""Delta DM, the trend of difficulty.

Source: the `DM_VALUE`s of a pair's performed sessions, blanks left out.
Window: the Theil–Sen slope of the last `slope_window` values, after Savitzky–Golay smoothing.
Missing: one value gives 0, and none leaves the metric missing.
"""

from functools import lru_cache

import numpy as np

from cdss_pipeline.arrays import Floats, Ints, row_medians, stretches

_SLOPES_AT_ONCE = 100_000  # They then fit the processor's cache.


def delta_dm(
    values: Floats, starts: Ints, ends: Ints, *, savgol_window: int, savgol_order: int, slope_window: int
) -> Floats:
    """The trend of each series `values[start:end]`."""
    reach = max(savgol_window, slope_window + savgol_window // 2)  # Earlier values cannot affect the result.
    lengths = np.minimum(ends - starts, reach)
    trends = np.where(lengths > 0, 0.0, np.nan)
    for length in map(int, np.flatnonzero(np.bincount(lengths))):
        points = min(length, slope_window)
        if points < 2:
            continue
        smoother = _smoother(length, savgol_window, savgol_order)[-points:]
        earlier, later = np.triu_indices(points, 1)
        series = np.flatnonzero(lengths == length)
        for chunk in np.array_split(series, min(len(series), 1 + len(series) * len(later) // _SLOPES_AT_ONCE)):
            tails = values[ends[chunk] + np.arange(-length, 0)[:, None]]
            tails = tails - tails[-1]  # Makes a constant series exactly 0.
            smooth = np.zeros((points, len(chunk)))
            for position in range(length):  # BLAS would round differently for different batches.
                smooth += smoother[:, position, None] * tails[position]
            slopes = (smooth[later] - smooth[earlier]) / (later - earlier)[:, None]
            trends[chunk] = row_medians(np.ascontiguousarray(slopes.T))
    return trends


def smoothed(values: Floats, pairs: Ints, *, savgol_window: int, savgol_order: int) -> Floats:
    """Each pair's whole series, smoothed. A pair's values lie together."""
    firsts, lengths = stretches(pairs)
    starts, ends = np.repeat(firsts, lengths), np.repeat(firsts + lengths, lengths)
    windows = (np.minimum(savgol_window, ends - starts) - 1) | 1  # The largest odd number within both.
    smooth = values.copy()
    for window in map(int, np.unique(windows[windows > savgol_order])):
        # Each point takes its value from the window centred on it, or from its series' first or last window.
        points = np.flatnonzero(windows == window)
        first = np.clip(points - window // 2, starts[points], ends[points] - window)
        neighbours = values[first[:, None] + np.arange(window)]
        smooth[points] = (_fit(window, savgol_order)[points - first] * neighbours).sum(axis=1)
    return smooth


@lru_cache(maxsize=64)
def _fit(window: int, order: int) -> Floats:
    """Row i gives the least-squares polynomial's value at point i of a window.

    These are the coefficients of scipy's `savgol_filter`, whose import would add most of a second to every run.
    """
    basis = np.linalg.qr(np.polynomial.legendre.legvander(np.linspace(-1, 1, window), order)).Q
    projection: Floats = basis @ basis.T
    return projection


@lru_cache(maxsize=64)
def _smoother(length: int, savgol_window: int, savgol_order: int) -> Floats:
    """The filter is linear, so smoothing an identity gives its matrix."""
    series = np.repeat(np.arange(length), length)
    units = smoothed(np.eye(length).ravel(), series, savgol_window=savgol_window, savgol_order=savgol_order)
    return units.reshape(length, length).T
