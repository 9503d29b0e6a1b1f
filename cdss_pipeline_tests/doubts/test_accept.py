import getpass
from datetime import timedelta

import pytest

from cdss_pipeline.assets.doubts import standing_doubts
from cdss_pipeline.doubts.notices import notices
from cdss_pipeline.warehouse.doubt_tables import accepted_mark
from cdss_pipeline.warehouse.results import open_results
from cdss_pipeline.weeks import now
from cdss_pipeline_tests.clinic import week
from cdss_pipeline_tests.doubts.ward import change, drop, fill, held, raised, sessions, unplay, whom
from cdss_pipeline_tests.warehouse.homes import format_1


def accept(clinic, *arguments):
    assert clinic.write().cli("accept", "--reason", "It's true", *arguments) == 0


def test_a_silent_week_is_accepted_on_record_and_the_next_one_is_not(clinic, clock, capsys):
    clock(week(3))
    mark = accepted_mark(fill(clinic, weeks=2).home)
    accept(clinic)
    assert "the cohort's sessions have stopped" in capsys.readouterr().out and accepted_mark(clinic.home) != mark
    ((who, when, why),) = clinic.query("SELECT accepted_by, accepted_at, reason FROM acceptances")
    assert (who, why) == (getpass.getuser(), "It's true") and now().replace(tzinfo=None) - when < timedelta(hours=1)
    accept(clinic)
    assert "nothing is accepted" in capsys.readouterr().out
    clock(week(4))
    assert [doubt.week for doubt in raised(clinic, week(3), week(4))] == [week(4)]


def test_a_lasting_fact_is_accepted_once_and_its_return_is_new(clinic):
    change(sessions(fill(clinic, weeks=6), days=[*range(14, 28), *range(35, 42)]), DM_VALUE=None)
    accept(clinic, "--week", week(3))
    assert [doubt.week for doubt in raised(clinic, week(1), week(6))] == [week(6)]


@pytest.mark.slow
def test_an_accepted_loss_may_not_grow_and_does_not_cover_the_next(clinic):
    fill(clinic).write().publish(week(3))
    drop(clinic, "sessions", sessions(clinic, "abc", range(1, 6)))
    accept(clinic, "--week", week(3))
    assert raised(clinic, week(3)) == []
    change(sessions(clinic, "a", [6]), DM_VALUE=0.9)
    assert held(clinic.write().publish(week(3), believing=False), week(3)).keys() == {"a"}

    change(sessions(clinic, "bc", range(7, 10)), DM_VALUE=0.9)
    assert whom(raised(clinic, week(3))) == {(kind, patient) for kind in ("past", "cohort") for patient in "abc"}


@pytest.mark.slow
def test_accepted_rejections_still_hold_their_patients_and_one_more_refuses_again(clinic):
    change(fill(clinic).rows["clinical_scores"][:3], VAS=11)
    accept(clinic, "--week", week(2))
    assert held(clinic.publish(week(3), believing=False), week(3)).keys() == set("abc")
    clinic.add("exclusions", "d", "shoulder games")
    assert whom(raised(clinic, week(3))) == {("cohort", "d")}


@pytest.mark.slow
def test_the_cohort_page_is_told_of_its_own_patients_until_the_doubt_is_accepted(clinic):
    fill(fill(clinic, "abc", site="north"), "defghijklmnopqrstuvw", site="south").write().publish(week(2))
    unplay(sessions(clinic, "abc", range(19, 21)) + sessions(clinic, "abc", [18]))
    drop(clinic, "patients", clinic.rows["patients"][-1:])
    with open_results(clinic.write().publish(week(3), believing=False).home) as results:
        (gone,) = notices(results, week(3), sites=["South"])
        assert gone.startswith("Patient w: still enrolled, but gone") and gone in notices(results, week(3))
        assert "site north" not in str(notices(results, week(2))) and "site north" in str(notices(results, week(3)))
    accept(clinic)
    with open_results(clinic.publish(week(3), believing=False).home) as results:
        assert notices(results, week(3)) == [] and held(clinic, week(3)) == {}


def test_what_release_0_1_0_last_read_is_believed(tmp_path):
    clinic = format_1(tmp_path)
    (patient,) = {row[0] for row in clinic.query("SELECT patient_id FROM exclusions")}
    with clinic.opened(week(3), believing=False) as run:
        assert standing_doubts(run) == []
    (clinic.data / "exclusions.csv").unlink()
    for _ in range(2):
        assert "exclusion" in held(clinic.publish(week(3), believing=False), week(3))[patient]
