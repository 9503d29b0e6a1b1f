"""The definitions beside other people's, in an instance that they can all read."""

import dagster as dg
import pytest

from cdss_pipeline.defs import cdss_definitions
from cdss_pipeline.defs.cohort import JOB
from cdss_pipeline.engine.attempts import LAST_ERROR
from cdss_pipeline.engine.run import Run
from cdss_pipeline.weeks import Weeks
from cdss_pipeline_tests.clinic import Clinic, day, week
from cdss_pipeline_tests.defs.running import QUIET, execute, failed_checks, materialized
from cdss_pipeline_tests.defs.team import team_code

PATIENTS = [f"Secret{number}" for number in range(12)]


def run_shared(clinic, *assets, **options):
    """The result, and all that the instance was told."""
    job = cdss_definitions(data=clinic.data, home=clinic.home.path, **options).resolve_job_def(JOB)
    selection = [dg.AssetKey(name) for name in assets] or None
    with dg.DagsterInstance.ephemeral() as instance:
        result = job.execute_in_process(
            QUIET, instance, partition_key=str(week(2)), asset_selection=selection, raise_on_error=False
        )
        return result, dg.serialize_value(list(instance.all_logs(result.run_id)))


def test_the_guides_example_merges_with_a_daily_asset_and_reads_published_rows(tmp_path):
    north, south = (Clinic(tmp_path / name).typical().write() for name in ("north", "south"))
    exec(team_code(tmp_path), scope := {})
    definitions = scope["defs"]
    dg.Definitions.validate_loadable(definitions)
    job = definitions.resolve_implicit_global_asset_job_def()
    assets = [dg.AssetKey(["north", "published_results"]), dg.AssetKey("planned_minutes")]
    result = job.execute_in_process(QUIET, partition_key=str(week(2)), asset_selection=assets)
    assert materialized(result, "planned_minutes") == {str(week(2)): {"minutes": 3 * 6 * 5}}
    assert north.home.published.exists() and not south.home.path.exists()


@pytest.mark.slow
def test_any_prefix_keeps_every_name_apart(clinic, monkeypatch):
    monkeypatch.setenv("CLINIC_DATA", str(clinic.typical().write().data))

    def names(prefix):
        defs = cdss_definitions(data=dg.EnvVar("CLINIC_DATA"), home=clinic.home.path, key_prefix=prefix)
        dg.Definitions.validate_loadable(defs)
        groups = {spec.group_name for spec in defs.resolve_all_asset_specs()}
        named = (*defs.jobs, *defs.schedules, *defs.sensors, *(assets.op for assets in defs.assets))
        assert defs.resources[next(iter(defs.resources))].data == str(clinic.data)
        return {*groups, *defs.resources, *(each.name for each in named)}

    assert not names(["rehab", "site-a"]) & names(None)


@pytest.mark.slow
def test_no_patient_enters_a_shared_event_log_unless_asked(clinic):
    clinic.typical(PATIENTS).add("exclusions", PATIENTS[0], "SecretValue")
    clinic.write().publish(week(1))
    clinic.rows["sessions"] = [row for row in clinic.rows["sessions"] if row["PATIENT_ID"] != PATIENTS[1]]
    result, told = run_shared(clinic.write())
    warned = failed_checks(result)
    assert result.success and {check.severity.value for check in warned.values()} == {"WARN"}
    assert {"exclusions", "doubts"} <= {asset for asset, *_ in warned}
    assert "Secret" not in told and materialized(result, "holds")[str(week(2))]["held"] == 2

    _, told = run_shared(clinic, "exclusions", "doubts", "holds", show_patients=True)
    assert all(text in told for text in (PATIENTS[0], PATIENTS[1], "SecretValue"))


@pytest.mark.parametrize("fault", ["in the input", "in the software"])
def test_the_reason_for_a_failure_stays_in_the_home(clinic, monkeypatch, fault):
    clinic.typical(PATIENTS[:3])
    if fault == "in the input":
        for row in clinic.rows["sessions"]:
            row["STATUS"] = "SecretValue"
    else:
        monkeypatch.setattr(Run, "materialize", lambda *_: {}[PATIENTS[0]])
    result, told = run_shared(clinic.write(), "sessions", "session_history")
    assert not result.success and "Secret" not in told and LAST_ERROR in told
    assert "Secret" in (clinic.home.path / LAST_ERROR).read_text()


@pytest.mark.slow
def test_the_packages_own_code_location_names_no_patient_in_another_instance(clinic):
    clinic.typical(PATIENTS[:3]).write()
    with dg.DagsterInstance.ephemeral() as instance:
        result = execute(clinic, instance, Weeks.holding(day(14)), "scores")
    assert materialized(result, "scores") and "Secret" not in str(result.all_events)
