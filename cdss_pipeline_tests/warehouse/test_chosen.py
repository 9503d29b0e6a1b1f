"""Any revision can be read as if it were the current one."""

import pytest

from cdss_pipeline.warehouse.differences import what_changed
from cdss_pipeline.warehouse.results import open_results
from cdss_pipeline_tests.clinic import RESULTS, day, week

SHOWN = (*RESULTS, "weekly_doses", "ppf", "patient_deficits", "ppf_contributions")


def rows(db, table):
    return db.execute(f"SELECT COLUMNS(*) FROM {table} ORDER BY ALL").fetchall()


@pytest.mark.slow
def test_each_revision_is_shown_as_it_was_and_as_issued_is_the_last_made_in_time(clinic, clock):
    clinic.typical()
    was = []
    for number, moment in enumerate((day(7), day(13), day(14))):
        clock(moment)
        clinic.rows["protocol_attributes"][0]["MEMORY"] = number / 4
        with open_results(clinic.write().publish(week(1)).home) as results:
            was.append({table: rows(results.db, table) for table in SHOWN})
    clinic.publish(week(0))

    with open_results(clinic.home) as results:
        for options, expected in (({"revision": 1}, was[0]), ({"as_issued": True}, was[1]), ({}, was[2])):
            results.choose([week(1)], **options)
            assert {table: rows(results.db, f"chosen_{table}") for table in SHOWN} == expected
        results.choose([week(0), week(1)], as_issued=True, patients=["2"])
        chosen = "(SELECT week, patient_id, revision, latest_revision, input_id FROM chosen)"
        assert rows(results.db, chosen) == [(week(0), "2", 1, 1, 3), (week(1), "2", 2, 3, 2)]
        results.choose([week(1)], revision=4, patients="SELECT '1' AS patient_id")
        assert rows(results.db, "chosen_scores") == []


def test_what_changed_names_the_settings_and_the_rows_that_the_plan_could_read(clinic):
    clinic.typical().write().publish(week(2))
    clinic.settings["alpha"] = 0.3
    clinic.rows["sessions"][0]["DM_VALUE"] = 0.9
    clinic.prescribe("1", 204, day(10))
    clinic.prescribe("1", 204, day(30))
    clinic.add("clinical_scores", "2", day(14), 1, 1, 1)
    clinic.add("clinical_scores", "2", day(15), 1, 1, 1)
    (clinic.data / "protocol_whitelist.yaml").write_text("recommendations: {allowed_protocols: [201, 202, 203, 204]}")
    with open_results(clinic.write().publish(week(2)).home) as results:
        results.choose([week(2)])
        said = {patient: what_changed(results, week(2), patient, 1, 2) for patient in "123"}
    alpha, allowed = "alpha from 0.5 to 0.3", "the allowed protocols changed"
    assert said == {
        "1": [alpha, "1 session added", "1 session changed", "1 prescription added", allowed],
        "2": [alpha, "1 assessment added", allowed],
        "3": [alpha, allowed],
    }
