"""Nothing is dropped or misread silently."""

import re

import pandas as pd
import pytest

from cdss_pipeline_tests.clinic import day, week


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


def test_an_exclusion_whose_id_a_spreadsheet_has_changed_holds_its_patient(clinic):
    for patient in ("007", "08", "8"):
        clinic.enrol(patient)
    clinic.add("exclusions", "7", 201), clinic.add("exclusions", "8", 201)
    assert reasons(clinic.write().publish(week(0))).keys() == {"007"}


def edit(name, change):
    return lambda clinic: (clinic.data / name).write_text(change((clinic.data / name).read_text()))


def create(name, text):
    return lambda clinic: (clinic.data / name).write_text(text)


def in_sessions(change):
    return lambda clinic: change(pd.DataFrame(clinic.rows["sessions"])).to_csv(
        clinic.data / "sessions.csv", index=False
    )


def truncated(suffix):
    def plant(clinic):
        (clinic.data / "sessions.csv").unlink()
        path, frame = clinic.data / f"sessions.{suffix}", pd.DataFrame(clinic.rows["sessions"])
        frame.to_excel(path) if suffix == "xlsx" else frame.to_parquet(path)
        path.write_bytes(path.read_bytes()[:-100])

    return plant


FILE_FAULTS = {
    "sessions.csv: it has no column STATUS": in_sessions(lambda rows: rows.drop(columns="STATUS")),
    "ADHERENCE looks like 0 to 100": in_sessions(lambda rows: rows.assign(ADHERENCE=rows.ADHERENCE * 100)),
    r"54 of 54 rows are bad(?s:.*)'7' is not a weekday": in_sessions(lambda rows: rows.assign(WEEKDAY_INDEX=7)),
    "'STATUS' and 'status' all mean STATUS": in_sessions(lambda rows: rows.assign(status="CLOSED")),
    "over 2,000 columns": edit("patients.csv", lambda text: text.replace("RECOMMEND", "x," * 3000)),
    "sessions.csv: it stops in the middle of row 55": edit("sessions.csv", lambda text: text[:-50]),
    "sessions.csv, row 2: it has 13 values under 12": edit("sessions.csv", lambda text: text.replace("1.0", "1,0", 1)),
    "sessions.csv: none of its first 50 rows is a header": create("sessions.csv", "1,2\n"),
    "sessions.csv: it is empty": create("sessions.csv", ""),
    "sessions.parquet: .*truncated": truncated("parquet"),
    "sessions.xlsx: .*truncated": truncated("xlsx"),
    "sessions.csv and sessions.tsv both hold": create("sessions.tsv", ""),
    "has no patients table": lambda clinic: (clinic.data / "patients.csv").unlink(),
    "two protocols have the id 201": edit("protocol_attributes.csv", lambda text: text.replace("202", "201")),
    "row 2, REACH: '-0.1' is negative": edit("protocol_attributes.csv", lambda text: text.replace("0.1", "-0.1", 1)),
    "no column JUGGLING, which mapping.yaml names": edit("mapping.yaml", lambda text: text.replace("GRIP", "JUGGLING")),
    "MOOD has no maximum": edit("mapping.yaml", lambda text: text.replace("VAS", "MOOD")),
    "VAS appears a second time": edit("mapping.yaml", lambda text: text + "  VAS: [REACH]\n"),
    "nested more than 16": create("scales.yaml", "[" * 100_000),
    "over the limit of 256 KiB": create("scales.yaml", "#" * 300_000),
    "the whitelist is empty": create("protocol_whitelist.yaml", "recommendations:\n  allowed_protocols: []"),
    "row 2: a quote is not closed": edit("exclusions.csv", lambda text: text + '1,201,,,"pain\n2,201,,,pain\n'),
    "row 3: a quote is not closed": edit("exclusions.csv", lambda text: text + '1,1,,,x\n1,2,,,"\n1,3,,,"\n'),
    "row 56: it has 13 values": edit("sessions.csv", lambda text: text + "1,,201,,,,7,2026-01-05,CLOSED,0,85,,\n"),
    r"exclusions \(1\).csv would not be read": create("exclusions (1).csv", ""),
    "exclusions_2026 would not be read": lambda clinic: (clinic.data / "exclusions_2026").mkdir(),
    "Rename it to protocol_whitelist.yaml": create("whitelist.yaml", ""),
    "Rename it to RECOMMEND": edit("patients.csv", lambda text: text.replace("RECOMMEND", "RECOMMENDED")),
    "row 2: the exclusion names no patient": edit("exclusions.csv", lambda text: text + ",201,,,pain\n"),
    "Rename it to exclusions.csv": lambda clinic: (clinic.data / "exclusions.csv").rename(
        clinic.data / "exclusion.csv"
    ),
}


@pytest.mark.parametrize("message", FILE_FAULTS)
def test_a_fault_of_a_whole_file_is_an_error(clinic, message):
    FILE_FAULTS[message](clinic.typical().write())
    assert re.search(message, clinic.errors())


def test_tables_that_do_not_match_each_other_are_pointed_out(clinic):
    for row in clinic.typical().rows["sessions"]:
        row.update(PATIENT_ID=row["PATIENT_ID"].replace("3", "P3"), PROTOCOL_ID=999)
    (uncatalogued,) = clinic.write().read()[0].messages("warning")
    assert "none of the prescribed protocols" in uncatalogued


def test_ten_bad_rows_are_not_yet_a_fault_of_the_file(clinic):
    for row in clinic.typical().rows["sessions"][:10]:
        row["PROTOCOL_ID"] = "x"
    assert clinic.write().errors() == ""


def test_a_maximum_unlike_the_instruments_is_used_and_pointed_out(clinic):
    clinic.enrol("1", scores=(9, 3, 2))
    (clinic.write().data / "scales.yaml").write_text("data:\n  ARAT_GRASP: 15\n  VAS: 10")
    (warning,) = clinic.read()[0].messages("warning")
    assert "ARAT_GRASP has the maximum 15, but the published instrument's is 18" in warning
    assert clinic.publish(week(0)).value("SELECT deficit FROM patient_deficits WHERE subscale = 'ARAT_GRASP'") == 0.4


def test_validate_reports_every_problem_at_once_and_changes_nothing(clinic, capsys):
    clinic.typical().add("clinical_scores", "1", day(1), "x", 99)
    clinic.settings["alhpa"] = 1
    clinic.write()
    FILE_FAULTS["two protocols have the id 201"](clinic)
    FILE_FAULTS["sessions.csv: it has no column STATUS"](clinic)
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
