"""Aggregates over the rows that share a key. pandas and DuckDB take several times as long for many small groups."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdss_pipeline.arrays import NONE, Ints, Mask

_UNSAID = np.iinfo(np.int32).max


class Groups:
    """Each result has a value for each group, in order of key."""

    def __init__(self, keys: Ints) -> None:
        import pandas as pd  # Here, so that reading results does not wait for it.

        self.of, distinct = pd.factorize(keys, sort=True)
        self.size = len(distinct)

    def shared(self, values: NDArray[Any]) -> NDArray[Any]:
        """Of a value that is the same throughout a group."""
        result = np.empty(self.size, values.dtype)
        result[self.of] = values
        return result

    def any(self, true: Mask) -> Mask:
        return np.bincount(self.of[true], minlength=self.size) > 0

    def total(self, values: Ints | Mask) -> Ints:
        return self._reduced(np.add, values.astype(np.int64), 0)

    def days(self, day_bits: Ints) -> Ints:
        return self._reduced(np.bitwise_or, day_bits, 0)

    def greatest(self, values: Ints, *, where: Mask) -> Ints:
        """NONE for a group with no such row, as in `least`."""
        return self._reduced(np.maximum, np.where(where, values, NONE), NONE)

    def least(self, values: Ints, *, where: Mask) -> Ints:
        least = self._reduced(np.minimum, np.where(where, values, _UNSAID), _UNSAID)
        return np.where(least == _UNSAID, NONE, least)

    def _reduced(self, operation: np.ufunc, values: Ints, start: int) -> Ints:
        result = np.full(self.size, start, values.dtype)
        operation.at(result, self.of, values)
        return result
