"""Patient–protocol fit (PPF).

Source: the cosine of a patient's deficits and a protocol's attributes, over the mapped subscales.
Window: each subscale's latest score on or before the plan's first day.
Missing: a subscale never measured is left out of both vectors. A zero vector gives 0.
"""

import numpy as np

from cdss_pipeline.arrays import Floats, Mask


def deficits(scores: Floats, maxima: Floats, higher_is_worse: Mask) -> Floats:
    return np.where(higher_is_worse, scores / maxima, 1 - scores / maxima)


def ppf(deficit: Floats, attributes: Floats) -> Floats:
    """Patients × subscales and protocols × subscales in; patients × protocols out."""
    measured, known = ~np.isnan(deficit), np.nan_to_num(deficit)
    dot = np.zeros((len(deficit), len(attributes)))
    attribute_squares = np.zeros_like(dot)
    for subscale, attribute in enumerate(attributes.T):  # BLAS would round differently for different batches.
        dot += known[:, subscale, None] * attribute
        attribute_squares += measured[:, subscale, None] * attribute**2
    lengths = np.sqrt(attribute_squares * (known**2).sum(axis=1, keepdims=True))
    cosine: Floats = np.minimum(np.divide(dot, lengths, out=np.zeros_like(dot), where=lengths > 0), 1)
    return cosine


def contributions(deficit: Floats, attributes: Floats) -> Floats:
    """The products of the two unit vectors' entries: patients × protocols × subscales."""
    measured = ~np.isnan(deficit)[:, None, :]
    return _unit(np.nan_to_num(deficit))[:, None, :] * _unit(measured * attributes)


def _unit(vectors: Floats) -> Floats:
    length = np.linalg.norm(vectors, axis=-1, keepdims=True)
    unit: Floats = vectors / np.where(length > 0, length, 1)
    return unit
