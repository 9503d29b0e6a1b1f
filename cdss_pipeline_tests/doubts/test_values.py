import re

import pytest

from cdss_pipeline.doubts.row_rules import RULES
from cdss_pipeline_tests.clinic import day, week
from cdss_pipeline_tests.doubts.ward import change, drop, fill, raised, sessions, whom

STARTS, ENDS = "PRESCRIPTION_STARTING_DATE", "PRESCRIPTION_ENDING_DATE"
FAULTS = {
    "ADHERENCE is near 1": {"ADHERENCE": 0.3},
    "ADHERENCE has values": {"ADHERENCE": None},
    "sessions fall on their weekday": {"WEEKDAY_INDEX": lambda row: (row["WEEKDAY_INDEX"] + 1) % 7},
    "sessions follow their prescription": {STARTS: day(40), ENDS: day(47)},
    "prescriptions do not end first": {ENDS: day(-1)},
    "prescriptions last": {ENDS: lambda row: row[STARTS]},
    "DM_VALUE has values": {"DM_VALUE": None},
    "prescription has values": dict.fromkeys(["PRESCRIPTION_ID", STARTS, ENDS, "WEEKDAY_INDEX"]),
    "WEEKDAY_INDEX has values": {"WEEKDAY_INDEX": None},
    "PRESCRIBED_SESSION_DURATION has values": {"PRESCRIBED_SESSION_DURATION": None},
}


@pytest.mark.parametrize("rule", [rule.name for rule in RULES])
def test_a_fault_in_one_week_refuses_the_week_that_reads_it(clinic, rule):
    change(sessions(fill(clinic, weeks=5), days=range(14, 21)), **FAULTS[rule])
    (doubt,) = raised(clinic, week(0), week(5))
    assert (doubt.subject, doubt.week, doubt.refuses) == (f"{rule}, from {week(3)}", week(3), True)


def test_a_fault_of_the_whole_table_is_one_doubt_in_any_week(clinic):
    change(sessions(fill(clinic)), ADHERENCE=4)
    (doubt,) = raised(clinic, week(3))
    assert doubt.week is None and "100% of CLOSED sessions have an ADHERENCE far from 1" in doubt.seen


def test_an_odd_patient_a_few_odd_rows_and_columns_that_never_had_values_are_normal(clinic):
    fill(clinic, "abc")
    for number in range(100):
        clinic.prescribe("a", 999, day(number % 21), adherence=0.1, ends="2100-01-01")["WEEKDAY_INDEX"] = 0
    change(sessions(clinic, "bc", [15, 16, 17]), ADHERENCE=3, WEEKDAY_INDEX=6)
    change(sessions(clinic), DM_VALUE=None, PRESCRIBED_SESSION_DURATION=None)
    clinic.prescribe("b", 201, day(-60))
    for patient in ("waits", "waits too", "waits also", "waits as well"):
        clinic.enrol(patient, start=day(16), scores=None)
    assert raised(clinic, week(0), week(3)) == []


@pytest.mark.parametrize(
    ("spoil", "seen"),
    [
        (lambda c: drop(c, "sessions", sessions(c, "abcd")), "4 of the 6 patients .* no session or prescription"),
        (lambda c: c.rows["clinical_scores"].clear(), "6 of the 6 patients .* no clinical score"),
        (lambda c: drop(c, "sessions", sessions(c, days=range(14))), f"sessions begin around {day(14)}"),
        (lambda c: change(c.rows["clinical_scores"], EVALUATION_DATE="2062-01-05"), "dated after today"),
        (
            lambda c: change(c.rows["protocol_attributes"], REACH=None, GRIP=None, MEMORY=None, CALM=None),
            "every mapped feature",
        ),
    ],
)
def test_a_table_that_does_not_cover_the_cohort_refuses_the_run(clinic, spoil, seen):
    spoil(fill(clinic))
    (doubt,) = raised(clinic, week(3))
    assert doubt.refuses and re.search(seen, doubt.seen)


@pytest.mark.parametrize(("cohort", "bad", "refused"), [(3, 2, False), (15, 3, False), (14, 3, True)])
def test_rejected_rows_refuse_the_run_when_they_hold_three_who_are_over_a_fifth(clinic, cohort, bad, refused):
    fill(clinic, "abcdefghijklmno"[:cohort], weeks=1)
    clinic.rows["clinical_scores"][0]["VAS"] = 11
    clinic.add("exclusions", "b", "shoulder games")
    if bad == 3:
        clinic.rows["patients"][2]["PATIENT_ID"] = None
    assert whom(raised(clinic, week(1))) == ({("cohort", who) for who in ("a", "b", None)} if refused else set())
