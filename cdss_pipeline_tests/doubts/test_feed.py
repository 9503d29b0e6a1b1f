import random
from collections import Counter

import pytest

from cdss_pipeline_tests.clinic import day, week
from cdss_pipeline_tests.doubts.ward import fill, held, raised, sessions, unplay, whom

STOPPED = {("feed", None)}


def test_only_the_weeks_that_read_a_stopped_feed_are_doubted_however_long_ago_it_stopped(clinic):
    fill(clinic, weeks=2).prescribe("a", 201, day(0))["SESSION_DATE"] = "2096-01-05"
    assert [doubt.week for doubt in raised(clinic, week(0), week(4))] == [week(3), week(4)]
    (doubt,) = raised(clinic, week(9))
    assert doubt.refuses
    assert f"0 patient-days with a session from {day(56)} to {day(62)} among 6 patients, against 42" in doubt.seen


def test_a_closed_week_excuses_the_plans_that_read_it(clinic):
    fill(clinic, weeks=2).settings["closed_weeks"] = [day(16)]
    assert [doubt.week for doubt in raised(clinic, week(3), week(4))] == [week(4)]


def test_paused_patients_are_not_expected_to_play(clinic):
    unplay(sessions(fill(clinic), "abcde", range(14, 21)))
    assert whom(raised(clinic, week(3))) == STOPPED
    for patient in "abcde":
        clinic.add("orders", patient, day(14), day(20), 1)
    assert raised(clinic, week(3)) == []


def test_a_silent_site_holds_its_patients_but_for_a_first_plan(clinic):
    fill(fill(fill(clinic, "abc", site="north"), "de", site="tiny"), "fghijklmnop", site="south")
    clinic.enrol("new", start=week(3))["SITE"] = "north"
    unplay(sessions(clinic, "abcde", range(14, 21)))
    reasons = held(clinic.write().publish(week(3), believing=False), week(3))
    assert set(reasons) == set("abc") and "site north have stopped" in reasons["a"]


def test_it_is_seen_when_few_plans_start_each_day(clinic, clock):
    clinic.settings["week_anchor"] = "enrolment"
    fill(clinic, "abcdefg")
    for number, patient in enumerate(clinic.rows["patients"]):
        patient["START_DATE"] = day(number)
    clock(week(3))
    assert raised(clinic, week(3)) == []
    clock(week(4))
    assert whom(raised(clinic, week(4))) == STOPPED


def test_days_still_to_come_are_no_stopped_feed(clinic, clock):
    unplay(sessions(fill(clinic), days=range(18, 21)))
    clock(day(18))
    assert raised(clinic, week(3)) == raised(clinic, week(3), provisional=True) == []
    unplay(sessions(clinic, days=range(14, 18)))
    assert whom(raised(clinic, week(3), provisional=True)) == STOPPED


def has_stopped(played, patients, start):
    """The rule in plain words. `played` has a (patient, day) for each day with a session."""
    on = Counter(number for _, number in played)
    earlier = [end for end in range(start - 7, 0, -7) if any(on[end - back] for back in range(1, 8))]
    back_since = {patient for patient, number in played if number >= start}
    if not earlier or len(back_since) >= patients / 2:
        return False
    counts = ([sum(on[end - back] for back in range(1, k + 1)) for end in (earlier[0], start)] for k in range(2, 8))
    return any(before >= 8 and after < before / 4 for before, after in counts)


@pytest.mark.parametrize("seed", range(3))
def test_it_agrees_with_the_rule_in_plain_words(clinic, seed):
    chance, played = random.Random(seed), set()
    rates = [chance.choice([0, 0.1, 0.3, 0.9, 0.9]) for _ in range(30)]
    for patient in "abcdef":
        clinic.enrol(patient)
        for number in range(chance.choice([60, 210, 210]) if patient < "c" else 60 if patient < "e" else 20):
            if number < 7 or chance.random() < rates[number // 7]:
                played.add((patient, number))
                clinic.prescribe(patient, 201, day(number))
    expected = [week(number) for number in range(1, 31) if has_stopped(played, 6, 7 * number)]
    assert expected and [doubt.week for doubt in raised(clinic, week(1), week(30))] == expected
    assert whom(raised(clinic, expected[-1])) == STOPPED
