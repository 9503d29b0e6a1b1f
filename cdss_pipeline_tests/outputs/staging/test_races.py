"""Other writers, and a staging that is cut off."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from filelock import FileLock, Timeout

from cdss_pipeline.outputs.staging import trail, writing
from cdss_pipeline_tests.outputs.staging.conftest import METRICS, ROWS, THIS_WEEK

IMPATIENT = "SET SESSION innodb_lock_wait_timeout = 1"
# Stages as of the test's week. It may be killed on either side of the database's commit.
STAGE = f"""
import os, signal, sys, time_machine
from cdss_pipeline.cli.main import main
from cdss_pipeline.outputs.staging import trail
home, moment = sys.argv[1:]
record, die = trail.record, lambda *_: os.kill(os.getpid(), signal.SIGKILL)
if moment == "before the commit":
    trail.record = lambda *arguments: die(record(*arguments))
if moment == "after the commit":
    trail.confirm = die
with time_machine.travel("{THIS_WEEK} 12:00+00:00"):
    sys.exit(main(["stage", "--home", home]))
"""


def start_staging(trial, killed="never"):
    return subprocess.Popen([sys.executable, "-c", STAGE, trial.clinic.home.path, killed])


def before(monkeypatch, module, name, action):
    function = getattr(module, name)
    monkeypatch.setattr(module, name, lambda *arguments: (action(*arguments), function(*arguments))[1])


@pytest.mark.slow
def test_an_edit_just_before_the_write_stands_and_unrelated_work_never_waits(trial, monkeypatch):
    trial = trial(4)
    trial.stage()
    trial.change_plans(1, 2)

    def while_all_its_locks_are_held(*_):
        trial.rgs.execute(
            IMPATIENT,
            "UPDATE prescription_staging SET STATUS = 'Approved' WHERE PATIENT_ID = 3",
            "INSERT INTO prescription_staging (PATIENT_ID) VALUES (1), (9)",
        )
        with pytest.raises(Timeout):  # So no publication can come between reading a plan and writing it.
            FileLock(trial.clinic.home.lock.lock_file).acquire(blocking=False)

    before(monkeypatch, writing, "lock_rows", lambda *_: trial.edit(2, "SESSION_DURATION = 120", limit=1))
    before(monkeypatch, trail, "record", while_all_its_locks_are_held)
    with trial.rgs.connect() as clinician, clinician.cursor() as cursor:  # Nor does the staging wait for this one.
        cursor.execute("BEGIN")
        cursor.execute(f"DELETE FROM prescription_staging WHERE PRESCRIPTION_STAGING_ID = {trial.rows(4)[0][0]}")
        assert trial.stage() == {"1": "replaced", "2": "edited", "3": "unchanged", "4": "unchanged"}
    assert trial.rows(2)[0][6] == 120 and {row[-1] for row in trial.rows(3)} == {"Approved"}


@pytest.mark.slow
def test_an_edit_that_is_not_yet_committed_is_waited_for(trial, monkeypatch):
    trial = trial(1)
    trial.stage()
    trial.change_plans(1)
    with trial.rgs.connect() as clinician, clinician.cursor() as cursor, ThreadPoolExecutor(1) as background:

        def commit_once_it_waits():
            while not trial.rgs.execute("SELECT * FROM information_schema.PROCESSLIST WHERE INFO LIKE '%FOR UPDATE'"):
                pass
            clinician.commit()

        cursor.execute("BEGIN")
        cursor.execute("UPDATE prescription_staging SET STATUS = 'Approved'")
        before(monkeypatch, writing, "lock_rows", lambda *_: background.submit(commit_once_it_waits))
        assert trial.stage() == {"1": "reviewed"}


@pytest.mark.slow
def test_a_row_added_during_the_write_stops_it(trial, monkeypatch, capsys):
    trial = trial(1)
    with monkeypatch.context() as patch:
        before(patch, writing, "delete_rows", lambda *_: trial.add(1))
        assert trial.clinic.cli("stage") == 1
    assert "run again" in capsys.readouterr().err and trial.counts() == [1, 0]
    assert trial.stage() == {"1": "foreign"}


@pytest.mark.slow
def test_a_connection_lost_half_way_leaves_nothing_and_blocks_no_retry(trial, monkeypatch, capsys):
    trial = trial(2)

    def lose_it(rgs, _db, table, *_):
        if table == "prescription_staging":
            trial.rgs.execute(f"KILL {rgs.exec_driver_sql('SELECT CONNECTION_ID()').scalar()}")

    with monkeypatch.context() as patch:
        before(patch, writing, "insert", lose_it)
        assert trial.clinic.cli("stage") == 1
    assert "run again" in capsys.readouterr().err.lower() and trial.counts() == [0, 0]
    assert trial.stage() == {"1": "written", "2": "written"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("killed", "next_time", "committed"),
    [
        ("before the commit", {"1": "replaced", "2": "written", "3": "written", "4": "unchanged"}, False),
        ("after the commit", {"1": "replaced", "2": "deleted", "3": "replaced", "4": "written"}, True),
    ],
)
def test_a_kill_between_the_record_and_the_commit_loses_track_of_nothing(trial, killed, next_time, committed):
    trial = trial(4)
    trial.stage("--patient", "1", "--patient", "4")
    pause = trial.clinic.add("orders", "4", pause=1)
    assert start_staging(trial.change_plans(1), killed).wait() == -signal.SIGKILL
    assert trial.clinic.query("SELECT DISTINCT committed FROM stagings WHERE staging = 2") == [(None,)]
    trial.delete(2)
    pause["UNTIL_DATE"] = "2026-01-01"
    assert trial.change_plans(1, 3).stage() == next_time
    assert all(map(trial.holds_the_plan, (1, 3, 4)))
    assert trial.clinic.query("SELECT DISTINCT committed FROM stagings WHERE staging = 2") == [(committed,)]


@pytest.mark.slow
def test_stagings_on_both_sides_of_a_publication_leave_the_newer_plan_once(trial):
    trial = trial(2)
    with trial.clinic.home.lock:
        earlier = start_staging(trial)
        trial.change_plans(1)
        later = start_staging(trial)
    assert [earlier.wait(), later.wait()] == [0, 0]
    assert trial.holds_the_plan(1) and trial.counts() == [2 * ROWS, 2 * METRICS]
