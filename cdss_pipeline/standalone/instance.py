"""The Dagster instance in a home. It finds its history wherever the home is, and knows which runs are alive."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import dagster as dg
import yaml
from dagster._core.instance.ref import InstanceRef
from dagster._core.launcher import CheckRunHealthResult, WorkerStatus
from dagster._serdes import ConfigurableClassData
from filelock import FileLock, Timeout

from cdss_pipeline.home import Home
from cdss_pipeline.standalone import history
from cdss_pipeline.standalone.config import ensure_config, storage_config, unusable
from cdss_pipeline.standalone.event_log import EventLog
from cdss_pipeline.standalone.pruning import prune

_ENDS = (dg.DagsterEventType.RUN_SUCCESS, dg.DagsterEventType.RUN_FAILURE, dg.DagsterEventType.RUN_CANCELED)


class HomeInstance(dg.DagsterInstance):
    @staticmethod
    def config_schema() -> Mapping[str, Any]:
        return {}

    @staticmethod
    def config_defaults(base_dir: str) -> Mapping[str, ConfigurableClassData | None]:
        """What holds where `dagster.yaml` is silent."""
        parts = {
            name: ConfigurableClassData(part["module"], part["class"], yaml.safe_dump(part["config"]))
            for name, part in storage_config(Path(base_dir)).items()
        }
        storages = {name: parts[name]._asdict() for name in ("run_storage", "event_log_storage", "schedule_storage")}
        together = ("dagster._core.storage.legacy_storage", "CompositeStorage", yaml.safe_dump(storages))
        no_logs = ("dagster._core.storage.noop_compute_log_manager", "NoOpComputeLogManager", "{}")
        return {
            **InstanceRef.config_defaults(base_dir),
            **parts,
            "storage": ConfigurableClassData(*together),
            "compute_logs": ConfigurableClassData(*no_logs),
            "run_launcher": ConfigurableClassData(__name__, "RunLauncher", "{}"),
        }

    @property
    def telemetry_enabled(self) -> bool:
        return False

    def handle_new_event(self, event: dg.EventLogEntry, **options: Any) -> None:
        """A run's process holds a lock from before the run is marked as started until after it is marked as ended."""
        if event.dagster_event_type == dg.DagsterEventType.RUN_START:
            self._running[event.run_id] = self._sign_of_life(event.run_id)
            self._running[event.run_id].acquire()
        super().handle_new_event(event, **options)
        if event.dagster_event_type in _ENDS:
            lock = self._running.pop(event.run_id, None) or self._sign_of_life(event.run_id)
            lock.release()
            Path(lock.lock_file).unlink(missing_ok=True)
            if isinstance(self.event_log_storage, EventLog):
                prune(self.event_log_storage.folder)

    def is_alive(self, run_id: str) -> bool:
        try:
            with self._sign_of_life(run_id).acquire(blocking=False):
                return False
        except Timeout:
            return True

    @cached_property
    def _running(self) -> dict[str, FileLock]:
        return {}

    def _sign_of_life(self, run_id: str) -> FileLock:
        return FileLock(Path(self.root_directory) / "running" / run_id, thread_local=False)


class RunLauncher(dg.DefaultRunLauncher):
    """Dagster's run monitoring asks it about each started run, and fails those whose process has gone."""

    @property
    def supports_check_run_worker_health(self) -> bool:
        return True

    def check_run_worker_health(self, run: dg.DagsterRun) -> CheckRunHealthResult:
        assert isinstance(self._instance, HomeInstance)
        if self._instance.is_alive(run.run_id):
            return CheckRunHealthResult(WorkerStatus.RUNNING)
        return CheckRunHealthResult(WorkerStatus.NOT_FOUND, "The run's process was killed.")


@contextmanager
def open_instance(home: Home, warn: Callable[[str], object] = print) -> Iterator[dg.DagsterInstance]:
    folder = home.dagster.resolve()
    folder.mkdir(mode=0o700, exist_ok=True)
    with FileLock(folder / "setup.lock"):
        ensure_config(folder / "dagster.yaml")
        with history.sound(folder / "history", warn):
            try:
                instance = dg.DagsterInstance.from_config(str(folder))
            except dg.DagsterInvalidConfigError as error:
                why = " ".join(each.message.split(" Expected:")[0] for each in error.errors) or error.message
                raise unusable(folder / "dagster.yaml", why) from None
    with instance:
        yield instance


def fail_unstarted_runs(instance: dg.DagsterInstance) -> None:
    """For when the UI starts: the one that was launching these has gone. Dagster ignores a worker that comes late."""
    for run in instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTING])):
        instance.report_run_failed(run, "The UI was stopped while this run was starting.")
