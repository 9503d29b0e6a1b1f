"""Were proposals followed? The proposal is 30 minutes: three protocols, two a day from Monday to Wednesday."""

import pytest
import time_machine

from cdss_pipeline_tests.clinic import Clinic, day, week

PROPOSAL = {201: (0, 1), 202: (0, 2), 203: (1, 2)}
# By what was prescribed: protocols, sessions, sessions that were also proposed, minutes, and whether it was followed.
JUDGED = {
    "as proposed": (3, 6, 6, 30, True),
    "with no length": (3, 6, 6, 30, True),
    "shortened": (3, 6, 6, 12, False),
    "one shorter and one longer": (3, 6, 6, 30, False),
    "with a diagnostic": (4, 7, 6, 31, False),
    "one game twice in a day": (3, 7, 6, 35, False),
    "a day later": (3, 6, 2, 30, False),
    "ended on Wednesday morning": (3, 4, 4, 20, False),
    "nothing": (0, 0, 0, 0, False),
    "joined on Wednesday": (2, 2, 2, 10, True),
    "left on Monday": (2, 2, 2, 10, True),
}


def enrol(clinic, patient, **dates):
    """Scored on adherence alone, every protocol ties at first, and the lowest ids are proposed."""
    clinic.enrol(patient, **dates)
    clinic.settings["weights"] = [1, 0, 0]


def prescribe(clinic, patient, *, later=0, seconds=300, **span):
    return [
        clinic.prescribe(patient, protocol, day(number + later), adherence=None, seconds=seconds, **span)
        for protocol, days in PROPOSAL.items()
        for number in days
    ]


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    clinic = Clinic(tmp_path_factory.mktemp("concordance"))
    dates = {"joined on Wednesday": {"start": day(2)}, "left on Monday": {"end": day(0)}}
    for patient in JUDGED:
        enrol(clinic, patient, **dates.get(patient, {}))
    for patient in ("as proposed", "with a diagnostic", "one game twice in a day", *dates):
        prescribe(clinic, patient)
    clinic.prescribe("with a diagnostic", 999, day(4), seconds=60)
    clinic.prescribe("one game twice in a day", 201, day(0), seconds=300)
    prescribe(clinic, "with no length", seconds=None)
    prescribe(clinic, "shortened", seconds=120)
    shorter, longer, *_ = prescribe(clinic, "one shorter and one longer")
    shorter["PRESCRIBED_SESSION_DURATION"], longer["PRESCRIBED_SESSION_DURATION"] = 200, 400
    prescribe(clinic, "a day later", later=1)
    prescribe(clinic, "ended on Wednesday morning", ends=f"{day(2)} 09:00:00")
    with time_machine.travel(week(1)):
        return clinic.write().publish(week(0), week(1))


@pytest.mark.parametrize("patient", JUDGED)
def test_what_counts_as_followed(judged, patient):
    assert judged.query(
        f"""SELECT prescribed_protocols, prescribed_sessions, shared_sessions, prescribed_minutes, followed
        FROM concordance WHERE patient_id = '{patient}'"""
    ) == [JUDGED[patient]]


def test_the_cohorts_row_sums_the_days_that_applied_of_finished_weeks(judged):
    totals = judged.query("SELECT week, patients, followed, proposed_minutes FROM cohort_concordance")
    assert totals == [(week(0), 11, 4, 9 * 30 + 2 * 10)]
    assert judged.query("SELECT DISTINCT made_in_time FROM concordance") == [(False,)]


def test_the_proposal_is_the_last_made_before_its_week_began(clinic, clock):
    enrol(clinic, "1")
    enrol(clinic, "paused in time")
    prescribe(clinic, "1", seconds=200)
    for made, seconds in ((-3, 100), (-1, 200), (3, 250)):
        clock(day(made))
        clinic.add("orders", "1", session_seconds=seconds)
        assert clinic.write().publish(week(0)).query("FROM concordance") == []
        clinic.add("orders", "paused in time", pause=1)
    clock(week(1))
    rows = clinic.write().publish(week(1)).query("SELECT patient_id, revision, made_in_time, followed FROM concordance")
    assert rows == [("1", 2, True, True)]


def test_a_verdict_that_late_prescriptions_change_is_kept(clinic, clock):
    enrol(clinic, "late")
    enrol(clinic, "on time")
    prescribe(clinic, "on time")
    clock(week(1))
    clinic.write().publish(week(0))
    prescribe(clinic, "late")
    clock(day(8))
    clinic.write().publish(week(1))
    assert clinic.query("SELECT patient_id, followed FROM concordance ORDER BY ALL") == [
        ("late", True),
        ("on time", True),
    ]
    superseded = clinic.query("SELECT patient_id, followed, superseded_at::DATE FROM superseded_concordance")
    assert superseded == [("late", False, day(8))]
