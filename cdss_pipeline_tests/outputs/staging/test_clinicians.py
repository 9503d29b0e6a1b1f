"""What a clinician, or anyone else, did to the rows is never undone."""

import shutil

import pandas as pd
import pytest

from cdss_pipeline.sources.rgs.connection import URL_VARIABLE
from cdss_pipeline.warehouse.draft import amending
from cdss_pipeline_tests.clinic import day, week
from cdss_pipeline_tests.outputs.staging.conftest import METRICS, ROWS, THIS_WEEK, Trial
from cdss_pipeline_tests.warehouse.homes import format_1


def test_only_rows_that_are_as_this_home_wrote_them_are_replaced(trial):
    trial = trial(11)
    trial.rgs.execute("ALTER TABLE prescription_staging ADD COMMENT TEXT AFTER STATUS")
    trial.add(8)
    trial.add(9, status="Approved", starts=day(17))
    trial.add(10, status="Rejected", starts=day(17))
    trial.add(11, status="Approved", starts=f"{week(2)} 10:30")  # Over before Monday's last second.
    trial.add(77)
    first = trial.stage()
    assert first == dict.fromkeys(first, "written") | {"8": "foreign", "9": "overlap"}
    assert f"{day(17)} to {day(23)}" in trial.notes["9"] and "week_anchor: enrolment" in trial.notes["9"]

    trial.edit(2, "SESSION_DURATION = 120")
    trial.delete(2, "WEEKDAY = 'WEDNESDAY'")
    trial.add(3)
    trial.delete(4)
    trial.edit(5, "STATUS = 'Approved'", limit=1)
    trial.edit(6, "STATUS = 'Rejected'")
    trial.edit(7, "COMMENT = 'tires easily'", limit=1)
    theirs = {patient: trial.rows(patient) for patient in (*range(2, 10), 77)}
    left = {"2": "edited", "3": "edited", "4": "deleted", "6": "reviewed", "8": "foreign", "9": "overlap"}
    assert trial.stage() == dict.fromkeys(first, "unchanged") | left
    assert "Wednesday; has sessions of 300 s for 120 s" in trial.notes["2"] and "drops 208 Friday" in trial.notes["3"]

    again = trial.change_plans(*range(1, 12)).stage()
    assert again == dict.fromkeys(first, "replaced") | left | {"5": "reviewed", "7": "edited"}
    assert {patient: trial.rows(patient) for patient in theirs} == theirs and trial.holds_the_plan(1)
    assert trial.rgs.execute("SELECT COUNT(*) FROM recsys_metrics WHERE PATIENT_ID = 1") == [(METRICS,)]

    overridden = trial.stage("--replace", *(f"--patient={patient}" for patient in (2, 4, 5, 7, 8)), status=1)
    assert overridden == {"2": "replaced", "4": "written", "5": "reviewed", "7": "replaced", "8": "replaced"}
    assert all(map(trial.holds_the_plan, (2, 4, 7, 8))) and [trial.rows(3), trial.rows(5)] == [theirs[3], theirs[5]]
    copies = "FROM staged_rows JOIN stagings USING (staging, patient_id) WHERE removed AND overridden"
    assert trial.clinic.query(
        f"""SELECT row_id, patient_id::INTEGER, protocol_id, starting_date, ending_date, weekday, session_duration,
        recommendation_id::INTEGER, weeks_since_start, 'Pending', other_columns ->> 'COMMENT' {copies} ORDER BY ALL"""
    ) == sorted([*theirs[2], *theirs[7], *theirs[8]])
    assert trial.clinic.query("SELECT action, committed FROM stagings WHERE patient_id = '4' ORDER BY staging") == [
        ("written", True),
        ("left", True),
        ("left", True),
        ("written", True),
    ]


@pytest.mark.slow
def test_a_plan_is_withdrawn_and_may_come_back(trial, capsys):
    trial = trial(2)
    trial.stage()
    trial.edit(2, "SESSION_DURATION = 120")
    pauses = [trial.clinic.add("orders", patient, pause=1) for patient in "12"]
    assert trial.publish().stage(status=1) == {"1": "withdrawn", "2": "edited"}
    assert (
        "Patient 2: the rows in prescription_staging have sessions during an ordered pause" in capsys.readouterr().err
    )
    assert trial.counts() == [ROWS, METRICS]
    for pause in pauses:
        pause["UNTIL_DATE"] = day(20)
    assert trial.publish().stage() == {"1": "written", "2": "edited"} and trial.holds_the_plan(1)


