import pytest

from cdss_pipeline_tests.doubts.ordinary import in_new_homes, in_one_home, survey


@pytest.mark.parametrize(
    ("judge", "cohorts", "weeks"),
    [
        (in_new_homes, 3, 5),
        pytest.param(in_new_homes, 80, 10, marks=pytest.mark.slow),
        pytest.param(in_one_home, 4, 10, marks=pytest.mark.slow),
    ],
)
def test_ordinary_cohorts_are_refused_in_under_one_week_in_a_hundred(tmp_path, judge, cohorts, weeks):
    counts = survey(tmp_path, judge, cohorts, weeks)
    assert counts["weeks"] == cohorts * weeks and counts["refused"] < counts["weeks"] / 100, counts
    assert not counts["held for past"]
