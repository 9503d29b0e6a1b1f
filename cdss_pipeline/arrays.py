"""Array types, and the few array operations that several formulas share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

DECIMALS = 9
NONE = -1  # In an array of positions.


def rounded(values: Floats) -> Floats:
    """Values as they are compared, so that floating-point noise never decides a plan."""
    return np.round(values, DECIMALS)


def first(mask: Mask, order: Ints, count: Ints | int) -> Mask:
    """In each row, the first `count` true cells, visiting the columns in that row's `order`."""
    visited = np.take_along_axis(mask, order, axis=1)
    visited &= visited.cumsum(axis=1, dtype=np.int32) <= np.reshape(count, (-1, 1))
    chosen = np.empty_like(mask)
    np.put_along_axis(chosen, order, visited, axis=1)
    return chosen


def row_medians(values: Floats) -> Floats:
    """Each row's median, NaN left out. Sorting is several times faster than `nanmedian`."""
    known = np.count_nonzero(~np.isnan(values), axis=1)
    ordered = np.sort(values, axis=1)
    rows = np.arange(len(values))
    medians: Floats = (ordered[rows, (known - 1) // 2] + ordered[rows, known // 2]) / 2
    return medians


def repeated(values: Ints) -> Ints:
    """The values that occur more than once, in order."""
    # The stable sort merges the runs that are already in order, and is several times slower if there are many.
    runs = np.count_nonzero(values[1:] < values[:-1]) + 1
    ordered = np.sort(values, kind="stable" if runs <= 100 else None)
    again: Ints = ordered[1:][ordered[1:] == ordered[:-1]]
    return again[np.r_[True, again[1:] != again[:-1]]] if len(again) else again


def count_before(mask: Mask) -> Ints:
    """At each position, and one past the last, how many earlier ones are true."""
    counts = np.zeros(len(mask) + 1, np.int32)
    np.cumsum(mask, dtype=np.int32, out=counts[1:])
    return counts


def stretches(labels: Ints) -> tuple[Ints, Ints]:
    """Where each stretch of equal labels begins, and its length."""
    firsts = np.flatnonzero(np.r_[True, labels[1:] != labels[:-1]])
    return firsts, np.diff(firsts, append=len(labels))
