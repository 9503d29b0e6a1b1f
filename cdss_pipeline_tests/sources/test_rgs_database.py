"""Reading from a real MariaDB."""

import pytest

from cdss_pipeline.settings import Settings
from cdss_pipeline.sources.origin import input_signature
from cdss_pipeline.sources.rgs import history
from cdss_pipeline.sources.rgs.connection import URL_VARIABLE
from cdss_pipeline_tests.clinic import Clinic, day, week
from cdss_pipeline_tests.mariadb import PASSWORD
from cdss_pipeline_tests.sources.folders import rejections


def test_the_database_and_the_same_files_give_identical_tables(from_database, rgs, tmp_path, monkeypatch):
    rgs.execute(
        "INSERT INTO session_plus VALUES (1, 1001, '2026-01-06', NULL, 'OPEN')",
        "INSERT INTO prescription_plus VALUES (1, 77, 201, '2026-01-05', NULL, 'MONDAY', 300)",
    )
    results = from_database.publish(week(0), week(3)).results()
    monkeypatch.delenv(URL_VARIABLE)
    files = Clinic(tmp_path / "files").typical()
    for row in files.rows["sessions"]:
        row["PRESCRIBED_SESSION_DURATION"] = rgs.execute("SELECT MAX(SESSION_DURATION) FROM prescription_plus")[0][0]
    assert results == files.write().publish(week(0), week(3)).results()


@pytest.mark.slow
def test_awkward_values(from_database, rgs):
    rgs.execute(
        "UPDATE difficulty_modulators_plus SET PARAMETER_VALUE = 'hard' WHERE SESSION_ID = 1000 LIMIT 1",
        "UPDATE prescription_plus SET SESSION_DURATION = 0 WHERE PRESCRIPTION_ID = 1003",
        "UPDATE clinical_trials SET CLINICAL_SCORES = NULL WHERE PATIENT_ID = 3",
    )
    assert [row[8] for row in from_database.read()[1]["sessions"] if row[0] == 1002] == [None]
    from_database.publish(week(1))
    assert from_database.query('SELECT file, row, "column", value FROM rejected_rows') == [
        ("session_plus", 1000, "DM_VALUE", "hard")
    ]
    assert from_database.query("SELECT patient_id FROM patient_weeks WHERE branch = 'held'") == [("3",)]


@pytest.mark.slow
def test_the_tables_are_one_snapshot(from_database, rgs, monkeypatch):
    before, copy = from_database.read()[1], history.copy_rows

    def copy_after_a_change(*arguments):
        rgs.execute("DELETE FROM session_plus", "DELETE FROM recording_plus")
        copy(*arguments)

    monkeypatch.setattr(history, "copy_rows", copy_after_a_change)
    assert from_database.read()[1] == before


@pytest.mark.slow
def test_the_mode_names_the_tables(from_database, rgs):
    before = from_database.read()[1]
    rgs.execute(
        *(
            f"RENAME TABLE {t}_plus TO {t}_app"
            for t in ("prescription", "session", "recording", "difficulty_modulators")
        )
    )
    assert "rgs_mode" in from_database.errors()
    (from_database.data / "cdss.yaml").write_text("rgs_mode: app")
    assert from_database.read()[1] == before


def test_the_sensor_sees_every_edit_to_the_past_and_nothing_of_today(from_database, rgs, clock):
    clock(day(22))
    signatures = [input_signature(from_database.data, Settings())]
    rgs.execute(
        f"INSERT INTO session_plus VALUES (22, 1001, '{day(22)} 05:00', NULL, 'CLOSED')",
        "INSERT INTO recording_plus VALUES (22, 'sessionDuration(seconds)', '1')",
    )
    assert input_signature(from_database.data, Settings()) == signatures[0]
    for edit in (
        f"INSERT INTO session_plus VALUES (20, 1001, '{day(20)} 05:00', NULL, 'CLOSED')",
        "UPDATE session_plus SET STATUS = 'ABORTED' WHERE SESSION_ID = 1000",
        "UPDATE prescription_plus SET ENDING_DATE = NULL WHERE PRESCRIPTION_ID = 1001",
        "UPDATE recording_plus SET RECORDING_VALUE = '7' WHERE SESSION_ID = 1000",
        "UPDATE difficulty_modulators_plus SET PARAMETER_VALUE = '0.9' WHERE SESSION_ID = 1000 LIMIT 1",
        "UPDATE clinical_trials SET RECOMMEND = NULL WHERE PATIENT_ID = 3",
    ):
        rgs.execute(edit)
        signatures.append(input_signature(from_database.data, Settings()))
    assert len(set(signatures)) == len(signatures)


def test_unknown_statuses_and_a_null_recommend_do_not_vanish_and_orders_come_from_the_folder(from_database, rgs):
    rgs.execute(
        "ALTER TABLE session_plus MODIFY STATUS VARCHAR(20)",
        "UPDATE session_plus SET STATUS = IF(SESSION_ID = 1000, 'FINISHED', 'OPEN') WHERE SESSION_ID <= 1002",
        "UPDATE clinical_trials SET RECOMMEND = IF(PATIENT_ID = 2, NULL, 0) WHERE PATIENT_ID > 1",
        "UPDATE prescription_plus SET SESSION_DURATION = 9000",
    )
    (from_database.data / "orders.csv").write_text("PATIENT_ID,PAUSE\n1,1\n")
    assert "left out 1 session whose STATUS is OPEN" in str((read := from_database.read())[0].found)
    assert rejections(read[1]) == [("1", "STATUS"), ("2", "RECOMMEND")]
    assert ({row[6] for row in read[1]["prescriptions"]}, len(read[1]["orders"])) == ({9000}, 1)
    rgs.execute("UPDATE clinical_trials SET RECOMMEND = NULL")
    assert {("1", "RECOMMEND"), ("3", "RECOMMEND")} < set(rejections(from_database.read()[1]))


def test_a_renamed_duration_key_is_noticed(from_database, rgs):
    rename = "UPDATE recording_plus SET RECORDING_KEY = 'duration(s)'"
    rgs.execute(f"{rename} LIMIT 2")
    (warning,) = from_database.read()[0].messages("warning")
    assert "missing for 2 closed sessions" in warning and "duration(s)" in warning
    rgs.execute(rename)
    assert "They have duration(s). If the key was renamed" in from_database.errors()


@pytest.mark.slow
@pytest.mark.parametrize(
    "spoil", [lambda url: url, lambda url: url.replace("rgs:", "other:"), lambda url: url.replace("://", " ")]
)
def test_the_url_is_in_no_message_log_or_file(from_database, rgs, monkeypatch, capfd, spoil):
    monkeypatch.setenv(URL_VARIABLE, spoil(rgs.url))
    assert from_database.cli("run", "--week", week(1)) == int(spoil(rgs.url) != rgs.url)
    assert PASSWORD not in str(capfd.readouterr())
    assert not [
        path for path in from_database.home.path.rglob("*") if path.is_file() and PASSWORD.encode() in path.read_bytes()
    ]
