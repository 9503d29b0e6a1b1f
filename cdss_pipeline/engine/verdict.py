"""What a check on arrays says of a batch: how many rows it examined, and which violate it."""

from dataclasses import dataclass

import numpy as np

from cdss_pipeline.arrays import NONE, Floats, Ints, Mask
from cdss_pipeline.engine.batch import Batch, Rows

TOLERANCE = 1e-9


@dataclass(frozen=True)
class Verdict:
    examined: Ints
    """A count for each week."""
    violations: Ints
    """A row of week index, patient key and protocol id (or NONE) for each."""

    def __add__(self, other: "Verdict") -> "Verdict":
        return Verdict(self.examined + other.examined, np.vstack([self.violations, other.violations]))


def of_cells(batch: Batch, examined: Mask, holds: Mask) -> Verdict:
    plans, columns = np.nonzero(examined & ~holds)
    return _verdict(batch, examined.sum(axis=1), plans, batch.protocols[columns])


def of_plans(batch: Batch, holds: Mask) -> Verdict:
    plans = np.flatnonzero(~holds)
    return _verdict(batch, np.ones(len(holds), int), plans, np.full(len(plans), NONE))


def of_rows(batch: Batch, rows: Rows, holds: Mask, examined: Mask | None = None) -> Verdict:
    week = rows.week_index
    bad = np.flatnonzero(~holds if examined is None else examined & ~holds)
    protocols = rows.values("protocol_id")[bad] if len(rows.shape) == 2 else np.full(len(bad), NONE)
    counts = np.bincount(week if examined is None else week[examined], minlength=len(batch.weeks))
    return Verdict(counts, np.column_stack([week[bad], rows.values("patient_key")[bad], protocols]))


def strays(batch: Batch, rows: Rows) -> Verdict:
    """Rows of a patient who is not due, or of a protocol that is not allowed, are all violations."""
    return of_rows(batch, rows, rows.placed, ~rows.placed)


def agree(a: Floats, b: Floats) -> Mask:
    """Equal within the tolerance, or both missing."""
    same: Mask = (a == b) | (np.isnan(a) & np.isnan(b))
    return same if same.all() else same | np.isclose(a, b, rtol=TOLERANCE, atol=TOLERANCE)


def _verdict(batch: Batch, examined: Ints, plans: Ints, protocols: Ints) -> Verdict:
    counts = np.bincount(batch.week_index, examined, len(batch.weeks)).astype(int)
    return Verdict(counts, np.column_stack([batch.week_index[plans], batch.numbers("patient_key")[plans], protocols]))
