"""Nothing is dropped or misread silently."""

import pytest

from cdss_pipeline_tests.clinic import day, week, write_csv


def reasons(clinic):
    return dict(clinic.query("SELECT patient_id, reason FROM patient_weeks WHERE branch = 'held'"))


def test_bad_sessions_are_rejected_by_row_and_their_prescriptions_stay(clinic):
    clinic.typical(weeks=6)
    bad = [("SESSION_DATE", "soon"), ("STATUS", "LOST"), ("ADHERENCE", "-0.1"), ("DM_VALUE", "hard")]
    for row, (column, value) in zip([row for row in clinic.rows["sessions"] if row["STATUS"]], bad, strict=False):
        row[column] = value
    clinic.rows["sessions"].insert(1, dict.fromkeys(clinic.rows["sessions"][0]))
    clinic.write().publish(week(1))
    rejected = clinic.query('SELECT file, row, "column", value FROM rejected_rows ORDER BY row')
    assert rejected == [("sessions.csv", row, *cell) for row, cell in zip((2, 4, 6, 7), bad, strict=True)]
    assert clinic.query("SELECT patient_id FROM patient_weeks WHERE 'rejected_rows' IN flags") == [("1",)]
    assert clinic.query("SELECT sum(usage), sum(total_sessions) FROM scores WHERE patient_id = '1'") == [(1, 6)]


def test_values_outside_their_range_are_rejected_unless_they_are_codes_for_blank(clinic):
    clinic.settings |= {"dm_range": [-1, 10], "missing_values": [-99, "ND"]}
    clinic.enrol("1", scores=(9, "-99.0", "nd"))
    for adherence, dm in ((5, 10), (-99, "ND"), (5.1, 0), (1, 10.1), (1, -2)):
        clinic.prescribe("1", 201, day(0), adherence=adherence, dm=dm)
    tables = clinic.write().read()[1]
    assert [row[-2:] for row in tables["sessions"]] == [(5, 10), (None, None)]
    assert [row[2:4] for row in tables["rejected_rows"]] == [
        ("ADHERENCE", "5.1"),
        ("DM_VALUE", "10.1"),
        ("DM_VALUE", "-2"),
    ]
    assert [row[2:] for row in tables["clinical_scores"]] == [("ARAT_GRASP", 9)]


@pytest.mark.usefixtures("at_any_size")
def test_an_open_ended_prescription_counts_once_and_the_later_file_ends_it(clinic):
    clinic.enrol("1")
    for number in range(8):
        clinic.prescribe("1", 201, week(number), starts=day(0), ends="2100-01-01", seconds="1,200")[
            "PRESCRIPTION_ID"
        ] = 1
    rows = clinic.rows["sessions"]
    (clinic.write().data / "sessions.csv").unlink()
    write_csv(clinic.data / "sessions/export.csv", [rows[0] | {"WEEKDAY_INDEX": "?"}])
    write_csv(clinic.data / "sessions/export (1).csv", rows[:6])
    write_csv(
        clinic.data / "sessions/export (2).csv", [row | {"PRESCRIPTION_ENDING_DATE": week(8)} for row in rows[4:]]
    )
    tables = clinic.read()[1]
    assert [(row[4].date(), row[6]) for row in tables["prescriptions"]] == [(week(8), 1200)]
    assert (len(tables["sessions"]), tables["rejected_rows"]) == (8, [])


@pytest.mark.usefixtures("at_any_size")
def test_ids_that_clash_within_a_file_are_rejected_and_identical_rows_count_once(clinic):
    clinic.enrol("1")
    session, prescription, twin = (clinic.prescribe("1", protocol, day(0)) for protocol in (201, 202, 203))
    clinic.rows["sessions"] += [
        session | {"ADHERENCE": 0.2},
        prescription | {"WEEKDAY_INDEX": 3, "SESSION_ID": 1},
        twin,
    ]
    tables = clinic.write().read()[1]
    assert [row[1:3] for row in tables["rejected_rows"]] == [
        (2, "SESSION_ID"),
        (3, "PRESCRIPTION_ID"),
        (5, "SESSION_ID"),
        (6, "PRESCRIPTION_ID"),
    ]
    assert len(tables["sessions"]) == len(tables["prescriptions"]) == 1


