"""The Dagster instance in a home: its configuration, and what its run history says."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Any

import dagster as dg
import yaml
from dagster._core.storage.tags import (
    ASSET_PARTITION_RANGE_END_TAG,
    ASSET_PARTITION_RANGE_START_TAG,
    PARTITION_NAME_TAG,
)
from filelock import FileLock, Timeout

from cdss_pipeline.files import write_atomically
from cdss_pipeline.home import Home
from cdss_pipeline.weeks import Weeks

PUBLICATION = dg.AssetKey("published_results")
_RUNS_CONSULTED = 2_000


def instance_config(folder: Path) -> dict[str, Any]:
    def stored(module: str, name: str, subfolder: str) -> dict[str, Any]:
        return {"module": module, "class": name, "config": {"base_dir": str(folder / subfolder)}}

    return {
        "telemetry": {"enabled": False},
        "nux": {"enabled": False},
        "freshness": {"enabled": True},
        # The home's lock makes runs take turns. A limit of 1 here would let one killed run block the queue.
        "concurrency": {"runs": {"max_concurrent_runs": 3}},
        # A run counts as starting while it waits for its turn.
        "run_monitoring": {"enabled": True, "start_timeout_seconds": 7200},
        "retention": {"sensor": {"purge_after_days": {"skipped": 7}}},
        "local_artifact_storage": stored("dagster._core.storage.root", "LocalArtifactStorage", ""),
        "run_storage": stored("dagster._core.storage.runs", "SqliteRunStorage", "history"),
        "schedule_storage": stored("dagster._core.storage.schedules", "SqliteScheduleStorage", "history"),
        "event_log_storage": stored("cdss_pipeline.standalone.event_log", "EventLog", "history"),
        "compute_logs": {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"},
    }


@contextmanager
def open_instance(home: Home) -> Iterator[dg.DagsterInstance]:
    folder = home.dagster.resolve()
    folder.mkdir(mode=0o700, exist_ok=True)
    with FileLock(folder / "setup.lock"):
        config = yaml.safe_dump(instance_config(folder))
        if not (folder / "dagster.yaml").exists() or (folder / "dagster.yaml").read_text() != config:
            write_atomically(folder / "dagster.yaml", config)
        if (folder / "creating").exists():  # Dagster does not finish databases whose creation was killed.
            shutil.rmtree(folder / "history", ignore_errors=True)
        if not (folder / "history").exists():
            (folder / "creating").touch()
        instance = dg.DagsterInstance.from_config(str(folder))
        (folder / "creating").unlink(missing_ok=True)
    with instance:
        yield instance


def week_tags(weeks: Weeks) -> dict[str, str]:
    if len(weeks) == 1:
        return {PARTITION_NAME_TAG: str(weeks.first)}
    return {ASSET_PARTITION_RANGE_START_TAG: str(weeks.first), ASSET_PARTITION_RANGE_END_TAG: str(weeks.last)}


def weeks_of(run: dg.DagsterRun) -> Weeks | None:
    single = run.tags.get(PARTITION_NAME_TAG)
    first, last = (
        run.tags.get(tag, single) for tag in (ASSET_PARTITION_RANGE_START_TAG, ASSET_PARTITION_RANGE_END_TAG)
    )
    return Weeks(date.fromisoformat(first), date.fromisoformat(last)) if first and last else None


def fail_killed_runs(instance: dg.DagsterInstance, home: Home) -> None:
    """A run holds the home's lock from before it starts, so while we hold it, any run that seems started is dead."""
    lock = home.lock
    try:
        with lock.acquire(blocking=False):
            for run in instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED])):
                instance.report_run_failed(run, "The run's process was killed.")
    except Timeout:
        return


def failed_weeks(home: Home) -> set[date]:
    if not home.dagster.exists():
        return set()
    with open_instance(home) as instance:
        fail_killed_runs(instance, home)
        return weeks_last_failed(instance)


def weeks_last_failed(instance: dg.DagsterInstance) -> set[date]:
    """The weeks whose latest attempt at publishing failed."""
    finished = dg.RunsFilter(statuses=[dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE])
    failed: dict[date, bool] = {}
    for run in instance.get_runs(finished, limit=_RUNS_CONSULTED):  # The newest come first.
        if not run.asset_selection or PUBLICATION in run.asset_selection:
            failed = dict.fromkeys(weeks_of(run) or (), run.is_failure) | failed
    return {week for week in failed if failed[week]}
