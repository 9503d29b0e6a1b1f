"""Rules that depend on dates, from files to published tables."""

import pytest

from cdss_pipeline_tests.clinic import day, week, write_csv


def test_history_counts_missed_sessions_only_on_days_with_some_play(clinic):
    clinic.enrol("1")
    clinic.prescribe("1", 201, day(0), adherence=1.7)
    clinic.prescribe("1", 201, day(1), adherence=None)
    clinic.prescribe("1", 999, day(1))  # Play of any protocol makes that a 0.
    clinic.prescribe("1", 202, day(2), adherence=None)
    clinic.write().publish(week(2))
    rows = clinic.query(
        "SELECT recent_adherence, usage, total_sessions FROM scores WHERE protocol_id <= 202 ORDER BY protocol_id"
    )
    assert rows == [(pytest.approx(1 / 3), 1, 2), (None, 0, 1)]  # Monday to Monday is due once.


def test_a_patient_who_played_one_day_keeps_the_prescribed_days(clinic):
    clinic.enrol("1")
    for protocol, days in {201: (0, 1), 202: (0, 2), 203: (1, 2)}.items():
        for number in days:
            clinic.prescribe("1", protocol, day(number), adherence=None if number else 1)
    clinic.write().publish(week(1))
    plan = clinic.query("SELECT coalesce(replaces, protocol_id), days FROM weekly_recommendations ORDER BY ALL")
    assert plan == [(201, [0, 1]), (202, [0, 2]), (203, [1, 2])]
    assert clinic.value("SELECT count(replaces) FROM weekly_recommendations") == 1


def test_flags_and_holds(clinic):
    for patient in ("lapsed", "light", "barred", "all barred"):
        clinic.enrol(patient)
    clinic.enrol("new", start=week(1))
    clinic.enrol("well", start=week(1), scores=(18, 5, 0))
    clinic.enrol("unassessed", scores=None)
    clinic.enrol("one score", scores=(9,))
    clinic.enrol("control")["RECOMMEND"] = 0
    clinic.enrol("left", end=day(6))
    clinic.prescribe("light", 201, day(0))
    for protocol in range(201, 209):
        clinic.add("exclusions", "all barred", protocol)
        clinic.add("exclusions", "barred", protocol, day(13 if protocol > 202 else 14))
    clinic.write().publish(week(1))
    assert {
        row[0]: row[1] or row[2] for row in clinic.query("SELECT patient_id, reason, flags FROM patient_weeks")
    } == {
        "new": [],
        "well": ["weak_fit"],
        "lapsed": ["no_prior_plan"],
        "light": ["reduced_dose"],
        "barred": ["few_protocols", "no_prior_plan"],
        "all barred": "every protocol is excluded",
        "unassessed": "no clinical scores yet",
        "one score": "only one mapped subscale is measured yet, and a fit needs two",
    }


def test_only_whitelisted_protocols_are_proposed(clinic):
    clinic.typical().write()
    (clinic.data / "protocol_whitelist.yaml").write_text("recommendations:\n  allowed_protocols: [201, 205, 206, 207]")
    planned = clinic.publish(week(0), week(3)).value("SELECT list(DISTINCT protocol_id) FROM weekly_recommendations")
    assert set(planned) <= {201, 205, 206, 207}


def test_a_future_plan_waits_for_its_day_except_a_first_one(clinic, clock):
    clinic.settings["week_anchor"] = "enrolment"
    clinic.enrol("thursdays", start=day(3))
    clinic.enrol("joins friday", start=day(11), end=day(13))
    clock(day(8))
    dates = "SELECT patient_id, plan_start, plan_end FROM patient_weeks ORDER BY ALL"
    assert clinic.write().publish(week(1)).query(dates) == [("joins friday", day(11), day(13))]
    clock(day(10))
    assert clinic.publish(week(1)).query(dates)[1] == ("thursdays", day(10), day(16))


def test_dates_come_from_the_week_and_never_the_clock(clinic, clock):
    clock(week(2))
    on_its_day = clinic.typical().write().publish(week(2)).results()
    clock(day(200))
    assert clinic.publish(week(2)).results() == on_its_day


def test_another_patients_session_does_not_fulfil_a_prescription(clinic):
    clinic.enrol("1"), clinic.enrol("2")
    row = clinic.prescribe("1", 201, day(0))
    write_csv(clinic.data / "prescriptions.csv", [dict(row)])
    session = {name: row[name] for name in ("PRESCRIPTION_ID", "PROTOCOL_ID", "SESSION_ID", "SESSION_DATE", "STATUS")}
    write_csv(clinic.write().data / "sessions.csv", [session | {"PATIENT_ID": "2", "ADHERENCE": 1, "DM_VALUE": 0.5}])
    counts = "SELECT patient_id, usage, total_sessions FROM scores WHERE protocol_id = 201 ORDER BY ALL"
    assert clinic.publish(week(1)).query(counts) == [("1", 0, 1), ("2", 1, 1)]