def test_rows_that_are_no_fault(clinic):
    clinic.enrol("1")
    clinic.add("sessions", "1", None, 201)
    clinic.prescribe("1", 201, day(0)).update(STATUS="NOT_PERFORMED", SESSION_DATE=None, ADHERENCE="n/a?")
    clinic.prescribe("stranger", "nonsense", day(0))
    findings, tables = clinic.write().read()
    assert (len(tables["sessions"]), len(tables["prescriptions"]), tables["rejected_rows"]) == (0, 1, [])
    assert findings.messages("error", "warning", "note") == [
        "sessions: left out 1 row of patients who are unlisted or get no plans."
    ]


def test_a_bad_patient_row_score_or_exclusion_holds_only_that_patient(clinic):
    for patient in ("fine", "score", "exclusion", "later score", "twice"):
        clinic.enrol(patient)
    clinic.enrol("start")["START_DATE"] = "someday"
    clinic.enrol("end", end=day(-30))
    clinic.enrol("arm")["RECOMMEND"] = "maybe"
    clinic.prescribe("fine", 201, day(0))
    clinic.add("patients", "twice", day(1), None, 1)
    clinic.add("clinical_scores", "score", day(1), 19)
    clinic.add("clinical_scores", "later score", day(8), 19)
    clinic.add("exclusions", "exclusion", "201.5")
    held = reasons(clinic.write().publish(week(1)))
    assert set(held) == {"score", "exclusion", "start", "end", "arm", "twice"}
    assert held["score"] == "a row was rejected: clinical_scores.csv, row 10, ARAT_GRASP: '19' is outside 0 to 18"


@pytest.mark.slow
def test_another_clinics_catalogue_is_pointed_out(clinic):
    for row in clinic.typical().rows["sessions"]:
        row["PROTOCOL_ID"] = 999
    (uncatalogued,) = clinic.write().read()[0].messages("warning")
    assert "none of the prescribed protocols" in uncatalogued


@pytest.mark.slow
def test_ten_bad_rows_are_not_yet_a_fault_of_the_file(clinic):
    for row in clinic.typical().rows["sessions"][:10]:
        row["PROTOCOL_ID"] = "x"
    assert clinic.write().errors() == ""


@pytest.mark.slow
def test_a_maximum_unlike_the_instruments_is_used_and_pointed_out(clinic):
    clinic.enrol("1", scores=(9, 3, 2))
    (clinic.write().data / "scales.yaml").write_text("data:\n  ARAT_GRASP: 15\n  VAS: 10")
    (warning,) = clinic.read()[0].messages("warning")
    assert "ARAT_GRASP has the maximum 15, but the published instrument's is 18" in warning
    assert clinic.publish(week(0)).value("SELECT deficit FROM patient_deficits WHERE subscale = 'ARAT_GRASP'") == 0.4


def test_validate_reports_every_problem_at_once_and_changes_nothing(clinic, capsys):
    clinic.typical().add("clinical_scores", "1", day(1), "x", 99)
    clinic.settings["alhpa"] = 1
    clinic.rows["protocol_attributes"][1]["PROTOCOL_ID"] = 201
    for row in clinic.rows["sessions"]:
        del row["STATUS"]
    clinic.write()
    before = sorted(clinic.folder.rglob("*"))
    assert clinic.cli("validate") == 1
    said = capsys.readouterr().out
    for problem in (
        "Did you mean alpha?",
        "the id 201",
        "no column STATUS",
        "'x' is not a number",
        "'99' is outside 0 to 5",
    ):
        assert problem in said
    assert sorted(clinic.folder.rglob("*")) == before
