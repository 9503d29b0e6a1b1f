import pytest

from cdss_pipeline_tests.doubts.ordinary import survey


@pytest.mark.parametrize(("cohorts", "weeks"), [(3, 3), pytest.param(20, 10, marks=pytest.mark.slow)])
def test_ordinary_cohorts_are_refused_in_under_one_week_in_a_hundred(tmp_path, cohorts, weeks):
    counts = survey(tmp_path, cohorts, weeks)
    assert counts["weeks"] == cohorts * weeks and counts["refused"] < counts["weeks"] / 100, counts
