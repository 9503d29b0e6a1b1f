"""Plans go to another system, directly or as files, only while they are what the input gives now."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path

from cdss_pipeline.engine.attempts import failed_weeks
from cdss_pipeline.engine.run import Run, scratch_run
from cdss_pipeline.engine.status import assess
from cdss_pipeline.errors import CdssError
from cdss_pipeline.home import Home
from cdss_pipeline.settings import load_settings
from cdss_pipeline.sources.files.folder import DataFolder
from cdss_pipeline.sources.rgs.connection import database_url
from cdss_pipeline.warehouse.results import published_weeks
from cdss_pipeline.weeks import Weeks


def require_current(run: Run, home: Home, weeks: Weeks) -> None:
    if errors := run.read_inputs().findings.messages("error"):
        raise CdssError("\n".join([f"Whether the plans of {weeks} are still right cannot be told:", *errors]))
    for status in assess(run, home, failed_weeks(home), list(weeks)):
        if status.state in ("failed", "outdated"):
            fault = "failed in its last run" if status.state == "failed" else f"is outdated ({status.why})"
            raise CdssError(
                f"Week {status.week} {fault}, so its plans may be wrong and nothing was written. "
                f"Run `cdss run {run.data} --week {status.week}` first."
            )


@contextmanager
def present_input(data: Path, home: Home, week: date) -> Iterator[Run]:
    """A run to compare the home with. Plans that were made from files alone are held against those files."""
    settings = load_settings(data)
    if database_url() and DataFolder(data).has("sessions"):
        with scratch_run(data, settings, home) as run:
            run.files_only = True
            fingerprint = run.read_inputs().fingerprint
            if any((row["week"], row["input_fingerprint"]) == (week, fingerprint) for row in published_weeks(home)):
                yield run
                return
    with scratch_run(data, settings, home) as run:
        yield run
