"""What Dagster is told of runs, whole or partial, is what happened."""

import dagster as dg
import pytest

from cdss_pipeline.defs.cohort import JOB
from cdss_pipeline.engine.attempts import failed_outputs, failed_weeks
from cdss_pipeline.engine.graph import computed_assets
from cdss_pipeline.standalone.instance import open_instance
from cdss_pipeline.standalone.location import code_location
from cdss_pipeline.weeks import Weeks
from cdss_pipeline_tests.clinic import Clinic, day, week
from cdss_pipeline_tests.defs.running import QUIET, execute, failed_checks, materialized

WEEKS, ONE = Weeks(week(1), week(2)), Weeks(week(2), week(2))
KEYS = [str(week(1)), str(week(2))]


@pytest.fixture(scope="module")
def ranged(tmp_path_factory):
    clinic = Clinic(tmp_path_factory.mktemp("ranged")).typical()
    clinic.settings["amendments"] = [{"from": week(2), "alpha": 0.75}]
    clinic.enrol("late", start=week(2))
    clinic.enrol("unassessed", start=week(2), scores=None)
    clinic.write().home.create()
    with open_instance(clinic.home) as instance:
        result = execute(clinic, instance, WEEKS)
        assert result.success
        yield clinic, instance, result


def test_each_week_of_a_range_has_its_own_figures_settings_and_rows(ranged):
    *_, result = ranged
    scores, adherence = materialized(result, "scores"), materialized(result, "recent_adherence")
    assert [scores[key]["dagster/row_count"] for key in KEYS] == [24, 32]
    assert "protocol_id" in scores[KEYS[0]]["preview"] and "and 19 more" in scores[KEYS[0]]["preview"]
    assert [adherence[key]["settings"] for key in KEYS] == [{"alpha": 0.5}, {"alpha": 0.75}]
    held = materialized(result, "holds")[KEYS[1]]["who and why"]
    assert "unassessed" in held and "no clinical scores yet" in held


def test_each_week_of_a_range_has_its_own_check_results(ranged):
    _, instance, result = ranged
    found = {(e.asset_key.path[-1], e.check_name, e.partition): e for e in result.get_asset_check_evaluations()}
    weekly = [(asset.name, check.name) for asset in computed_assets() if asset.weekly for check in asset.checks]
    assert all(found[*check, key].passed for check in weekly for key in KEYS)
    for record in instance.fetch_materializations(dg.AssetKey("ppf"), limit=2).records:
        target = found["ppf", "keys_are_unique", record.partition_key].target_materialization_data
        assert target.storage_id == record.storage_id


def test_the_report_is_materialized_only_for_the_week_that_it_wrote(ranged):
    clinic, _, result = ranged
    assert list(materialized(result, "clinician_report")) == [page.parent.name for page in pages(clinic)] == KEYS[1:]


def pages(clinic):
    return sorted(clinic.home.reports.glob("*/index.html"))


def test_checks_alone_with_no_weeks_judge_the_weeks_last_computed(ranged):
    clinic, instance, _ = ranged
    job = code_location(clinic.data, clinic.home).resolve_job_def(JOB)
    checks = {dg.AssetCheckKey(dg.AssetKey("scores"), "score_is_the_weighted_sum")}
    result = job.get_subset(asset_selection=set(), asset_check_selection=checks).execute_in_process(QUIET, instance)
    examined = {e.partition: e.metadata["rows_examined"].value for e in result.get_asset_check_evaluations()}
    assert examined == {KEYS[0]: 24, KEYS[1]: 32, None: 56}
    assert not result.get_asset_materialization_events()


@pytest.mark.slow
def test_in_weekly_running_concordance_is_materialized_for_the_week_that_has_ended(clinic, instance, clock):
    clock(week(1))
    clinic.typical(weeks=2).write().publish(week(1))
    clock(week(2))
    result = execute(clinic, instance, ONE, "published_results", "concordance")
    assert {key: shown["dagster/row_count"] for key, shown in materialized(result, "concordance").items()} == {
        KEYS[0]: 3
    }

    backfill = execute(clinic, instance, WEEKS, "concordance", "clinician_report", tags={"dagster/backfill": "b"})
    assert [materialized(backfill, "concordance")[key]["dagster/row_count"] for key in KEYS] == [3, 0]
    assert list(materialized(backfill, "clinician_report")) == [page.parent.name for page in pages(clinic)] == KEYS


@pytest.mark.slow
def test_concordance_alone_publishes_nothing(clinic, instance):
    clinic.typical().write().publish(week(1))
    result = execute(clinic, instance, ONE, "concordance")
    assert result.success and clinic.query("SELECT week FROM published_weeks") == [(week(1),)]
    assert KEYS[1] not in materialized(result, "concordance")


@pytest.mark.slow
def test_the_publication_alone_is_never_of_old_input(clinic, instance, clock):
    clock(week(2))
    clinic.typical().write().publish(week(2))
    first_choice = clinic.value("SELECT min(protocol_id) FROM weekly_recommendations WHERE patient_id = '1'")
    clinic.add("exclusions", "1", first_choice)
    (stray := clinic.write().data / "exclusions (1).csv").write_text("PATIENT_ID,PROTOCOL_ID\n")
    assert not execute(clinic, instance, ONE, "published_results").success
    assert "exclusions (1).csv" in failed_weeks(clinic.home)[week(2)]

    stray.unlink()
    assert execute(clinic, instance, ONE, "published_results").success
    assert not clinic.query(f"FROM weekly_recommendations WHERE patient_id = '1' AND protocol_id = {first_choice}")
    assert not failed_weeks(clinic.home)
    retried = execute(clinic, instance, ONE, "concordance")  # Or Dagster would go on showing the week as failed.
    assert KEYS[1] in materialized(retried, "concordance")


def test_findings_are_checks_of_the_inputs_and_only_errors_block(clinic, instance):
    clinic.typical().add("exclusions", "1", "x")
    clinic.rows["protocol_attributes"][1]["PROTOCOL_ID"] = 201
    result = execute(clinic.write(), instance, ONE)
    severities = {table: check.severity.value for (table, *_), check in failed_checks(result).items()}
    assert severities == {"exclusions": "WARN", "protocol_attributes": "ERROR"}
    assert not result.success and not result.get_asset_materialization_events()


def test_definitions_load_with_broken_settings_and_the_run_says_why(clinic, instance, clock):
    clock(day(15))
    clinic.settings["alpha"] = 7
    (failure,) = execute(clinic.typical().write(), instance, ONE).get_step_failure_events()
    assert "alpha is '7'" in failure.step_failure_data.user_failure_data.description
    assert "alpha" in failed_weeks(clinic.home)[week(2)]


@pytest.mark.slow
def test_a_failed_report_is_noted_but_the_week_is_published(clinic, instance):
    clinic.typical().write().home.reports.write_text("in the way")
    assert not execute(clinic, instance, ONE, "published_results", "clinician_report").success
    assert not failed_weeks(clinic.home) and "clinician_report failed" in failed_outputs(clinic.home)[week(2)]
    clinic.home.reports.unlink()
    assert execute(clinic, instance, ONE, "clinician_report").success and not failed_outputs(clinic.home)
