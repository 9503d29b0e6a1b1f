import doctest
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.signal import savgol_filter

from cdss_pipeline import formulas
from cdss_pipeline_tests import reference

shares = st.floats(0, 1)


@given(st.lists(st.none() | shares, max_size=80), st.sampled_from([0.01, 0.3, 0.75, 1.0]))
def test_recent_adherence_is_pandas_ewm(values, alpha):
    expected = pd.Series(values, dtype=float).ewm(alpha=alpha, adjust=True).mean()
    assert_allclose(formulas.recent_adherence_series(values, alpha=alpha), expected, atol=1e-12)


@given(st.lists(shares, min_size=1, max_size=25), st.integers(1, 12), st.integers(0, 5), st.integers(1, 12))
def test_delta_dm_is_scipy_on_each_prefix(values, window, order, slope):
    expected = [reference.delta_dm(np.array(values[:end]), window, order, slope) for end in range(1, len(values) + 1)]
    found = formulas.delta_dm_series(values, savgol_window=window, savgol_order=order, slope_window=slope)
    assert_allclose(found, expected, atol=1e-10)


def test_smoothing_is_scipys_and_keeps_blanks():
    values = [0.2, 0.4, 0.1, 0.5, 0.6, 0.3, 0.9, 0.8, 0.7]
    assert_allclose(formulas.smoothed_dm([*values, None]), [*savgol_filter(values, 7, 2), np.nan])


def test_literal_values():
    assert formulas.recent_adherence([0, None, 1]) == pytest.approx(1 / 1.25)
    assert formulas.recent_adherence([1.5]) == 1
    assert formulas.recent_adherence([0.3] + [None] * 5000) == 0.3
    assert formulas.delta_dm([0.1, 0.2, None, 0.3]) == pytest.approx(0.1)
    assert formulas.delta_dm([0.7]) == formulas.delta_dm([0.7] * 30) == 0
    assert np.isnan([formulas.recent_adherence([]), formulas.recent_adherence([None]), formulas.delta_dm([None])]).all()


def test_fit_leaves_out_what_was_never_measured():
    deficits = formulas.deficits({"ARAT_GRIP": 3, "VAS": 10, "FM_A": None})
    attributes = {"ARAT_GRIP": 4, "VAS": 3, "FM_A": 100}
    assert formulas.ppf(deficits, attributes) == pytest.approx(0.96)
    assert formulas.ppf_contributions(deficits, attributes) == pytest.approx(
        {"ARAT_GRIP": 0.48, "VAS": 0.48, "FM_A": 0}
    )
    assert formulas.ppf({"VAS": 0}, attributes) == 0


def test_scores_and_threshold():
    metrics = [1, 0.5, None], [None, None, None], [0.1, 0.2, 0.3]
    assert_allclose(formulas.scores(*metrics), [1.1, 0.7, 0.3])
    assert_allclose(formulas.scores(*metrics, missing_metrics="patient_median", weights=[2, 1, 1]), [2.1, 1.2, 1.8])
    assert formulas.threshold([1.1, 0.7, 0.3]) == pytest.approx(0.7)


def test_a_subscale_with_no_range_still_counts_in_the_mean():
    attributes = pd.DataFrame({"a": [0, 1, 4], "flat": [0.3, 0.1 + 0.2, 0.3]}, index=[7, 8, 9])
    assert formulas.similarity(attributes).loc[7].tolist() == [1, 0.875, 0.5]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: formulas.recent_adherence([1], alpha=0), "alpha"),
        (lambda: formulas.recent_adherence([-1]), "negative"),
        (lambda: formulas.delta_dm([[1]]), "one-dimensional"),
        (lambda: formulas.deficits({"VAS": 11}), "outside 0 to 10"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_documented_examples():
    result = doctest.testfile(str(Path(__file__).parents[1] / "docs/python.md"), module_relative=False)
    assert result.attempted and not result.failed
