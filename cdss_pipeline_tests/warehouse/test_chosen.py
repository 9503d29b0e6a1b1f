"""Any revision can be read as if it were the current one."""

from cdss_pipeline.warehouse.results import open_results
from cdss_pipeline_tests.clinic import RESULTS, day, week

SHOWN = (*RESULTS, "weekly_doses", "ppf", "patient_deficits", "ppf_contributions")


def rows(db, table):
    return db.execute(f"SELECT COLUMNS(*) FROM {table} ORDER BY ALL").fetchall()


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
