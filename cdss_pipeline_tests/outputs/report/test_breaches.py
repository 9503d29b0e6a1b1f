"""What is prescribed for the days to come is held against the exclusions and orders."""

import pytest

from cdss_pipeline.outputs.report.site import write_weekly_report
from cdss_pipeline.weeks import Weeks
from cdss_pipeline_tests.clinic import day, week
from cdss_pipeline_tests.outputs.report.conftest import explanations, words

EXCLUDED, AGAINST = "Excluded game prescribed", "Prescribed against an order"
# Each patient has 201 and 202 on Monday and on Wednesday, for five minutes. It is Tuesday.
STORIES = {
    "excluded": ([("exclusions", {"protocol_id": 201, "from_date": day(1)})], {EXCLUDED: "201 Game 1"}),
    "excluded_later": ([("exclusions", {"protocol_id": 201, "from_date": day(3)})], {}),
    "too_late_to_mend": ([("orders", {"days_off": "Mon"})], {}),
    "day_off": ([("orders", {"days_off": "Wed"})], {AGAINST: "sessions on days that are off"}),
    "less": (
        [("orders", {"protocols_per_day": 1, "session_seconds": 60})],
        {AGAINST: "more than 1 game a day and sessions longer than 1 min"},
    ),
    "fewer": ([("orders", {"protocols_per_week": 1})], {AGAINST: "more than 1 game in the week"}),
    "lowered": (
        [("orders", {"protocols_per_week": 5}), ("orders", {"protocols_per_week": 1, "from_date": day(2)})],
        {AGAINST: "more than 1 game in the week"},
    ),
    "no_length": ([("orders", {"session_seconds": 120})], {}),
    "met": ([("orders", {"protocols_per_day": 2, "protocols_per_week": 2, "session_seconds": 300})], {}),
    "raised": ([("orders", {"session_seconds": 600, "from_date": day(2)}), ("orders", {"session_seconds": 60})], {}),
}


def breaches(e):
    found = (concern for concern in e.concerns if concern.title in (EXCLUDED, AGAINST))
    return {concern.title: concern.detail.removesuffix(", as of Tue 6 Jan") for concern in found}


def report(clinic):
    return write_weekly_report(clinic.home, Weeks.holding(week(0)))[week(0)].parent


@pytest.fixture
def prescribed(clinic, clock):
    clock(day(1))
    clinic.settings["amendments"] = [{"from": week(0), "allowed_protocols": [201, 202, 203, 204]}]
    for patient, (directives, _) in STORIES.items():
        clinic.enrol(patient)
        for table, says in directives:
            clinic.add(table, patient, **says)
    for patient in STORIES:
        for game in (201, 202):
            for on in (day(0), day(2)):
                clinic.prescribe(patient, game, on, adherence=None, seconds=None if patient == "no_length" else 300)
    clinic.prescribe("lowered", 201, day(1), adherence=None)
    clinic.prescribe("met", 208, day(2), adherence=None, seconds=900)  # A diagnostic.
    return clinic.write().publish(week(0))


def test_a_breach_is_on_each_page(prescribed):
    told = explanations(prescribed, week(0))
    assert {patient: breaches(e) for patient, e in told.items()} == {p: said for p, (_, said) in STORIES.items()}
    assert "Where an order begins or ends within it" in told["raised"].dose[-1]
    assert not any("Where an order begins" in line for line in told["met"].dose)

    out = report(prescribed)
    assert f"excluded {EXCLUDED} 201 Game 1" in words(out) and f"fewer {AGAINST} more than 1 game" in words(out)
    assert "must be ended in RGS: 201 Game 1." in words(out, "excluded")
    assert "within the order" in words(out, "less") and "no handout while more is prescribed" in words(out, "less")
    assert not (out / "handout-less.html").exists() and (out / "handout-met.html").exists()
    assert "2 min each" in words(out, "no_length", "handout")


def test_the_cohort_page_and_the_handout_follow_what_is_prescribed_after_the_plan(prescribed):
    before = explanations(prescribed, week(0))
    for row in prescribed.rows["sessions"]:
        row["PRESCRIPTION_ENDING_DATE"] = day(1)
    prescribed.prescribe("excluded_later", 201, day(4), adherence=None)
    out = report(prescribed.write().publish(week(0)))
    assert words(out).count(EXCLUDED) == 1 and f"excluded_later {EXCLUDED}" in words(out)
    assert AGAINST not in words(out) and (out / "handout-less.html").exists()
    assert explanations(prescribed, week(0)) == before
