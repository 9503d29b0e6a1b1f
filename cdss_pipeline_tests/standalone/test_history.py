"""A home's run history: its settings, damage, growth and erasure."""

import shutil
import sqlite3
from contextlib import closing

import dagster as dg
import pytest
from dagster._core.storage.event_log import ConsolidatedSqliteEventLogStorage

from cdss_pipeline.errors import CdssError
from cdss_pipeline.home import Home
from cdss_pipeline.standalone import pruning
from cdss_pipeline.standalone.history import EVENTS, forget_patients
from cdss_pipeline.standalone.instance import open_instance
from cdss_pipeline.standalone.location import code_location
from cdss_pipeline.weeks import Weeks
from cdss_pipeline_tests.clinic import Clinic, week
from cdss_pipeline_tests.defs.running import execute

WEEKS = Weeks(week(1), week(2))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A run of two weeks that succeeds, and then one of the week before them that fails. Both name a patient."""
    clinic = Clinic(tmp_path_factory.mktemp("history")).typical(["Secret", "Another1", "Another2"])
    clinic.write().home.create()
    with open_instance(clinic.home) as instance:
        result = execute(clinic, instance, WEEKS)
        (stray := clinic.data / "exclusions of Secret.csv").touch()
        assert result.success and not execute(clinic, instance, Weeks.holding(week(0))).success
    stray.unlink()
    return clinic


@pytest.fixture
def clinic(original, tmp_path):
    """A copy, as if restored from a backup to another place."""
    clinic = Clinic(tmp_path)
    shutil.copytree(original.folder, tmp_path, dirs_exist_ok=True)
    return clinic


def stored(folder, query):
    with closing(sqlite3.connect(folder / EVENTS)) as db:
        return db.execute(query).fetchall()


def statuses(clinic, instance):
    """Of each week of an asset and of one of its checks, worked out afresh."""
    key = dg.AssetKey("scores")
    instance.wipe_asset_cached_status([key])
    weeks = code_location(clinic.data, clinic.home).resolve_assets_def(key).partitions_def
    by_week = instance.get_status_by_partition(key, [str(week(n)) for n in range(3)], weeks)
    checks = instance.event_log_storage.get_asset_check_partition_info([dg.AssetCheckKey(key, "keys_are_unique")])
    return [status.value for status in by_week.values()], sorted(checks, key=lambda info: info.partition_key)


@pytest.mark.slow
def test_the_rows_stored_are_those_that_dagsters_own_class_stores(clinic, tmp_path):
    history = clinic.home.dagster / "history"
    stock = ConsolidatedSqliteEventLogStorage(str(tmp_path / "stock"))
    first = "SELECT run_id FROM event_logs WHERE id = 1"
    of_two_steps = f"run_id = ({first}) AND step_key IN ('scores', 'session_history')"
    (tmp_path / "own").mkdir()
    with open_instance(Home(tmp_path / "own")) as instance:
        for (event,) in stored(history, f"SELECT event FROM event_logs WHERE {of_two_steps} ORDER BY id"):
            for storage in (stock, instance.event_log_storage):
                storage.store_event(dg.deserialize_value(event))
    for table in ("event_logs", "asset_keys", "asset_event_tags", "asset_check_executions"):
        columns = stored(history, f"SELECT name FROM pragma_table_info('{table}') WHERE name <> 'create_timestamp'")
        query = f"SELECT {', '.join(name for (name,) in columns)} FROM {table}"
        assert stored(tmp_path / "own/dagster/history", query) == stored(tmp_path / "stock", query) != []


def test_a_moved_home_keeps_its_history_and_its_edited_settings_but_never_telemetry(clinic, original):
    edited = "# Ours\nconcurrency:\n  runs:\n    max_concurrent_runs: 7\ntelemetry:\n  enabled: true\n"
    (settings := clinic.home.dagster / "dagster.yaml").write_text(edited)
    with open_instance(clinic.home) as instance:
        assert instance.get_concurrency_config().run_queue_config.max_concurrent_runs == 7
        assert not instance.telemetry_enabled and settings.read_text().startswith(edited)
        instance.add_run(dg.DagsterRun("later"))
        assert instance.get_runs_count() == 3
    with open_instance(original.home) as instance:
        assert instance.get_runs_count() == 2


def test_the_settings_file_of_release_0_1_is_replaced(clinic):
    old = "event_log_storage: {module: cdss_pipeline.defs.event_log, class: EventLog, config: {base_dir: /elsewhere}}"
    (clinic.home.dagster / "dagster.yaml").write_text(old)
    with open_instance(clinic.home) as instance:
        assert instance.get_runs_count() == 2


@pytest.mark.parametrize("text", ["retention: [", "retentoin: {}", "- a list"])
def test_unusable_settings_are_named_and_kept(clinic, text):
    (settings := clinic.home.dagster / "dagster.yaml").write_text(text)
    with pytest.raises(CdssError, match=r"dagster\.yaml cannot be used"), open_instance(clinic.home):
        pass
    assert settings.read_text().startswith(text)


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("runs.db", lambda content: b"not a database" * 100),
        pytest.param(EVENTS, lambda content: content[:200_000] + bytes(len(content) - 200_000), marks=pytest.mark.slow),
        pytest.param(EVENTS, lambda content: content[:100_000], marks=pytest.mark.slow),
        pytest.param("schedules.db", lambda content: b"", marks=pytest.mark.slow),
    ],
)
def test_a_damaged_history_is_set_aside_and_the_run_goes_on(clinic, capsys, name, spoil):
    file = clinic.home.dagster / "history" / name
    file.write_bytes(spoil(file.read_bytes()))
    assert clinic.cli("run", "--week", week(0)) == 0
    said = capsys.readouterr()
    assert "history was damaged" in said.out + said.err and "DEBUG" not in said.out + said.err
    assert (clinic.home.dagster / "damaged_history" / name).exists()


@pytest.mark.slow
def test_old_runs_shrink_and_then_go_but_each_week_keeps_its_status(clinic, monkeypatch):
    monkeypatch.setattr(pruning, "WHOLE_EVENTS", 1)
    monkeypatch.setattr(pruning, "LISTED_RUNS", 1)
    history, sizes = clinic.home.dagster / "history", []
    count = "SELECT (SELECT count(*) FROM event_logs), (SELECT count(*) FROM asset_check_executions)"
    with open_instance(clinic.home) as instance:
        before = statuses(clinic, instance)
        assert before[0] == ["FAILED", "MATERIALIZED", "MATERIALIZED"]
        for _ in range(3):
            assert execute(clinic, instance, WEEKS, "patients").success
            sizes.append((*stored(history, count)[0], instance.get_runs_count()))
        assert statuses(clinic, instance) == before
        assert sizes[1] == sizes[2] and sizes[2][-1] == 3
        for run in instance.get_runs():
            assert instance.get_job_snapshot(run.job_snapshot_id)


def test_erasure_leaves_no_id_in_any_file_while_the_history_is_open(clinic):
    def files_that_name_the_patient():
        return [file for file in clinic.home.dagster.rglob("*") if file.is_file() and b"Secret" in file.read_bytes()]

    shutil.copytree(clinic.home.dagster / "history", clinic.home.dagster / "damaged_history")
    with open_instance(clinic.home) as instance:
        assert execute(clinic, instance, WEEKS, "scores").success  # Its events are still in the write-ahead log.
        before = statuses(clinic, instance)
        assert len(files_that_name_the_patient()) == 3
        forget_patients(clinic.home)
        assert files_that_name_the_patient() == []
        assert statuses(clinic, instance) == before
        assert all(instance.all_logs(run.run_id) for run in instance.get_runs())
        latest = instance.get_latest_materialization_event(dg.AssetKey("scores")).asset_materialization
        assert latest.metadata["dagster/row_count"].value == 24
