"""Two cohorts in a stock instance on PostgreSQL, with its real daemon, beside another team's running job."""

import os
import sys
from datetime import timedelta

import dagster as dg
import pytest
import yaml

from cdss_pipeline.weeks import monday_of, today
from cdss_pipeline_tests import postgres
from cdss_pipeline_tests.clinic import Clinic
from cdss_pipeline_tests.conftest import lacking
from cdss_pipeline_tests.defs.instigators import missed_last_monday
from cdss_pipeline_tests.defs.team import team_code
from cdss_pipeline_tests.processes import serving, wait_for

pytestmark = pytest.mark.slow
LOCATION = "team.py"


@pytest.fixture
def instance(tmp_path):
    if not postgres.SERVER:
        lacking("PostgreSQL is not installed, so the deployment test did not run")
    with postgres.postgres_server() as url:
        config = {"storage": {"postgres": {"postgres_url": url}}, "telemetry": {"enabled": False}}
        (tmp_path / "dagster.yaml").write_text(yaml.safe_dump(config))
        with dg.DagsterInstance.from_config(str(tmp_path)) as instance:
            yield instance


def test_the_job_schedule_sensor_and_a_backfill_beside_another_teams_running_job(instance, tmp_path):
    current = monday_of(today("UTC"))
    earlier = [current - timedelta(weeks=count) for count in (2, 1)]
    north, south = Clinic(tmp_path / "north"), Clinic(tmp_path / "south")
    for clinic, patient in ((north, "SecretNorth"), (south, "SecretSouth")):
        clinic.enrol(patient, start=earlier[0])
        for monday in earlier:
            clinic.prescribe(patient, 201, monday)
        clinic.write()
    (tmp_path / LOCATION).write_text(team_code(tmp_path))
    missed_last_monday(instance, LOCATION, "north_plan_the_week")

    def succeeded(tag, name):
        runs = instance.get_runs(dg.RunsFilter(tags={f"dagster/{tag}_name": name}))
        assert not any(run.is_failure for run in runs)
        return [run for run in runs if run.is_success]

    command = [sys.executable, "-m", "dagster", "dev", "--python-file", LOCATION]
    with serving(command, cwd=tmp_path, env=os.environ | {"DAGSTER_HOME": str(tmp_path)}) as ui:
        theirs = ui.launch("weekly_plans", {"dagster/partition": "eu"}, location=LOCATION)
        wait_for(lambda: ui.status(theirs) == "STARTED", "the other team's job")
        wait_for(lambda: succeeded("schedule", "north_plan_the_week"), "the schedule's run")
        for name in ("north", "south"):
            wait_for(lambda name=name: succeeded("sensor", f"{name}_input_changed"), "a sensor's first run")
        assert south.query("SELECT DISTINCT patient_id FROM weekly_recommendations") == [("SecretSouth",)]

        north.enrol("SecretNew", start=today("UTC"))
        north.write()
        wait_for(lambda: len(succeeded("sensor", "north_input_changed")) == 2, "the sensor's run for a new patient")
        assert north.query("FROM weekly_recommendations WHERE patient_id = 'SecretNew'")

        # From the graph, with the team's executor: each step has a process of its own.
        assets = ("patient_weeks", "published_results", "concordance")
        ui.backfill_assets([["north", name] for name in assets], earlier)
        assert ui.backfill_outcome() == "COMPLETED_SUCCESS"
        assert north.value(f"SELECT count(*) FROM patient_weeks WHERE week < '{current}'") == 2

        assert ui.status(theirs) == "STARTED"
        (tmp_path / "go_on").touch()
        assert ui.outcome(theirs) == "SUCCESS"

    told = dg.serialize_value([list(instance.all_logs(run.run_id)) for run in instance.get_runs()])
    assert "STEP_WORKER_STARTED" in told and "Secret" not in told
    ticks = [
        instance.get_ticks(each.instigator_origin_id, each.selector_id) for each in instance.all_instigator_state()
    ]
    assert not [tick.error for each in ticks for tick in each if tick.error]
