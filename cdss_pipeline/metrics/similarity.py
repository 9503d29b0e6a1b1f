"""Protocol similarity.

Source: 1 − the Gower distance of two protocols' attributes, each range taken over the whole catalogue.
Missing: a subscale with no range adds 0, and still counts in the mean.
"""

import numpy as np

from cdss_pipeline.arrays import Floats


def similarity(attributes: Floats) -> Floats:
    """Protocols × subscales in; protocols × protocols out."""
    distance = np.zeros((len(attributes), len(attributes)))
    for attribute in attributes.T:
        # A mean of features is inexact, and noise alone must not count as a range.
        if np.ptp(attribute) > 1e-12 * attribute.max():
            distance += np.abs(attribute[:, None] - attribute) / np.ptp(attribute)
    alike: Floats = 1 - distance / attributes.shape[1]
    return alike
