"""A batch's session history as one array, and where each plan's view of each pair begins and ends."""

from dataclasses import dataclass

import numpy as np

from cdss_pipeline.arrays import Ints
from cdss_pipeline.errors import CdssError
from cdss_pipeline.steps.batch import KEYS_PER_BATCH, Array, Batch, day_number
from cdss_pipeline.warehouse.sql import scalar

# A sort key packs the patient (16 bits, within the batch), the protocol (31) and the day (16).
_DAY_BITS = 16
_PATIENT_SHIFT = 47


@dataclass(frozen=True)
class Series:
    values: Array
    _sort_keys: Ints
    _pair_keys: Ints
    _plan_start: Ints

    @property
    def pairs(self) -> Ints:
        return self._sort_keys >> _DAY_BITS

    def window(self) -> tuple[Ints, Ints]:
        """Per plan and protocol, the slice of `values` that lies before `plan_start`."""
        return np.searchsorted(self._sort_keys, self._pair_keys), self.position(days_before=0)

    def position(self, *, days_before: int) -> Ints:
        day = np.clip(self._plan_start - days_before, 0, (1 << _DAY_BITS) - 1)
        return np.searchsorted(self._sort_keys, self._pair_keys | day[:, None])


def read_series(batch: Batch, name: str, *, known_only: bool = False) -> Series:
    plan_start, keys = batch.numbers("plan_start"), batch.numbers("patient_key")
    needed = plan_start[plan_start > batch.numbers("start_date")].max(initial=0)
    if needed > day_number(scalar(batch.db, "SELECT day FROM history_horizon")):
        raise CdssError("session_history was built before these plans start. Materialize it again, with the inputs.")
    low, high = (int(keys[0]), int(keys[-1])) if len(keys) else (0, 0)
    assert high - low < KEYS_PER_BATCH
    rows = batch.fetch(
        f"""SELECT (patient_key - {low})::BIGINT * {1 << _PATIENT_SHIFT} + protocol_id::BIGINT * {1 << _DAY_BITS}
                   + (day - DATE '1970-01-01') AS sort_key,
               {name if known_only or name == "performed" else f"coalesce({name}, 'NaN')"} AS value
        FROM session_history
        WHERE patient_key BETWEEN {low} AND {high} AND day < DATE '1970-01-01' + {needed}
            {f"AND {name} IS NOT NULL" if known_only else ""}"""
    )
    if (rows["sort_key"][1:] < rows["sort_key"][:-1]).any():
        raise CdssError("session_history is not in history order. Materialize it again.")
    pair_keys = (keys - low).astype(np.int64)[:, None] << _PATIENT_SHIFT | batch.protocols.astype(np.int64) << _DAY_BITS
    return Series(rows["value"], rows["sort_key"], pair_keys, plan_start)


def at_end(running: Array, starts: Ints, ends: Ints) -> Array:
    """Each window's last value, or NaN if it is empty."""
    return np.where(ends > starts, np.append(running, np.nan)[ends - 1], np.nan)
