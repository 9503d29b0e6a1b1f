"""Writing to a real MariaDB."""

import subprocess

import pandas as pd
import pytest

from cdss_pipeline.defs.build import JOB, code_location
from cdss_pipeline.outputs import staging
from cdss_pipeline.standalone.instance import week_tags
from cdss_pipeline.weeks import Weeks
from cdss_pipeline_tests.clinic import day, week
from cdss_pipeline_tests.processes import CDSS

TABLES = ("prescription_staging", "recsys_metrics")
WHOLE = [3 * 6, 3 * 3 * 7]


@pytest.fixture
def planned(from_database, clock):
    clock(week(3))
    return from_database.publish(week(3))


def counts(rgs):
    return [rgs.execute(f"SELECT COUNT(*) FROM {table}")[0][0] for table in TABLES]


def rows_of(rgs, patient):
    return [rgs.execute(f"SELECT * FROM {table} WHERE PATIENT_ID = {patient}") for table in TABLES]


def exclude_a_planned_protocol(clinic, *patients):
    query = "SELECT patient_id, min(protocol_id) FROM weekly_recommendations GROUP BY ALL"
    lines = [f"{patient},{protocol}" for patient, protocol in clinic.query(query) if patient in patients]
    (clinic.data / "exclusions.csv").write_text("\n".join(["PATIENT_ID,PROTOCOL_ID", *lines, ""]))


def test_round_the_loop(planned, rgs, clock):
    assert planned.cli("stage") == 0
    rgs.execute(
        "UPDATE prescription_staging SET STATUS = 'APPROVED'",
        """INSERT INTO prescription_plus SELECT 5000 + PRESCRIPTION_STAGING_ID, PATIENT_ID, PROTOCOL_ID, STARTING_DATE,
            ENDING_DATE, WEEKDAY, SESSION_DURATION FROM prescription_staging""",
        """INSERT INTO session_plus SELECT PRESCRIPTION_ID, PRESCRIPTION_ID,
            STARTING_DATE + INTERVAL FIELD(WEEKDAY, 'TUESDAY', 'WEDNESDAY') * 24 + 9 HOUR, NULL, 'CLOSED'
            FROM prescription_plus WHERE PRESCRIPTION_ID > 5000""",
        "INSERT INTO recording_plus SELECT SESSION_ID, 'sessionDuration(seconds)', 300 "
        "FROM session_plus WHERE SESSION_ID > 5000",
    )
    clock(week(4))
    assert planned.cli("stage") == 1  # The week that has begun is not published yet, and the last is over.
    assert planned.cli("run") == planned.cli("stage") == 0
    proposed = planned.query(
        f"SELECT patient_id, protocol_id, days FROM weekly_recommendations WHERE week = '{week(3)}' ORDER BY ALL"
    )
    assert (
        planned.query(
            f"SELECT patient_id, protocol_id, prior_days FROM swap_decisions WHERE week = '{week(4)}' ORDER BY ALL"
        )
        == proposed
    )
    assert planned.value(f"SELECT followed FROM cohort_concordance WHERE week = '{week(3)}'") == 3
    by_week = "SELECT WEEKS_SINCE_START, STATUS, COUNT(*) FROM prescription_staging GROUP BY 1, 2"
    assert rgs.execute(by_week) == [(3, "APPROVED", 18), (4, "PENDING", 18)]


def test_a_dry_run_writes_nothing_and_the_export_has_the_rows_that_are_staged(planned, rgs, tmp_path, capsys):
    assert planned.cli("stage", "--dry-run") == 0
    assert "would stage 18 rows for 3 patients" in capsys.readouterr().out and counts(rgs) == [0, 0]
    assert planned.cli("stage") == planned.cli("export", "rgs", "--out", tmp_path) == 0
    for table, dates in zip(TABLES, (["STARTING_DATE", "ENDING_DATE"], ["METRIC_DATE"]), strict=True):
        exported = pd.read_csv(tmp_path / f"{table}.csv", parse_dates=dates)
        stored = pd.DataFrame(rgs.execute(f"SELECT {', '.join(exported)} FROM {table}"), columns=exported.columns)
        pd.testing.assert_frame_equal(
            *(frame.sort_values(list(frame), ignore_index=True) for frame in (stored, exported))
        )


def test_two_writers_and_a_rerun_stage_once(planned, rgs):
    rgs.execute("CREATE TRIGGER slow BEFORE INSERT ON prescription_staging FOR EACH ROW DO SLEEP(0.05)")
    writers = [
        subprocess.Popen([*CDSS, "stage", "--week", str(week(3)), "--home", planned.home.path]) for _ in range(2)
    ]
    assert [writer.wait() for writer in writers] == [0, 0]
    before = rows_of(rgs, 1)
    assert planned.publish(week(3)).cli("stage") == 0
    assert counts(rgs) == WHOLE and rows_of(rgs, 1) == before


