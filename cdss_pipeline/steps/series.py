"""A batch's session history as arrays, and where each plan's view of each pair begins and ends."""

from dataclasses import dataclass

import numpy as np

from cdss_pipeline.arrays import Floats, Ints, Mask, count_before
from cdss_pipeline.errors import CdssError
from cdss_pipeline.steps.batch import KEYS_PER_BATCH, Batch, day_number
from cdss_pipeline.warehouse.input_tables import SESSION_HISTORY
from cdss_pipeline.warehouse.sql import scalar

# A sort key packs the patient (16 bits, within the batch), the protocol (31) and the day (16).
_DAY_BITS = 16
_PATIENT_SHIFT = 47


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


@dataclass(frozen=True)
class History:
    adherence: Series
    difficulty: Series
    performed: Mask
    prior_week_starts: Ints


def read_history(batch: Batch) -> History:
    return batch.remembered(SESSION_HISTORY, lambda: _read(batch))


def _read(batch: Batch) -> History:
    plan_start, keys = batch.numbers("plan_start"), batch.numbers("patient_key")
    needed = plan_start[plan_start > batch.numbers("start_date")].max(initial=0)
    if needed > day_number(scalar(batch.db, "SELECT day FROM history_horizon")):
        raise CdssError("session_history was built before these plans start. Materialize it again, with the inputs.")
    low, high = (int(keys[0]), int(keys[-1])) if len(keys) else (0, 0)
    assert high - low < KEYS_PER_BATCH
    rows = batch.fetch(
        f"""SELECT (patient_key - {low})::BIGINT * {1 << _PATIENT_SHIFT} + protocol_id::BIGINT * {1 << _DAY_BITS}
                   + (day - DATE '1970-01-01') AS sort_key, performed,
               coalesce(adherence, 'NaN') AS adherence, coalesce(dm_value, 'NaN') AS dm_value
        FROM session_history WHERE patient_key BETWEEN {low} AND {high} AND day < DATE '1970-01-01' + {needed}"""
    )
    sort_keys = rows["sort_key"]
    if (sort_keys[1:] < sort_keys[:-1]).any():
        raise CdssError("session_history is not in history order. Materialize it again.")

    def position(day: Ints) -> Ints:
        # Keys in ascending order are found several times faster, and each patient's plans lie together.
        plans = (keys - low).astype(np.int64) << _PATIENT_SHIFT | np.clip(day, 0, (1 << _DAY_BITS) - 1)
        wanted = batch.protocols.astype(np.int64)[:, None] << _DAY_BITS | plans
        return np.ascontiguousarray(np.searchsorted(sort_keys, wanted).T, np.int32)

    pair_keys = sort_keys >> _DAY_BITS
    pairs = count_before(pair_keys[1:] != pair_keys[:-1])[: len(pair_keys)]
    window = position(np.zeros_like(plan_start)), position(plan_start)
    adherence, difficulty = (Series(rows[name], pairs, *window) for name in ("adherence", "dm_value"))
    return History(adherence, difficulty, rows["performed"], position(plan_start - 7))
