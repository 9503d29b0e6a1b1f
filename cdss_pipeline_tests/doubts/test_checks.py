"""Each check of the doubts fails for a fault planted in the input, and only in its week."""

import pytest

from cdss_pipeline.assets.doubted_patients import doubted_patients
from cdss_pipeline.assets.doubts import doubts
from cdss_pipeline.engine.publishing import publish
from cdss_pipeline.errors import CdssError
from cdss_pipeline.sources.rgs.connection import URL_VARIABLE
from cdss_pipeline_tests.clinic import day, week
from cdss_pipeline_tests.doubts.ward import change, drop, fill, raised, sessions, unplay, whom

LAST_WEEK = range(14, 21)


def score_wrongly(clinic):
    for patient in "abc":
        clinic.add("clinical_scores", patient, day(21), 99)


PLANTED = {
    "past_has_not_shrunk": (None, lambda c: drop(c, "sessions", sessions(c, days=range(14)))),
    "tables_are_plausible": (None, lambda c: change(sessions(c), ADHERENCE=3)),
    "feed_is_alive": (week(3), lambda c: unplay(sessions(c, days=LAST_WEEK))),
    "prior_week_is_plausible": (week(3), lambda c: change(sessions(c, days=LAST_WEEK), DM_VALUE=None)),
    "few_patients_are_lost": (week(3), score_wrongly),
}


@pytest.mark.parametrize(
    "name", [check.name for check in doubts.checks + doubted_patients.checks if check.name != "keys_are_unique"]
)
def test_a_planted_fault_fails_its_check_and_nothing_is_published(clinic, name):
    its_week, plant = PLANTED[name]
    plant(fill(clinic))
    with clinic.write().opened(week(1), week(3), believing=False) as run:
        with pytest.raises(CdssError, match="cdss accept"):
            publish(run, clinic.home)
        (failed,) = (result for results in run.results.values() for result in results if not result.passed)
    assert (failed.check, failed.week) == (name, its_week) and 0 < failed.violating <= failed.examined
    assert not clinic.home.published.exists()


def test_the_database_is_doubted_as_files_are(clinic, rgs, monkeypatch):
    unplay(sessions(fill(clinic, "123456"), days=LAST_WEEK))
    from_files = raised(clinic, week(3))
    rgs.load(clinic.data)
    clinic.rows["sessions"].clear()
    monkeypatch.setenv(URL_VARIABLE, rgs.url)
    assert raised(clinic, week(3)) == from_files and whom(from_files) == {("feed", None)}
