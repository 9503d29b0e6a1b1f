"""The home's `dagster.yaml`. It is written once, holds no path, and is then the user's."""

from pathlib import Path
from typing import Any

import yaml

from cdss_pipeline.errors import CdssError
from cdss_pipeline.files import write_atomically

_REQUIRED = {
    "instance_class": {"module": "cdss_pipeline.standalone.instance", "class": "HomeInstance"},
    "telemetry": {"enabled": False},
}
_SUGGESTED = {
    "nux": {"enabled": False},
    "freshness": {"enabled": True},
    "python_logs": {"python_log_level": "INFO"},  # Otherwise every event is printed as well as stored.
    "concurrency": {"runs": {"max_concurrent_runs": 1}},  # More would only wait for the home's lock.
    "run_monitoring": {"enabled": True, "poll_interval_seconds": 15, "start_timeout_seconds": 180},
    "retention": {"sensor": {"purge_after_days": {"skipped": 1, "success": 90, "failure": 90}}},
}
_HEADING = "# Dagster's settings for this home. Edits are kept; delete the file to get the defaults back.\n"
_OF_RELEASE_0_1 = "cdss_pipeline.defs.event_log"  # That release wrote the file afresh for each run, with paths.


def storage_config(folder: Path) -> dict[str, dict[str, Any]]:
    def stored(module: str, name: str, subfolder: str) -> dict[str, Any]:
        return {"module": module, "class": name, "config": {"base_dir": str(folder / subfolder)}}

    return {
        "local_artifact_storage": stored("dagster._core.storage.root", "LocalArtifactStorage", ""),
        "run_storage": stored("dagster._core.storage.runs", "SqliteRunStorage", "history"),
        "schedule_storage": stored("dagster._core.storage.schedules", "SqliteScheduleStorage", "history"),
        "event_log_storage": stored("cdss_pipeline.standalone.event_log", "EventLog", "history"),
    }


def instance_config(folder: Path) -> dict[str, Any]:
    """For a `dagster.yaml` that lies elsewhere, and uses the history in this folder."""
    return _REQUIRED | _SUGGESTED | storage_config(folder)


def ensure_config(file: Path) -> None:
    text = file.read_text(encoding="utf-8", errors="replace") if file.exists() else ""
    try:
        given = yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise unusable(file, " ".join(str(error).split())) from None
    if not given or _OF_RELEASE_0_1 in text:
        write_atomically(file, _HEADING + yaml.safe_dump(_REQUIRED | _SUGGESTED, sort_keys=False))
    elif not isinstance(given, dict):
        raise unusable(file, "it holds no settings")
    elif missing := {name: section for name, section in _REQUIRED.items() if name not in given}:
        write_atomically(file, f"{text.rstrip()}\n{yaml.safe_dump(missing)}")


def unusable(file: Path, why: str) -> CdssError:
    return CdssError(f"{file} cannot be used: {why}\nCorrect it, or delete it to get the defaults back.")
