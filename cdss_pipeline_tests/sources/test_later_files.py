"""A later file replaces only what it is about, and nothing is lost to it unnoticed."""

import pytest

from cdss_pipeline_tests.clinic import day, week, write_csv
from cdss_pipeline_tests.sources.folders import rejections


def write_exports(clinic, table, *files):
    (clinic.write().data / f"{table}.csv").unlink(missing_ok=True)
    for number, rows in enumerate(files):
        write_csv(clinic.data / table / f"{number}.csv", rows)
    return clinic


def read_exports(clinic, table, *files):
    return write_exports(clinic, table, *files).read()[1]


def open_ended(clinic, patient="1", **options):
    """One prescription, with a session in each of three weeks."""
    clinic.enrol(patient)
    rows = [clinic.prescribe(patient, 201, week(n), starts=day(0), ends="2100-01-01", **options) for n in range(3)]
    for row in rows:
        row["PRESCRIPTION_ID"] = 1
    return rows


def test_a_session_with_no_id_is_not_displaced_by_another_patients(clinic):
    clinic.enrol("1"), clinic.enrol("2")
    own = clinic.prescribe("1", 201, day(0)) | {"SESSION_ID": None}
    no_schedule = dict.fromkeys(["PRESCRIPTION_STARTING_DATE", "PRESCRIPTION_ENDING_DATE", "WEEKDAY_INDEX"])
    tables = read_exports(clinic, "sessions", [own], [own | no_schedule | {"PATIENT_ID": "2"}])
    assert sorted(row[2] for row in tables["sessions"]) == ["1", "2"]


@pytest.mark.parametrize("other_ids", [{}, {"SESSION_ID": None}, {"SESSION_ID": 900}, {"PRESCRIPTION_ID": 900}])
def test_a_row_with_no_patient_flags_the_patient_whom_its_ids_name(clinic, other_ids):
    clinic.enrol("1"), clinic.enrol("2")
    own, others = (clinic.prescribe(patient, 201, day(0)) for patient in "12")
    tables = read_exports(clinic, "sessions", [own, others], [own | other_ids | {"PATIENT_ID": None}])
    assert rejections(tables) == [("1", "PATIENT_ID")]


def test_a_row_with_no_patient_does_not_take_its_prescriptions_other_sessions_with_it(clinic):
    clinic.enrol("1")
    for number, patient in enumerate(["1", None, "1"]):
        clinic.prescribe(patient, 201, week(number), starts=day(0), ends="2100-01-01")["PRESCRIPTION_ID"] = 1
    tables = clinic.write().read()[1]
    assert rejections(tables) == [("1", "PATIENT_ID")]
    assert (len(tables["sessions"]), len(tables["prescriptions"])) == (2, 1)


@pytest.mark.parametrize("prescription", [1, None])
@pytest.mark.parametrize("has_ids", [(True, False), (False, True), (False, False), (True, True, False)])
def test_a_session_counts_once_as_its_latest_copy_whichever_has_an_id(clinic, has_ids, prescription):
    row = open_ended(clinic)[0] | {"PRESCRIPTION_ID": prescription}
    copies = [[row | {"SESSION_ID": 5 if has else None, "DM_VALUE": n / 10}] for n, has in enumerate(has_ids, 1)]
    assert [row[-1] for row in read_exports(clinic, "sessions", *copies)["sessions"]] == [len(has_ids) / 10]


@pytest.mark.parametrize("fault", [{"PRESCRIPTION_STARTING_DATE": None}, {"PRESCRIPTION_STARTING_DATE": "soon"}])
def test_a_bad_row_affects_every_plan_that_read_the_prescription_it_displaces(clinic, fault):
    *earlier, last = open_ended(clinic)
    assert [row[-1] for row in read_exports(clinic, "sessions", earlier, [last | fault])["rejected_rows"]] == [day(1)]


def test_a_bad_row_affects_every_plan_that_read_the_session_it_displaces(clinic):
    rows = open_ended(clinic)
    moved = rows[1] | {"SESSION_DATE": week(5), "STATUS": "LOST"}
    assert [row[-1] for row in read_exports(clinic, "sessions", rows, [moved])["rejected_rows"]] == [day(8)]


@pytest.mark.usefixtures("at_any_size")
@pytest.mark.parametrize(("later", "seconds"), [(None, 120), (0, 120), (200, 200)])
def test_a_later_blank_length_leaves_the_prescribed_one(clinic, later, seconds):
    *earlier, last = open_ended(clinic, seconds=120)
    tables = read_exports(clinic, "sessions", earlier, [last | {"PRESCRIBED_SESSION_DURATION": later}])
    assert [row[6] for row in tables["prescriptions"]] == [seconds]


@pytest.mark.parametrize("change", [{"ADHERENCE": 0.9}, {"STATUS": "ABORTED"}])
def test_sessions_that_clash_leave_their_prescription_to_its_other_rows(clinic, change):
    rows = open_ended(clinic)
    clinic.rows["sessions"].insert(0, rows[0] | change)
    tables = clinic.write().read()[1]
    assert (len(tables["sessions"]), len(tables["prescriptions"]), len(tables["rejected_rows"])) == (2, 1, 2)


@pytest.mark.parametrize(("files", "refused"), [(["1", "23"], True), (["12", "2"], True), (["12", "12"], False)])
def test_an_id_that_a_later_file_takes_from_a_patient_is_refused(clinic, files, refused):
    rows = {patient: open_ended(clinic, patient)[0] for patient in "123"}
    write_exports(clinic, "sessions", *([rows[patient] for patient in file] for file in files))
    assert ("One PRESCRIPTION_ID names different patients" in clinic.errors()) == refused


