"""A batch's session history as arrays, and where each plan's view of each pair begins and ends."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from cdss_pipeline.arrays import NONE, Floats, Ints, Mask, count_before, stretches
from cdss_pipeline.assets.session_history import session_history
from cdss_pipeline.engine.batch import Batch
from cdss_pipeline.engine.columns import numbers, of_patients
from cdss_pipeline.errors import CdssError

_DAYS = 100_000  # More than any day's number, so that pair × this + day sorts as the history does.


@dataclass(frozen=True)
class Series:
    """One value of each session. Per plan and protocol, `values[start:end]` are the pair's before `plan_start`."""

    values: Floats
    pairs: Ints
    starts: Ints
    ends: Ints

    def known(self) -> "Series":
        """Without the missing values."""
        known = ~np.isnan(self.values)
        before, kept = count_before(known), np.flatnonzero(known)
        return Series(self.values[kept], self.pairs[kept], before[self.starts], before[self.ends])

    def at_end(self, running: Floats) -> Floats:
        """Of a result for each value, the last that each plan sees; NaN if it sees none."""
        return np.where(self.ends > self.starts, running[self.ends - 1] if len(running) else np.nan, np.nan)

    def extremes(self) -> tuple[Floats, Floats]:
        """The least and the greatest value that each plan sees; NaN if it sees none."""
        import pandas as pd  # Here, so that reading results does not wait for it.

        if not len(self.values):
            return self.at_end(self.values), self.at_end(self.values)
        # First those of the stretches between one plan's day and the next, and then of a pair's stretches so far.
        cut = np.zeros(len(self.values) + 1, bool)
        cut[0] = cut[self.starts] = cut[self.ends] = True
        cuts = np.flatnonzero(cut[:-1])
        bounds = np.column_stack([-np.fmin.reduceat(self.values, cuts), np.fmax.reduceat(self.values, cuts)])
        so_far = pd.DataFrame(np.fmax(bounds, -np.inf)).groupby(self.pairs[cuts], sort=False).cummax().to_numpy()
        seen = count_before(cut[:-1])[self.ends] * (self.ends > self.starts)
        least, greatest = (np.append(np.nan, np.where(np.isinf(each), np.nan, each)).take(seen) for each in so_far.T)
        return -least, greatest


@dataclass(frozen=True)
class History:
    """Each batch remembers one, so it makes its long arrays on demand. Kept, they would double the history's memory."""

    rows: pa.Table
    allowed: Mask | slice
    """The rows of allowed protocols, which are those that positions count."""
    pair_lengths: Ints
    starts: Ints
    ends: Ints
    prior_week_starts: Ints

    @property
    def adherence(self) -> Series:
        return self._series("adherence")

    @property
    def difficulty(self) -> Series:
        return self._series("dm_value")

    @property
    def performed(self) -> Mask:
        return numbers(self.rows["performed"])[self.allowed]

    def _series(self, name: str) -> Series:
        pairs = np.repeat(np.arange(len(self.pair_lengths), dtype=np.int32), self.pair_lengths)
        return Series(numbers(self.rows[name])[self.allowed], pairs, self.starts, self.ends)


def read_history(batch: Batch) -> History:
    return batch.remembered(session_history, lambda: _read(batch))


def _read(batch: Batch) -> History:
    rows = of_patients(batch.tables[session_history.name], batch.keys)
    columns = batch.column_of(numbers(rows["protocol_id"]))
    allowed = columns != NONE if (columns == NONE).any() else slice(None)
    width = len(batch.protocols)
    pairs = (numbers(rows["patient_key"]).astype(np.int64) * width + columns)[allowed]
    order = pairs * _DAYS + numbers(rows["day"])[allowed]
    if (order[1:] < order[:-1]).any():
        raise CdssError("session_history is not in history order. Materialize it again.")

    # Protocols × plans, because keys in ascending order are found several times faster.
    wanted = (batch.numbers("patient_key").astype(np.int64) * width + np.arange(width)[:, None]) * _DAYS

    def position(day: Ints | int) -> Ints:
        return np.ascontiguousarray(np.searchsorted(order, wanted + day).T, np.int32)

    plan_start = batch.numbers("plan_start")
    _, lengths = stretches(pairs)
    return History(rows, allowed, lengths, position(0), position(plan_start), position(plan_start - 7))
