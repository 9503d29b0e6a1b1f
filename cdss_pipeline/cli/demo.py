"""`cdss demo`."""

import os
import shlex
import shutil
import sys
import tempfile
from argparse import Namespace
from pathlib import Path

from cdss_pipeline.cli.console import say
from cdss_pipeline.cli.explain import say_plan
from cdss_pipeline.cli.run import run_weeks
from cdss_pipeline.demo.cohort import SHOWN_PATIENT
from cdss_pipeline.demo.simulation import write_demo
from cdss_pipeline.engine.run import home_run
from cdss_pipeline.errors import CdssError
from cdss_pipeline.home import Home
from cdss_pipeline.outputs.explanation.gather import explain_one
from cdss_pipeline.sources.files.folder import DataFolder
from cdss_pipeline.sources.rgs.connection import URL_VARIABLE
from cdss_pipeline.warehouse.results import open_results
from cdss_pipeline.weeks import Weeks, today


def main(options: Namespace) -> None:
    os.environ.pop(URL_VARIABLE, None)  # The demo never reads a real database.
    home = Home(options.home)
    data = home.path / "data"
    with home.turn(say):
        weeks = _write_cohort(home, data)
        with home_run(data, home, say) as run:
            run_weeks(run, home, weeks)

    say("")
    with open_results(home) as published:
        say_plan(explain_one(published, weeks.last, SHOWN_PATIENT))
    cdss = os.path.relpath(sys.argv[0]) if sys.argv[0].endswith(".venv/bin/cdss") else "cdss"
    where = f"--home {shlex.quote(str(home.path))}"
    say(
        "",
        f"Why this plan:  {cdss} explain {SHOWN_PATIENT} {where}",
        f"Dagster UI:     {cdss} ui {shlex.quote(str(data))} {where}",
    )
    say(f"Open the report in a browser: {(home.reports / str(weeks.last) / 'index.html').resolve().as_uri()}")


def _write_cohort(home: Home, data: Path) -> Weeks:
    """The cohort's dates follow today's, so on another day it is another cohort, and the home starts afresh."""
    record = home.path / "demo_fingerprint"  # Empty while the files are being replaced.
    written = record.read_text() if record.exists() else None
    if written and data.exists():
        own = written == _fingerprint(data)
    else:
        own = not home.published.exists() and (written == "" or not data.exists())
    if not own or (home.last_data_folder or data).resolve() != data.resolve():
        raise CdssError(f"{home.path} holds data or results that the demo did not write. Give it another --home.")

    say(f"Writing a synthetic cohort to {data}")
    with tempfile.TemporaryDirectory(prefix="cdss-") as draft:
        weeks = write_demo(Path(draft), today("UTC"), lambda week: say(f"  simulating week {week}"))
        if not data.exists() or written != _fingerprint(Path(draft)):
            home.discard_results()
            record.write_text("")
            shutil.copytree(draft, data, dirs_exist_ok=True)
            record.write_text(_fingerprint(data))
    return weeks


def _fingerprint(data: Path) -> str:
    settings = data / "cdss.yaml"
    return DataFolder(data).fingerprint() + settings.read_text() if settings.exists() else "none"
