import shutil

import pytest

from cdss_pipeline.errors import CdssError
from cdss_pipeline_tests.clinic import Clinic, day, week
from cdss_pipeline_tests.doubts.ward import change, drop, fill, held, raised, sessions, unplay, whom

PATIENTS = "abcdefghijklmno"
ENDS = "PRESCRIPTION_ENDING_DATE"


def ordered(clinic):
    fill(clinic, PATIENTS, site="north")
    for patient in "abc":
        clinic.add("exclusions", patient, 204, day(1), day(3))
        clinic.add("exclusions", patient, 204, day(10))
        clinic.add("orders", patient, protocols_per_day=2)
        clinic.add("orders", patient, day(7), protocols_per_day=1, session_seconds=120)
        clinic.add("clinical_scores", patient, day(10), 10, 4, 2)
    (clinic.data / "protocol_whitelist.yaml").write_text(
        f"recommendations: {{allowed_protocols: {[*range(201, 208)]}}}"
    )
    return clinic.write()


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    return ordered(Clinic(tmp_path_factory.mktemp("used"))).publish(week(2), believing=False)


@pytest.fixture
def used(published, clinic):
    shutil.copytree(published.home.path, clinic.home.path)
    return ordered(clinic)


def of(clinic, table, patient):
    return [row for row in clinic.rows[table] if row["PATIENT_ID"] == patient]


def test_each_kind_of_loss_is_a_doubt_about_its_patient(used):
    drop(used, "exclusions", of(used, "exclusions", "a")[1:])
    of(used, "exclusions", "b")[1]["FROM_DATE"] = day(11)
    drop(used, "exclusions", of(used, "exclusions", "c")[1:])
    of(used, "exclusions", "c")[0]["UNTIL_DATE"] = day(4)
    drop(used, "orders", of(used, "orders", "a")[1:])
    of(used, "orders", "b")[0]["FROM_DATE"] = day(1)
    of(used, "orders", "c")[1]["SESSION_SECONDS"] = None
    drop(used, "clinical_scores", of(used, "clinical_scores", "c")[1:] + of(used, "clinical_scores", "d"))
    unplay(sessions(used, "e", [0, 8, 16]))
    change(sessions(used, "f", [0, 8, 16]), DM_VALUE=0.9)
    change(sessions(used, "g", [0, 1, 2]), **{ENDS: None})
    change(sessions(used, "h", [0, 8, 16]), PRESCRIBED_SESSION_DURATION=None)
    drop(used, "patients", of(used, "patients", "i"))
    found = [(doubt.input_table, doubt.patient_id) for doubt in raised(used, week(3)) if doubt.kind == "past"]
    expected = {
        "patients": "i",
        "exclusions": "abc",
        "orders": "abc",
        "sessions": "ef",
        "prescriptions": "gh",
        "clinical_scores": "cd",
    }
    assert found == [(table, patient) for table, patients in expected.items() for patient in patients]


def test_ordinary_changes_are_no_loss(used):
    drop(used, "exclusions", of(used, "exclusions", "a")[:1])  # It has run out.
    of(used, "exclusions", "b")[1].update(UNTIL_DATE=day(12), REASON="healed")
    of(used, "orders", "a")[1].update(UNTIL_DATE=day(12))
    of(used, "orders", "b")[1].update(FROM_DATE=day(5), SESSION_SECONDS=180)
    of(used, "clinical_scores", "c")[1]["EVALUATION_DATE"] = day(9)
    of(used, "clinical_scores", "d")[0]["VAS"] = 5
    drop(used, "sessions", sessions(used, "e", [0, 8]))
    change(sessions(used, "f", range(14, 21)), **{ENDS: day(18)})
    change(sessions(used, "g", range(14, 21)), **{ENDS: day(28)})
    change(sessions(used), SESSION_ID=lambda row: row["SESSION_ID"] + 10**6, DM_VALUE=0.301)
    used.prescribe("h", 205, day(2))
    of(used, "patients", "i")[0]["RECOMMEND"] = 0
    of(used, "patients", "j")[0]["END_DATE"] = None
    assert raised(used, week(3)) == []


