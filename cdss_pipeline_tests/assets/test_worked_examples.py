"""Rules that depend on dates, from files to published tables."""

import pytest

from cdss_pipeline.errors import CdssError
from cdss_pipeline.settings import OPERATIONAL, Settings
from cdss_pipeline_tests.clinic import Clinic, day, week


def outcomes(clinic, patient):
    return dict(clinic.query(f"SELECT protocol_id, outcome FROM swap_decisions WHERE patient_id = '{patient}'"))


def test_stopped_is_over_24_hours_before_the_latest_end(clinic):
    clinic.settings["min_one_swap"] = False
    clinic.enrol("1")
    clinic.prescribe("1", 201, day(0), ends="2100-01-01")  # Counts as ending at plan_start.
    clinic.prescribe("1", 202, day(0), ends=f"{day(6)} 00:00:00")
    clinic.prescribe("1", 203, day(0), ends=f"{day(5)} 23:59:59")
    clinic.prescribe("1", 999, day(0))
    clinic.prescribe("1", 204, day(7))  # It only touches the prior week.
    clinic.write().publish(week(1))
    assert outcomes(clinic, "1") == {201: "kept", 202: "kept", 203: "stopped", 999: "unavailable"}
    assert (203,) not in clinic.query("SELECT protocol_id FROM weekly_recommendations")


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


def test_a_patient_who_played_one_day_gets_a_whole_week_and_a_substitute_inherits_days(clinic):
    clinic.enrol("1")
    for protocol, days in {201: (0, 1), 202: (0, 2), 203: (1, 2)}.items():
        for number in days:
            clinic.prescribe("1", protocol, day(number), adherence=None if number else 1)
    clinic.write().publish(week(1))
    plan = clinic.query("SELECT coalesce(replaces, protocol_id), days FROM weekly_recommendations ORDER BY ALL")
    assert plan == [(201, [0, 1]), (202, [0, 2]), (203, [1, 2])]
    assert clinic.value("SELECT count(replaces) FROM weekly_recommendations") == 1


def test_a_prior_week_of_too_many_protocols_is_trimmed_to_the_set_shape(clinic):
    clinic.enrol("1")
    for protocol in range(201, 208):
        clinic.prescribe("1", protocol, day(0))
    clinic.write().publish(week(1))
    assert sorted(outcomes(clinic, "1").values()).count("trimmed") == 4
    assert clinic.query("SELECT count(*), sum(len(days)) FROM weekly_recommendations") == [(3, 6)]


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
        "light": ["load_increase"],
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


def test_an_export_that_has_stopped_blocks_unless_the_clinic_was_closed(clinic):
    clinic.typical(patients="1234", weeks=1).write().publish(week(2))
    clinic.enrol("5")
    clinic.write().publish(week(1))
    with pytest.raises(CdssError, match=r"(?s)export_is_current.*closed_weeks"):
        clinic.publish(week(2))
    clinic.settings["closed_weeks"] = [day(9)]
    assert clinic.write().publish(week(2)).value(f"SELECT count(*) FROM patient_weeks WHERE week = '{week(2)}'") == 5


def test_a_stopped_export_also_blocks_when_few_are_due_each_day(clinic, clock):
    clinic.settings["week_anchor"] = "enrolment"
    for number in range(7):
        clinic.enrol(str(number), start=day(number))
    clock(week(4))
    with pytest.raises(CdssError, match="export_is_current"):
        clinic.write().publish(week(4))


def test_a_session_dated_in_the_future_does_not_hide_a_stopped_export(clinic):
    clinic.typical(patients="12345", weeks=1).prescribe("1", 201, day(0))["SESSION_DATE"] = "2096-01-05"
    with pytest.raises(CdssError, match="export_is_current"):
        clinic.write().publish(week(2))


CHANGES = {
    "alpha": 0.1,
    "savgol_window": 3,
    "savgol_order": 1,
    "slope_window": 3,
    "weights": [1, 1, 2],
    "missing_metrics": "patient_median",
    "higher_is_worse": [],
    "protocols_per_week": 4,
    "protocols_per_day": 3,
    "days_per_week": 4,
    "min_one_swap": False,
    "repeat_skipped_week": False,
    "week_anchor": "enrolment",
    "session_seconds": 600,
    "timezone": "Asia/Tokyo",
}


def sensitive_results(folder, **settings):
    clinic = Clinic(folder).typical(weeks=5)
    clinic.enrol("skips", start=day(2))
    clinic.prescribe("skips", 201, day(28), adherence=None)
    clinic.prescribe("1", 204, day(34))["SESSION_DATE"] = f"{day(34)}T23:00:00Z"
    clinic.settings |= settings
    return clinic.write().publish(week(5)).results()


def test_every_setting_changes_a_result(tmp_path):
    about_reading = {"date_order", "study_id", "rgs_mode"}  # The tests of the sources cover these.
    assert set(CHANGES) == set(Settings.model_fields) - OPERATIONAL - about_reading
    usual = sensitive_results(tmp_path / "usual")
    assert [key for key, value in CHANGES.items() if sensitive_results(tmp_path / key, **{key: value}) == usual] == []
