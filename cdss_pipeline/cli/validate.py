"""`cdss validate`."""

from argparse import Namespace

from cdss_pipeline.assets.holds import holds
from cdss_pipeline.cli.console import say
from cdss_pipeline.engine.run import scratch_run
from cdss_pipeline.errors import CdssError
from cdss_pipeline.messages import counted
from cdss_pipeline.settings import Settings, load_settings
from cdss_pipeline.sources.findings import Finding
from cdss_pipeline.warehouse.sql import scalar


def main(options: Namespace) -> int:
    settings, found = Settings(), []
    try:
        settings = load_settings(options.data)
    except CdssError as error:
        if not options.data.is_dir():
            raise
        found.append(
            Finding("settings", "error", str(error))
        )  # The files are still worth checking, under the defaults.
    with scratch_run(options.data, settings) as run:
        snapshot = run.read_inputs()
        for finding in found + snapshot.findings.found:
            say(f"{finding.severity.title()}: {finding.message}", *(f"  {row}" for row in finding.rows))
        if found or snapshot.findings.messages("error"):
            say("A run would be refused.")
            return 1
        sizes = (
            counted(scalar(run.db, f"SELECT count(*) FROM {noun}s"), noun)
            for noun in ("patient", "protocol", "prescription", "session", "exclusion")
        )
        say(f"Read {', '.join(sizes)}. Newest session: {snapshot.newest_session or 'none'}.")
        allowed = scalar(run.db, "SELECT count(*) FROM protocols WHERE allowed")
        say(f"{counted(allowed, 'protocol')} may be proposed.")
        try:
            run.compute([holds])
        except CdssError as error:
            say(f"Warning: earlier weeks can be run, but the current one would be blocked.\n{error}")
        if scalar(run.db, "SELECT count(*) FROM rejected_rows"):
            say("A run would go ahead, and hold or flag the patients whose rows are rejected.")
            return 1
    say("The input is sound.")
    return 0
