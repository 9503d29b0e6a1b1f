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
    smooth = values.copy()
    for length in np.unique(lengths):  # Series of one length are filtered together.
        places = firsts[lengths == length] + np.arange(length)[:, None]
        smooth[places] = _filtered(values[places], savgol_window, savgol_order)
    return smooth


@lru_cache(maxsize=64)
def _smoother(length: int, savgol_window: int, savgol_order: int) -> Floats:
    """The filter is linear, so smoothing an identity gives its matrix."""
    return _filtered(np.eye(length), savgol_window, savgol_order)


def _filtered(columns: Floats, savgol_window: int, savgol_order: int) -> Floats:
    longest = min(savgol_window, len(columns))
    window = longest if longest % 2 else longest - 1
    if window <= savgol_order:
        return columns
    from scipy.signal import savgol_filter  # It takes most of a second, which `explain` and `export` need not wait.

    smooth: Floats = savgol_filter(columns, window, savgol_order, axis=0)
    return smooth
