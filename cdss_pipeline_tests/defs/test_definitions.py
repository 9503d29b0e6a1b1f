import dagster as dg
import duckdb
import pytest

from cdss_pipeline.defs.build import JOB, code_location
from cdss_pipeline.engine.graph import STEPS, WEEKLY_STEPS
from cdss_pipeline.standalone.instance import fail_killed_runs, open_instance, week_tags
from cdss_pipeline.warehouse.input_tables import INPUT_TABLES
from cdss_pipeline.weeks import Weeks
from cdss_pipeline_tests.clinic import day, week

WEEKS = Weeks(week(1), week(2))


@pytest.fixture
def instance(clinic):
    clinic.home.create()
    with open_instance(clinic.home) as instance:
        yield instance


def execute(clinic, instance, **selection):
    job = code_location(clinic.data, clinic.home).resolve_job_def(JOB)
    job = job.get_subset(**selection) if selection else job
    return job.execute_in_process(instance=instance, tags=week_tags(WEEKS), raise_on_error=False)


def test_partitions_run_from_the_earliest_enrolment_to_the_current_week(clinic, clock):
    clinic.enrol("1", start=day(3))
    clock(day(16))
    definitions = code_location(clinic.write().data, clinic.home)
    dg.Definitions.validate_loadable(definitions)
    assert definitions.resolve_job_def(JOB).partitions_def.get_partition_keys() == [str(week(n)) for n in range(3)]
    assert definitions.resolve_asset_graph().get(dg.AssetKey("weekly_recommendations")).freshness_policy


def test_column_lineage_names_columns_of_tables_that_are_really_read():
    columns = {
        table.name: {c.name for c in table.columns} for table in (*INPUT_TABLES, *(step.table for step in STEPS))
    }
    for step in STEPS:
        sources = [source.split(".") for column in step.table.columns for source in column.sources]
        assert sources
        for table, column in sources:
            assert column in columns[table] and table in {upstream.name for upstream in step.upstream}


def test_each_week_of_a_range_has_its_own_figures_and_check_results(clinic, instance):
    clinic.typical().enrol("4", start=week(2))
    result = execute(clinic.write(), instance)
    assert result.success
    events = [event.materialization for event in result.get_asset_materialization_events()]
    scores = {e.partition: e.metadata for e in events if e.asset_key == dg.AssetKey("scores")}
    assert {key: metadata["dagster/row_count"].value for key, metadata in scores.items()} == {
        str(week(1)): 24,
        str(week(2)): 32,
    }
    assert "protocol_id" in scores[str(week(1))]["preview"].value
    found = {
        (e.asset_key.to_user_string(), e.check_name, e.partition)
        for e in result.get_asset_check_evaluations()
        if e.passed
    }
    assert found >= {
        (s.table.name, i.name, str(monday)) for s in WEEKLY_STEPS for i in s.invariants for monday in WEEKS
    }


def test_an_asset_or_a_check_can_be_run_alone(clinic, instance):
    clinic.typical().write().publish(WEEKS.first, WEEKS.last)
    (path,) = clinic.home.work.glob("*/weeks.duckdb")
    with duckdb.connect(path) as db:
        db.execute(f"UPDATE ppf SET ppf = 2 WHERE week = '{week(2)}' AND protocol_id = 201")
    check = dg.AssetCheckKey(dg.AssetKey("ppf"), "in_range_and_sum_of_contributions")
    checked = execute(clinic, instance, asset_selection=set(), asset_check_selection={check})
    assert [(e.passed, e.metadata["violating_rows"].value) for e in checked.get_asset_check_evaluations()] == [
        (True, 0),
        (False, 3),
    ]
    assert not execute(clinic, instance, asset_selection={dg.AssetKey("scores")}).success
    assert execute(clinic, instance, asset_selection={dg.AssetKey("ppf")}).success
    assert execute(clinic, instance, asset_selection={dg.AssetKey("published_results")}).success


def test_findings_appear_as_checks_on_the_input_assets(clinic, instance):
    clinic.typical().add("exclusions", "1", "x")
    clinic.rows["protocol_attributes"][1]["PROTOCOL_ID"] = 201
    result = execute(clinic.write(), instance)
    failed = {
        e.asset_key.to_user_string(): e.severity.value for e in result.get_asset_check_evaluations() if not e.passed
    }
    assert failed == {"exclusions": "WARN", "protocol_attributes": "ERROR"}
    assert not result.success and not result.get_asset_materialization_events()


def test_definitions_load_with_broken_settings_and_the_run_says_why(clinic, instance, clock):
    clock(WEEKS.last)
    clinic.settings["alpha"] = 7
    job = code_location(clinic.typical().write().data, clinic.home).resolve_job_def(JOB)
    result = job.execute_in_process(instance=instance, partition_key=str(WEEKS.last), raise_on_error=False)
    assert not result.success and "alpha is '7'" in str(instance.all_logs(result.run_id)).replace("\\", "")


def test_a_killed_run_is_marked_failed(clinic, instance):
    run = instance.add_run(dg.DagsterRun(JOB, status=dg.DagsterRunStatus.STARTED))
    fail_killed_runs(instance, clinic.home)
    assert instance.get_run_by_id(run.run_id).is_failure