@pytest.mark.slow
def test_a_home_restored_from_before_a_staging_undoes_nothing(trial, tmp_path):
    trial = trial(3)
    shutil.copytree(trial.clinic.home.path, tmp_path / "backup")
    trial.stage()
    trial.delete(2)
    shutil.rmtree(trial.clinic.home.path)
    shutil.copytree(tmp_path / "backup", trial.clinic.home.path)
    rows = trial.rows(3)
    assert trial.change_plans(3).stage() == {"1": "unchanged", "2": "deleted", "3": "foreign"}
    assert trial.rows(3) == rows and trial.rows(2) == []


@pytest.mark.slow
def test_a_rehearsal_on_another_database_is_no_rejection(trial, monkeypatch):
    trial = trial(1)
    trial.stage()
    other = trial.rgs.create(trial.rgs.port)
    for (table,) in other.execute("SHOW TABLES"):
        if table not in ("prescription_staging", "recsys_metrics"):
            other.execute(f"INSERT INTO {table} SELECT * FROM {trial.rgs.name}.{table}")
    monkeypatch.setenv(URL_VARIABLE, other.url)
    assert trial.stage() == {"1": "written"}


@pytest.mark.slow
def test_rows_of_the_first_release_which_kept_no_record_are_known_by_their_id(trial):
    trial = trial(3)
    trial.rgs.execute(
        "ALTER TABLE prescription_staging MODIFY RECOMMENDATION_ID CHAR(36), MODIFY STATUS VARCHAR(20)",
        "ALTER TABLE recsys_metrics MODIFY RECOMMENDATION_ID VARCHAR(45)",
    )
    trial.stage()
    plan_ids = trial.clinic.query("SELECT plan_id FROM patient_weeks ORDER BY patient_id")
    for table in ("prescription_staging", "recsys_metrics"):
        assert trial.rgs.execute(f"SELECT RECOMMENDATION_ID FROM {table} GROUP BY PATIENT_ID") == plan_ids
    with amending(trial.clinic.home) as db:
        db.execute("DELETE FROM stagings; DELETE FROM staged_rows; UPDATE plan_revisions SET code_versions = NULL")
    trial.edit(1, "STATUS = 'pending'")
    trial.edit(2, "SESSION_DURATION = 120", limit=1)
    trial.delete(3)
    assert trial.change_plans(1, 2, 3).stage() == {"1": "replaced", "2": "foreign", "3": "deleted"}
    assert trial.holds_the_plan(1)


@pytest.mark.slow
def test_a_home_of_the_first_release_replaces_the_plan_that_it_had_staged(rgs, tmp_path, clock, monkeypatch):
    clock(day(23))
    trial = Trial(format_1(tmp_path), rgs)
    rows = trial.clinic.query(
        """SELECT NULL, 2, protocol_id, plan_start, plan_end + 1, ['MONDAY', 'TUESDAY', 'WEDNESDAY'][unnest(days) + 1],
            session_seconds, plan_id, 3, 'PENDING'
        FROM superseded_weekly_recommendations JOIN superseded_patient_weeks USING (week, patient_id, revision)"""
    )
    rgs.execute(
        "ALTER TABLE prescription_staging MODIFY RECOMMENDATION_ID CHAR(36)",
        "INSERT INTO clinical_trials (PATIENT_ID, RECOMMEND) VALUES (2, 1)",
    )
    rgs.insert("prescription_staging", pd.DataFrame(rows))
    trial.clinic.publish(THIS_WEEK)
    monkeypatch.setenv(URL_VARIABLE, rgs.url)
    assert trial.stage("--patient", "2") == {"2": "replaced"} and trial.holds_the_plan(2)


@pytest.mark.slow
def test_plans_that_share_a_number_are_told_apart(trial, monkeypatch):
    for module in ("rgs_rows", "staging.cases"):
        monkeypatch.setattr(f"cdss_pipeline.outputs.{module}.PLAN_NUMBER", "7")
    trial = trial(2)
    trial.stage()
    rows = trial.rows(2)
    assert trial.change_plans(1).stage() == {"1": "replaced", "2": "unchanged"}
    assert trial.holds_the_plan(1) and trial.rows(2) == rows and trial.counts() == [2 * ROWS, 2 * METRICS]


@pytest.mark.slow
def test_weeks_from_the_enrolment_weekday_follow_those_of_ai_cdss(trial, clock):
    trial = trial(2)
    trial.rgs.execute(f"UPDATE clinical_trials SET START_DATE = '{day(3)}' WHERE PATIENT_ID = 1")
    with (trial.clinic.data / "cdss.yaml").open("a") as settings:
        settings.write("week_anchor: enrolment\n")
    trial.add(1, status="Approved", starts=day(17))
    clock(day(24))
    assert trial.publish().stage() == {"1": "written", "2": "written"}
    clock(day(29))  # The plan that began on Thursday is still in force.
    assert trial.change_plans(1, 2).stage("--week", THIS_WEEK) == {"1": "replaced", "2": "ended"}
