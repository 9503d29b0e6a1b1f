"""Orders of protocols. Columns are in order of protocol id, so a stable sort gives ties to the lower id."""

import numpy as np

from cdss_pipeline.arrays import Floats, Ints, rounded


def highest_first(values: Floats) -> Ints:
    return np.argsort(-rounded(values), axis=1, kind="stable")


def lowest_first(values: Floats) -> Ints:
    return np.argsort(rounded(values), axis=1, kind="stable")