def test_a_first_plan_with_a_future_start_is_staged_once(from_database, rgs, clock):
    rgs.execute(f"UPDATE clinical_trials SET START_DATE = '{day(25)}'")
    for number in (21, 22, 25):
        clock(day(number))
        assert from_database.publish(week(3)).cli("stage") == 0
    assert counts(rgs) == WHOLE


def test_a_changed_plan_replaces_only_rows_that_are_all_pending(planned, rgs, capsys):
    planned.cli("stage")
    rgs.execute(
        "UPDATE prescription_staging SET STATUS = 'pending' WHERE PATIENT_ID = 1",
        "UPDATE prescription_staging SET STATUS = 'Approved' WHERE PATIENT_ID = 2 LIMIT 1",
        "UPDATE clinical_trials SET CLINICAL_SCORES = NULL WHERE PATIENT_ID = 3",
        f"INSERT INTO prescription_staging VALUES (900, 77, 201, '{week(3)}', NULL, 'MONDAY', 300, 'x', 0, 'PENDING')",
    )
    untouched = rows_of(rgs, 2), rows_of(rgs, 77)
    exclude_a_planned_protocol(planned, "1", "2")
    assert planned.publish(week(3)).cli("stage") == 0
    assert (
        "Patient 2: a clinician has acted on the staged rows, so they stay. Against them, the plan adds"
        in capsys.readouterr().out
    )
    assert (rows_of(rgs, 2), rows_of(rgs, 77)) == untouched and rows_of(rgs, 3) == [[], []]
    plan_id = planned.value("SELECT plan_id FROM patient_weeks WHERE patient_id = '1'")
    assert [[plan_id in row for row in rows] for rows in rows_of(rgs, 1)] == [[True] * 6, [True] * 21]


def test_a_connection_lost_half_way_leaves_nothing_and_blocks_no_retry(planned, rgs, monkeypatch, capsys):
    insert = staging._insert

    def insert_and_lose_the_connection(connection, *arguments):
        insert(connection, *arguments)
        rgs.execute(f"KILL {connection.exec_driver_sql('SELECT CONNECTION_ID()').scalar()}")

    with monkeypatch.context() as patch:
        patch.setattr(staging, "_insert", insert_and_lose_the_connection)
        assert planned.cli("stage") == 1
    assert "Run again" in capsys.readouterr().err and counts(rgs) == [0, 0]
    assert planned.cli("stage") == 0 and counts(rgs) == WHOLE


def test_half_a_week_is_completed_but_a_clinicians_edit_stays(planned, rgs, capsys):
    planned.cli("stage")
    rgs.execute(
        "DELETE FROM prescription_staging WHERE PATIENT_ID = 1 LIMIT 3",
        "DELETE FROM recsys_metrics WHERE PATIENT_ID = 1",
        "UPDATE prescription_staging SET SESSION_DURATION = 120 WHERE PATIENT_ID = 2",
    )
    edited = rows_of(rgs, 2)
    assert planned.cli("stage") == 0
    assert counts(rgs) == WHOLE and rows_of(rgs, 2) == edited and "Patient 2: a clinician" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("ALTER TABLE prescription_staging DROP PRESCRIPTION_STAGING_ID", "Unknown column"),  # Only the look-up fails.
        ("ALTER TABLE recsys_metrics MODIFY RECOMMENDATION_ID INT", "too small for a UUID"),
        ("ALTER TABLE prescription_staging ENGINE = MyISAM", "cannot write a week whole"),
        ("ALTER TABLE recsys_metrics MODIFY METRIC_KEY VARCHAR(12)", "Data too long"),
        (
            "CREATE TRIGGER zero BEFORE INSERT ON recsys_metrics FOR EACH ROW SET NEW.RECOMMENDATION_ID = 0",
            "did not keep",
        ),
    ],
)
def test_a_database_that_would_lose_something_stops_the_write(planned, rgs, capsys, fault, message):
    rgs.execute(fault)
    assert planned.cli("stage") == 1
    assert message in capsys.readouterr().err and counts(rgs) == [0, 0]


@pytest.mark.slow
def test_the_asset_needs_its_setting_and_stages_only_the_current_week(from_database, rgs, clock):
    def backfill(last):
        job = code_location(from_database.data, from_database.home).resolve_job_def(JOB)
        assert job.execute_in_process(tags=week_tags(Weeks(week(2), last))).success
        return counts(rgs)

    clock(week(3))
    assert backfill(week(3)) == [0, 0]
    with (from_database.data / "cdss.yaml").open("a") as settings:
        settings.write("stage_plans: true\n")
    assert backfill(week(2)) == [0, 0]
    assert backfill(week(3)) == WHOLE
