"""`cdss ui` with its real daemon: what it runs by itself, and what it says of runs that wait, fail or are killed."""

import subprocess
from datetime import timedelta

import dagster as dg
import pytest

from cdss_pipeline.defs.cohort import JOB
from cdss_pipeline.defs.run_tags import week_tags
from cdss_pipeline.engine.attempts import KILLED, failed_weeks
from cdss_pipeline.standalone.instance import open_instance
from cdss_pipeline.weeks import Weeks, monday_of, today
from cdss_pipeline_tests.clinic import week
from cdss_pipeline_tests.defs.instigators import missed_last_monday, stop_sensor
from cdss_pipeline_tests.processes import CDSS, LOCATION, running_ui, wait_for

pytestmark = pytest.mark.slow


def test_the_schedule_catches_up_and_the_sensor_notices_a_new_patient(clinic):
    current = monday_of(today("UTC"))
    clinic.enrol("1", start=(first := current - timedelta(weeks=3)))
    for count in range(3):
        clinic.prescribe("1", 201, first + timedelta(weeks=count))
    assert clinic.write().cli("run", "--week", first) == 0
    with open_instance(clinic.home) as instance:
        missed_last_monday(instance, LOCATION, "plan_the_week")
    with running_ui(clinic.data, clinic.home.path) as ui:
        assert ui.runs()[-1]["status"] == "SUCCESS"  # The CLI's run.
        scheduled = wait_for(lambda: ui.finished("dagster/schedule_name"), "a schedule tick")
        assert {run["status"] for run in scheduled} == {"SUCCESS"}
        wait_for(lambda: clinic.value("SELECT count(*) FROM patient_weeks") >= 4, "the missed weeks")
        clinic.enrol("2", start=today("UTC"))
        clinic.write()
        wait_for(lambda: clinic.query("FROM weekly_recommendations WHERE patient_id = '2'"), "the sensor's run")


def test_only_killed_runs_are_failed_and_a_rerun_from_failure_reads_the_input_again(clinic):
    clinic.typical().write().home.create()
    tags = week_tags(Weeks.holding(week(2)))
    with open_instance(clinic.home) as instance:
        stop_sensor(instance, LOCATION, "input_changed")
        starting = [instance.add_run(dg.DagsterRun(JOB, status=dg.DagsterRunStatus.STARTING)) for _ in range(3)]
        with subprocess.Popen([*CDSS, "run", clinic.data, "--home", clinic.home.path, "--week", str(week(1))]) as cli:
            wait_for((clinic.home.path / "weeks_under_way.json").exists, "the command's run", pause=0.01)
            cli.kill()
        (killed,) = instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED]))
        assert failed_weeks(clinic.home) == {week(1): KILLED}

        with running_ui(clinic.data, clinic.home.path) as ui:
            assert {ui.outcome(run.run_id) for run in (*starting, killed)} == {"FAILURE"}
            (stray := clinic.data / "exclusions (1).csv").touch()
            with clinic.home.turn(print):
                waiting = ui.launch(JOB, tags)
                wait_for(lambda: "Waiting for another run" in str(instance.all_logs(waiting)), "the run to wait")
                dead = instance.add_run(dg.DagsterRun(JOB, status=dg.DagsterRunStatus.STARTED))
                assert ui.outcome(dead.run_id) == "FAILURE"  # So the monitor has looked at both.
                assert ui.status(waiting) == "STARTED"
            assert ui.outcome(waiting) == "FAILURE" and "exclusions (1).csv" in failed_weeks(clinic.home)[week(2)]

            stray.unlink()
            assert ui.outcome(ui.rerun_from_failure(waiting)) == "SUCCESS"
            assert list(failed_weeks(clinic.home)) == [week(1)]
            assert clinic.query("SELECT DISTINCT week FROM patient_weeks") == [(week(2),)]
