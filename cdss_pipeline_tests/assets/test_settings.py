"""Each setting changes a result, and an amendment changes it from its week on."""

import pytest

from cdss_pipeline.assets.patient_weeks import patient_weeks
from cdss_pipeline.assets.scores import scores
from cdss_pipeline.assets.weekly_recommendations import weekly_recommendations
from cdss_pipeline.engine.run import scratch_run
from cdss_pipeline.settings import OPERATIONAL, Rules, Settings, load_settings
from cdss_pipeline.weeks import Weeks
from cdss_pipeline_tests.clinic import Clinic, day, week

CHANGES = {
    "alpha": 0.1,
    "savgol_window": 3,
    "savgol_order": 1,
    "slope_window": 3,
    "weights": [1, 1, 2],
    "missing_metrics": "patient_median",
    "protocols_per_week": 4,
    "protocols_per_day": 3,
    "days_per_week": 4,
    "min_one_swap": False,
    "repeat_skipped_week": False,
    "session_seconds": 600,
    "dose": "standard",
    "rest_weeks": 1,
    "allowed_protocols": [201, 202, 203, 204],
    "higher_is_worse": [],
    "week_anchor": "enrolment",
    "timezone": "Asia/Tokyo",
}
ABOUT_READING = {"date_order", "study_id", "rgs_mode", "dm_range", "missing_values"}  # Tested with the sources.


def sensitive_clinic(folder):
    clinic = Clinic(folder).typical(weeks=5)
    clinic.enrol("never prescribed")
    clinic.enrol("skips", start=day(2))
    clinic.prescribe("skips", 201, day(28), adherence=None)
    clinic.prescribe("1", 204, day(34))["SESSION_DATE"] = f"{day(34)}T23:00:00Z"
    clinic.enrol("stopped")
    for protocol in range(201, 208):
        clinic.prescribe("stopped", protocol, day(21), ends=day(23))
    clinic.prescribe("stopped", 208, day(21), adherence=None)
    return clinic.write()


def results(run, **changes):
    run.settings = load_settings(run.data).changed(changes, "the test")
    run.believing = True
    run.choose(Weeks(week(5), week(5)))
    run.compute([patient_weeks])
    return [run.rows(asset).to_pylist() for asset in (scores, weekly_recommendations, patient_weeks)]


def test_no_setting_is_left_out():
    assert set(CHANGES) == set(Settings.model_fields) - OPERATIONAL - ABOUT_READING - {"amendments"}


@pytest.mark.slow
def test_every_setting_changes_a_result(tmp_path):
    data = sensitive_clinic(tmp_path).data
    with scratch_run(data, load_settings(data)) as run:
        usual = results(run)
        for name, value in CHANGES.items():
            if name in Rules.model_fields:  # These need no new reading of the input.
                assert results(run, amendments=[{"from": week(5), name: value}]) != usual, name
            else:
                with scratch_run(data, load_settings(data)) as afresh:
                    assert results(afresh, **{name: value}) != usual, name
        assert results(run) == usual


def test_amendments_build_on_each_other_across_one_range(clinic):
    clinic.enrol("1")
    clinic.settings["amendments"] = [
        {"from": week(3), "allowed_protocols": [207, 208], "protocols_per_day": 2},
        {"from": week(1), "protocols_per_day": 1},
        {"from": day(8), "session_seconds": 120},  # A Tuesday, so it holds from the week after.
    ]
    clinic.write()
    (clinic.data / "protocol_whitelist.yaml").write_text("recommendations:\n  allowed_protocols: [201, 202, 203]")
    assert clinic.publish(week(0), week(3)).query(
        """SELECT week, list(protocol_id ORDER BY protocol_id), sum(len(days)), max(session_seconds)
        FROM weekly_recommendations GROUP BY week ORDER BY week"""
    ) == [
        (week(0), [201, 202, 203], 6, 300),
        (week(1), [201, 202, 203], 3, 300),
        (week(2), [201, 202, 203], 3, 120),
        (week(3), [207, 208], 6, 120),
    ]


def test_an_amendment_goes_by_the_weeks_monday_and_not_by_the_plans_start(clinic):
    clinic.enrol("thursdays", start=day(3))
    clinic.settings |= {"week_anchor": "enrolment", "amendments": [{"from": day(8), "session_seconds": 120}]}
    clinic.write().publish(week(1), week(2))
    lengths = clinic.query("SELECT plan_start, session_seconds FROM patient_weeks ORDER BY ALL")
    assert lengths == [(day(10), 300), (day(17), 120)]
