"""What is written, and when nothing may be."""

import pandas as pd
import pytest

from cdss_pipeline.defs.cohort import JOB
from cdss_pipeline.defs.run_tags import week_tags
from cdss_pipeline.engine.attempts import failed_weeks, note_failure
from cdss_pipeline.sources.rgs.connection import URL_VARIABLE
from cdss_pipeline.standalone.location import code_location
from cdss_pipeline.weeks import Weeks
from cdss_pipeline_tests.clinic import day, week
from cdss_pipeline_tests.mariadb import as_trials
from cdss_pipeline_tests.outputs.staging.conftest import METRICS, ROWS, TABLES, THIS_WEEK, Trial


@pytest.mark.slow
def test_what_is_staged_is_what_is_exported_and_is_staged_once(trial, tmp_path, capsys):
    trial = trial(3).change_plans(1)
    clinic, rgs = trial.clinic, trial.rgs
    home = clinic.home.published.read_bytes()
    assert clinic.cli("stage", "--dry-run") == 0
    assert "would stage 18 rows for 3 patients" in capsys.readouterr().out
    assert trial.counts() == [0, 0] and clinic.home.published.read_bytes() == home

    assert trial.stage("--patient", "2") == {"2": "written"} and trial.counts() == [ROWS, METRICS]
    assert trial.stage() == {"1": "written", "2": "unchanged", "3": "written"}
    assert trial.counts() == [3 * ROWS, 3 * METRICS] and all(map(trial.holds_the_plan, (1, 2, 3)))
    assert {row[6] for row in trial.rows(1)} == {290, 300}  # Each game has its own length.
    numbers = clinic.query(
        """SELECT patient_id::INTEGER, recommendation_id FROM recommendation_ids
        SEMI JOIN patient_weeks USING (plan_id) WHERE recommendation_id > 0 ORDER BY ALL"""
    )
    assert clinic.cli("export", "rgs", "--out", tmp_path) == 0
    for table, dates in zip(TABLES, (["STARTING_DATE", "ENDING_DATE"], ["METRIC_DATE"]), strict=True):
        assert rgs.execute(f"SELECT DISTINCT PATIENT_ID, RECOMMENDATION_ID FROM {table} ORDER BY 1") == numbers
        exported = pd.read_csv(tmp_path / f"{table}.csv", parse_dates=dates)
        stored = pd.DataFrame(rgs.execute(f"SELECT {', '.join(exported)} FROM {table}"), columns=exported.columns)
        stored = stored.replace("Pending", "PENDING").astype(exported.dtypes)
        pd.testing.assert_frame_equal(*(each.sort_values(list(each), ignore_index=True) for each in (stored, exported)))


@pytest.mark.slow
def test_only_what_is_right_now_is_staged_or_exported(trial, tmp_path, clock, capsys):
    trial = trial(1)
    clinic = trial.clinic

    def refusal(*arguments):
        assert clinic.cli(*arguments) == 1
        assert trial.counts() == [0, 0] and not (tmp_path / "out").exists()
        return capsys.readouterr().err

    export = ("export", "rgs", "--out", tmp_path / "out")
    assert "needs --patient" in refusal("stage", "--replace")
    assert "no result for patient 9" in refusal("stage", "--patient", "9")
    assert "--as-issued" in refusal(*export, "--as-issued")
    (clinic.data / "exclusions.csv").write_text(f"PATIENT_ID,PROTOCOL_ID,REASON\n1,{trial.planned(1)[0]},seizures\n")
    assert "is outdated" in refusal("stage") and "is outdated" in refusal(*export)
    (clinic.data / "exclusions.csv").unlink()
    note_failure(clinic.home, Weeks.holding(THIS_WEEK), "a check failed")
    assert "failed in its last run" in refusal("stage") and "failed in its last run" in refusal(*export)
    clock(week(4))
    assert "has ended" in refusal("stage", "--week", THIS_WEEK) and "is not published" in refusal("stage")


@pytest.mark.slow
def test_several_studies_need_study_id(trial, capsys):
    trial = trial(3)
    trial.rgs.execute("UPDATE clinical_trials SET STUDY_ID = 40 + PATIENT_ID")
    assert trial.clinic.cli("stage") == 1 and "several studies: 41, 42, 43" in capsys.readouterr().err
    with (trial.clinic.data / "cdss.yaml").open("a") as settings:
        settings.write("study_id: [41, 43]\n")
    assert trial.publish().stage() == {"1": "written", "2": "no_plan", "3": "written"}


@pytest.mark.slow
def test_plans_made_from_files_go_only_to_those_whom_the_database_recommends(clinic, rgs, clock, monkeypatch, capsys):
    clock(THIS_WEEK)
    trial = Trial(clinic.typical(["1", "2", "3", "4", "1x"]).write(), rgs).publish()
    patients, scores = (pd.DataFrame(clinic.rows[table][:3]) for table in ("patients", "clinical_scores"))
    rgs.insert("clinical_trials", as_trials(patients, scores.astype({"EVALUATION_DATE": str})))
    rgs.execute("UPDATE clinical_trials SET RECOMMEND = CASE PATIENT_ID WHEN 1 THEN 1 WHEN 2 THEN 0 END")
    monkeypatch.setenv(URL_VARIABLE, rgs.url)
    assert trial.stage(status=1) == {"1": "written"} | dict.fromkeys(["2", "3", "4", "1x"], "unlisted")
    assert "Patient 3: clinical_trials does not list them with RECOMMEND = 1" in capsys.readouterr().err
    assert trial.counts() == [ROWS, METRICS]
    rgs.execute("UPDATE clinical_trials SET RECOMMEND = 0")
    assert trial.stage("--patient", "1", status=1) == {"1": "unlisted"} and trial.counts() == [0, 0]


