"""The catalogue's attributes as an array."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from cdss_pipeline.arrays import Floats, Ints
from cdss_pipeline.engine.columns import numbers


def attribute_matrix(fetch: Callable[[str], pa.Table]) -> tuple[Ints, Floats]:
    """The protocols in order of id, and their attributes in the order of `deficits`."""
    rows = fetch("SELECT protocol_id, attribute FROM protocol_attributes ORDER BY protocol_id, subscale")
    ids = np.unique(numbers(rows["protocol_id"]))
    return ids, numbers(rows["attribute"]).reshape(len(ids), -1)