def test_sessions_are_not_shared_out_between_a_patient_and_someone_unlisted(clinic):
    rows = open_ended(clinic)
    write_csv(clinic.write().data / "prescriptions.csv", [rows[0], rows[0] | {"PATIENT_ID": "77"}])
    write_csv(clinic.data / "sessions.csv", [{k: v for k, v in row.items() if k != "PATIENT_ID"} for row in rows])
    assert "its sessions could be anyone's: prescriptions.csv, row 2, prescriptions.csv, row 3" in clinic.errors()


LAPSED = {"FROM_DATE": None, "UNTIL_DATE": day(2)}


@pytest.mark.parametrize(("table", "says"), [("exclusions", {"PROTOCOL_ID": 201}), ("orders", {"PAUSE": 1})])
@pytest.mark.parametrize(
    "fault", [{"UNTIL_DATE": "until review"}, {"FROM_DATE": "26 Jan"}, {"FROM_DATE": week(20)}, {"UNTIL_DATE": day(9)}]
)
def test_a_bad_directive_holds_until_a_later_file_corrects_that_one(clinic, table, says, fault):
    clinic.enrol("1")
    meant = {"PATIENT_ID": "1", "FROM_DATE": week(3), "UNTIL_DATE": week(9)} | says
    files = [[meant | fault], [meant | LAPSED]]
    assert [patient for patient, _ in rejections(read_exports(clinic, table, *files))] == ["1"]
    tables = read_exports(clinic, table, *files, [meant])
    assert (rejections(tables), len(tables[table])) == ([], 2)


def test_an_unreadable_start_does_not_displace_a_directive_that_has_none(clinic):
    clinic.enrol("1")
    undated = {"PATIENT_ID": "1", "PROTOCOL_ID": 201, "FROM_DATE": None}
    files = [[undated], [undated | {"FROM_DATE": "26 Jan"}], [undated | {"FROM_DATE": week(3)}]]
    assert {row[2] for row in read_exports(clinic, "exclusions", *files)["exclusions"]} == {None, week(3)}


def test_an_order_with_other_numbers_does_not_correct_a_bad_one(clinic):
    clinic.enrol("1")
    order = {"PATIENT_ID": "1", "FROM_DATE": "26 Jan", "SESSION_SECONDS": 120}
    tables = read_exports(clinic, "orders", [order], [order | {"FROM_DATE": day(0), "SESSION_SECONDS": 300}])
    assert rejections(tables) == [("1", "FROM_DATE")]


@pytest.mark.parametrize("fault", [{"EVALUATION_DATE": "20 Jan"}, {"PATIENT_ID": "01"}])
def test_an_undated_assessment_does_not_correct_another(clinic, fault):
    clinic.enrol("1")
    baseline = clinic.rows["clinical_scores"][0] | {"EVALUATION_DATE": None}
    tables = read_exports(clinic, "clinical_scores", [baseline | {"ARAT_GRASP": 18} | fault], [baseline])
    assert rejections(tables) == [("1", *fault)]


def test_an_assessment_with_the_same_scores_corrects_an_unreadable_date(clinic):
    clinic.enrol("1")
    (row,) = clinic.rows["clinical_scores"]
    assert not rejections(read_exports(clinic, "clinical_scores", [row | {"EVALUATION_DATE": "5 Jan"}], [row]))


@pytest.mark.parametrize(
    ("later", "planned", "held"),
    [
        ([{"STUDY_ID": None, "RECOMMEND": 0}, {}], ["2"], []),
        ([{"STUDY_ID": None}, {}], ["1", "2"], [("1", "STUDY_ID")]),
        ([{"STUDY_ID": "B"}, {}], ["2"], []),
        ([{"STUDY_ID": "B"}], ["1", "2"], []),  # The file of another study.
        ([{"STUDY_ID": "B", "START_DATE": day(-300)}, {}], ["1", "2"], []),
    ],
)
def test_a_later_file_decides_who_is_in_the_study(clinic, later, planned, held):
    clinic.settings["study_id"] = ["A"]
    rows = [clinic.enrol(patient) | {"STUDY_ID": "A"} for patient in "12"]
    tables = read_exports(clinic, "patients", rows, [row | change for row, change in zip(rows, later, strict=False)])
    assert ([row[0] for row in tables["patients"]], rejections(tables)) == (planned, held)


@pytest.mark.parametrize("studies", [[], ["A"]])
def test_a_control_patient_gets_no_plan_through_a_later_file_that_does_not_say(clinic, studies):
    clinic.settings["study_id"] = studies
    rows = [clinic.enrol(patient) | {"STUDY_ID": "A", "RECOMMEND": int(patient != "1")} for patient in "123"]
    silent = [row | {"RECOMMEND": None} for row in rows[:2]]
    assert rejections(read_exports(clinic, "patients", rows, silent)) == [("1", "RECOMMEND")]


def test_an_order_that_was_given_other_numbers_does_not_come_back_when_it_ends(clinic):
    clinic.enrol("1")
    first = {"PATIENT_ID": "1", "FROM_DATE": day(0), "UNTIL_DATE": None, "SESSION_SECONDS": 900}
    edited = first | {"SESSION_SECONDS": 120}
    ended = edited | {"UNTIL_DATE": day(9)}
    assert [row[8] for row in read_exports(clinic, "orders", [first], [ended])["orders"]] == [900, 120]
    assert [row[8] for row in read_exports(clinic, "orders", [first], [edited], [ended])["orders"]] == [120]


def test_with_bare_dates_an_abort_and_its_retry_are_two_sessions(clinic):
    row = open_ended(clinic)[0] | {"SESSION_DATE": day(0), "SESSION_ID": None}
    assert len(read_exports(clinic, "sessions", [row | {"STATUS": "ABORTED"}], [row])["sessions"]) == 2