@pytest.mark.slow
def test_round_the_loop(trial, clock):
    trial = trial(3)
    clinic, rgs = trial.clinic, trial.rgs
    trial.stage()
    rgs.execute(
        "UPDATE prescription_staging SET STATUS = 'APPROVED'",
        """INSERT INTO prescription_plus SELECT 5000 + PRESCRIPTION_STAGING_ID, PATIENT_ID, PROTOCOL_ID, STARTING_DATE,
            ENDING_DATE, WEEKDAY, SESSION_DURATION FROM prescription_staging""",
        """INSERT INTO session_plus SELECT PRESCRIPTION_ID, PRESCRIPTION_ID,
            STARTING_DATE + INTERVAL FIELD(WEEKDAY, 'TUESDAY', 'WEDNESDAY') * 24 + 9 HOUR, NULL, 'CLOSED'
            FROM prescription_plus WHERE PRESCRIPTION_ID > 5000""",
        """INSERT INTO recording_plus SELECT SESSION_ID, 'sessionDuration(seconds)', 300
            FROM session_plus WHERE SESSION_ID > 5000""",
    )
    clock(week(4))
    assert set(trial.publish(week(4)).stage().values()) == {"written"}
    proposed = f"SELECT patient_id, protocol_id, days FROM weekly_recommendations WHERE week = '{week(3)}'"
    prior = f"SELECT patient_id, protocol_id, prior_days FROM swap_decisions WHERE week = '{week(4)}'"
    assert sorted(clinic.query(prior)) == sorted(clinic.query(proposed))
    assert clinic.value(f"SELECT followed FROM cohort_concordance WHERE week = '{week(3)}'") == 3
    by_week = "SELECT WEEKS_SINCE_START, STATUS, COUNT(*) FROM prescription_staging GROUP BY 1, 2"
    assert rgs.execute(by_week) == [(3, "Approved", 18), (4, "Pending", 18)]


@pytest.mark.slow
def test_a_first_plan_with_a_future_start_is_staged_once_and_follows_its_date(trial, clock):
    trial = trial(1)
    trial.rgs.execute(f"UPDATE clinical_trials SET START_DATE = '{day(25)} 09:30'")
    for number, done in ((21, "written"), (22, "unchanged"), (25, "unchanged")):
        clock(day(number))
        assert trial.publish().stage() == {"1": done}
    trial.rgs.execute(f"UPDATE clinical_trials SET START_DATE = '{day(29)}'")
    assert trial.publish().stage() == {"1": "withdrawn"} and trial.counts() == [0, 0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("ALTER TABLE prescription_staging DROP PRESCRIPTION_STAGING_ID", "Unknown column"),  # Only the look-up fails.
        ("ALTER TABLE recsys_metrics MODIFY RECOMMENDATION_ID SMALLINT", "Out of range"),
        ("ALTER TABLE prescription_staging ENGINE = MyISAM", "cannot write a week whole"),
        ("ALTER TABLE recsys_metrics MODIFY METRIC_KEY VARCHAR(12)", "Data too long"),
        ("CREATE TRIGGER t BEFORE INSERT ON recsys_metrics FOR EACH ROW SET NEW.RECOMMENDATION_ID = 0", "did not keep"),
        ("CREATE TRIGGER t BEFORE INSERT ON prescription_staging FOR EACH ROW SET NEW.WEEKDAY = 1", "did not keep"),
    ],
)
def test_a_database_that_would_lose_something_stops_the_write(trial, capsys, fault, message):
    trial = trial(1)
    trial.rgs.execute(fault)
    assert trial.clinic.cli("stage") == 1
    assert message in capsys.readouterr().err and trial.counts() == [0, 0]


@pytest.mark.slow
def test_the_asset_needs_its_setting_and_stages_only_the_week_in_force(trial):
    trial = trial(3)
    clinic = trial.clinic

    def backfill(last, *, succeeds=True):
        job = code_location(clinic.data, clinic.home).resolve_job_def(JOB)
        assert job.execute_in_process(tags=week_tags(Weeks(week(2), last)), raise_on_error=False).success == succeeds
        return trial.counts()

    assert backfill(week(3)) == [0, 0]
    with (clinic.data / "cdss.yaml").open("a") as settings:
        settings.write("stage_plans: true\n")
    assert backfill(week(2)) == [0, 0]
    assert backfill(week(3)) == [3 * ROWS, 3 * METRICS]
    trial.edit(1, "STATUS = 'Approved'")
    (clinic.data / "exclusions.csv").write_text(f"PATIENT_ID,PROTOCOL_ID\n1,{trial.planned(1)[0]}\n")
    assert backfill(week(3), succeeds=False) == [3 * ROWS, 3 * METRICS] and not failed_weeks(clinic.home)
