"""Between Arrow columns, which have NULL, and numpy arrays, which have NaN and NONE."""

from bisect import bisect_left
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cdss_pipeline.arrays import NONE, Mask

Array = NDArray[Any]


def day_number(day: date) -> int:
    return (day - date(1970, 1, 1)).days


def numbers(column: pa.Array | pa.ChunkedArray) -> Array:
    """NULL is NaN, or NONE, or false. Dates are days since 1970."""
    if pa.types.is_date(column.type):
        column = column.cast(pa.int32())
    if column.null_count and not pa.types.is_floating(column.type):
        column = column.fill_null(False if pa.types.is_boolean(column.type) else NONE)
    return np.asarray(column)


def nullable(values: Array) -> pa.Array:
    """NaN and NONE become NULL."""
    missing = np.isnan(values) if values.dtype.kind == "f" else values == NONE
    if not missing.any():
        return pa.array(values)
    valid = pa.py_buffer(np.packbits(~missing, bitorder="little"))  # Several times faster than `mask=`.
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [valid, pa.array(values).buffers()[1]])


def lists(cells: Mask, values: Array | pa.Array) -> pa.ListArray:
    """A list for each row of `cells`, with the next of `values` for each true cell."""
    return pa.ListArray.from_arrays(np.append(0, cells.sum(axis=1).cumsum()).astype(np.int32), values)


def of_patients(rows: pa.Table, keys: range) -> pa.Table:
    """`rows` are in order of patient."""
    start, stop = (
        bisect_left(rows["patient_key"], key, key=lambda cell: cell.as_py()) for key in (keys.start, keys.stop)
    )
    return rows[start:stop]