def test_a_patient_whose_enrolment_has_ended_may_go(used):
    drop(used, "patients", of(used, "patients", "a"))
    assert "past" not in {doubt.kind for doubt in raised(used, week(12))}


@pytest.mark.slow
def test_another_timezone_moves_no_session_out_of_sight(clinic):
    change(sessions(fill(clinic)), SESSION_DATE=lambda row: row["SESSION_DATE"] + "Z")
    clinic.write().publish(week(2)).settings["timezone"] = "Europe/Madrid"
    unplay(sessions(clinic, "a", range(3)))
    assert whom(raised(clinic, week(3))) == {("past", "a")}


@pytest.mark.parametrize(
    ("spoil", "seen"),
    [
        (lambda c: (c.data / "protocol_whitelist.yaml").unlink(), "the whitelist is gone, so protocols 208"),
        (lambda c: change(c.rows["clinical_scores"], VAS=None), "clinical_scores of 15 of 15 patients"),
        (lambda c: change(c.rows["patients"], END_DATE=None), "END_DATE has gone blank for 15"),
        (lambda c: change(c.rows["protocol_attributes"], MEMORY=None), "mapped to MOCA_RECALL have gone blank"),
    ],
)
def test_a_loss_throughout_a_table_refuses_the_run(used, spoil, seen):
    spoil(used)
    (doubt,) = raised(used, week(3))
    assert doubt.refuses and seen in doubt.seen


@pytest.mark.slow
def test_an_export_of_the_latest_days_is_noticed_though_each_day_loses_little(clinic):
    fill(clinic, "abc", weeks=6)
    drop(clinic, "sessions", sessions(clinic, days=range(13)))
    drop(clinic.write().publish(week(6), believing=False), "sessions", sessions(clinic, days=[13]))
    assert [doubt.subject for doubt in raised(clinic, week(6))] == ["the export begins late"]


@pytest.mark.slow
def test_a_doubt_outlasts_publications_and_backfills_until_the_rows_return(used):
    whole = {table: list(rows) for table, rows in used.rows.items()}
    drop(used, "exclusions", of(used, "exclusions", "a"))
    drop(used, "sessions", sessions(used, "b", range(3)))
    drop(used, "patients", of(used, "patients", "c"))
    reasons = held(used.write().publish(week(3), believing=False), week(3))
    assert set(reasons) == {"a", "b"} and "exclusion of protocol 204 is gone" in reasons["a"]
    used.prescribe("d", 201, day(21))
    used.write().publish(week(1), believing=False)
    assert whom(raised(used, week(3))) == {("past", patient) for patient in "abc"}

    drop(used, "patients", of(used, "patients", "e"))
    with pytest.raises(CdssError, match=r"(?s)Patients c, e: still enrolled, but gone.*4 of the 15 patients"):
        used.write().publish(week(3), believing=False)

    used.rows = whole | {"orders": of(used, "orders", "a") + of(used, "orders", "b")}
    assert {(doubt.input_table, doubt.patient_id) for doubt in raised(used, week(3))} == {("orders", "c")}


def test_an_older_copy_of_the_orders_does_not_pass_for_an_edit_of_the_newest(clinic):
    first = fill(clinic, "abc").add("orders", "a", day(0), day(6), session_seconds=600)
    clinic.add("orders", "a", day(7), session_seconds=60)
    clinic.write().publish(week(2), believing=False).rows["orders"].pop()
    first["UNTIL_DATE"] = None
    (doubt,) = raised(clinic, week(3))
    assert doubt.patient_id == "a" and doubt.seen.startswith(f"the order from {day(7)} is gone")


@pytest.mark.slow
@pytest.mark.parametrize("recommended", [(1, 0, 1), (0, 0, 1)])
def test_an_exclusion_that_is_lost_before_or_during_a_time_without_plans_is_missed(clinic, recommended):
    fill(clinic, "abc").add("exclusions", "a", 201)
    clinic.write().publish(week(2), believing=False).rows["exclusions"].clear()
    for recommend in recommended:
        clinic.rows["patients"][0]["RECOMMEND"] = recommend
        clinic.write().publish(week(3), believing=False)
    assert list(held(clinic, week(3))) == ["a"]
