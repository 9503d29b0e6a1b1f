"""Which weeks a doubt reaches, and that a person can always answer it."""

import getpass
import os

import pytest

from cdss_pipeline.account import account
from cdss_pipeline.doubts.notices import notices
from cdss_pipeline.warehouse.results import open_results
from cdss_pipeline_tests.clinic import day, week
from cdss_pipeline_tests.doubts.ward import change, fill, held, sessions, unplay


@pytest.mark.slow
def test_an_ended_exclusion_holds_only_its_weeks_and_can_be_accepted(clinic, clock, capsys):
    clock(week(3))
    fill(clinic, "abc").add("exclusions", "a", 208, day(7), day(9))
    clinic.write().publish(week(0), week(3), believing=False).rows["exclusions"].clear()
    clinic.write().publish(week(0), week(3), believing=False)
    clinic.publish(week(3), believing=False)  # Running a week that it does not touch must not clear the doubt.
    assert [list(held(clinic, week(number))) for number in range(4)] == [[], ["a"], [], []]
    with open_results(clinic.home) as results:
        assert [len(notices(results, week(number))) for number in range(4)] == [0, 1, 0, 0]
    assert clinic.cli("status", "--check") == 1
    assert "exclusion of protocol 208 is gone" in capsys.readouterr().out
    clinic.cli("accept", "--reason", "It had ended")
    assert "Accepted as true" in capsys.readouterr().out
    clinic.cli("run", "--outdated")
    assert not held(clinic, week(1)) and not clinic.cli("status", "--check")


@pytest.mark.slow
@pytest.mark.parametrize("silent", ["abc", "abcdef"])
def test_a_preview_shows_a_stopped_feed_and_plans_for_all(clinic, clock, silent):
    clock(day(18))
    fill(fill(clinic, "abc", site="north"), "def", site="south")
    unplay(sessions(clinic, silent, range(14, 21)))
    assert not clinic.write().cli("preview", "--out", clinic.folder / "out", "--site", "north")
    page = (clinic.folder / "out" / "index.html").read_text()
    assert "have stopped" in page and 'data-count="held">0<' in page and "cdss accept" not in page


@pytest.mark.slow
def test_a_preview_is_refused_by_a_doubt_about_a_whole_table(clinic, clock):
    clock(day(18))
    change(sessions(fill(clinic)), ADHERENCE=0.01)
    assert clinic.write().cli("preview", "--out", clinic.folder / "out") == 1


def test_a_user_with_no_name_is_known_by_number(monkeypatch):
    def nameless():
        raise KeyError("getpwuid(): uid not found")

    monkeypatch.setattr(getpass, "getuser", nameless)
    assert account() == str(os.getuid())
