"""`cdss validate`."""

from argparse import Namespace

from cdss_pipeline.cli.arguments import default_home
from cdss_pipeline.cli.console import say
from cdss_pipeline.cli.survey import doubts_in, weeks_to_judge
from cdss_pipeline.doubts.doubt import HOW_TO_ACCEPT, told
from cdss_pipeline.engine.run import Run, scratch_run
from cdss_pipeline.errors import CdssError
from cdss_pipeline.home import Home
from cdss_pipeline.messages import counted, listed
from cdss_pipeline.settings import Settings, load_settings
from cdss_pipeline.sources.findings import Finding
from cdss_pipeline.warehouse.allowed import is_allowed
from cdss_pipeline.warehouse.sql import scalar
from cdss_pipeline.weeks import consecutive, monday_of


def main(options: Namespace) -> int:
    home = Home(options.home or default_home())
    if options.home:
        home.require_runs()
    settings, found = Settings(), []
    try:
        settings = load_settings(options.data)
    except CdssError as error:
        if not options.data.is_dir():
            raise
        # The files are still worth checking, under the defaults.
        found.append(Finding("settings", "error", str(error)))
    # The default home may be another cohort's.
    its_own = options.home or ((last := home.last_data_folder) and last.resolve() == options.data.resolve())
    with scratch_run(options.data, settings, home if its_own else None) as run:
        found += run.read_inputs().findings.found
        for finding in found:
            say(f"{finding.severity.title()}: {finding.message}", *(f"  {row}" for row in finding.rows))
        if any(finding.severity == "error" for finding in found):
            say("A run would be refused.")
            return 1
        _say_sizes(run)
        return _say_verdict(run)


def _say_sizes(run: Run) -> None:
    sizes = (
        counted(scalar(run.db, f"SELECT count(*) FROM {noun}s"), noun)
        for noun in ("patient", "protocol", "prescription", "session", "exclusion", "order")
    )
    say(f"Read {', '.join(sizes)}. Newest session: {run.read_inputs().newest_session or 'none'}.")
    allowed = f"SELECT count(*) FROM protocols WHERE {is_allowed(run.settings.for_week(monday_of(run.today)))}"
    say(f"{counted(scalar(run.db, allowed), 'protocol')} may be proposed.")


def _say_verdict(run: Run) -> int:
    weeks = weeks_to_judge(run)
    raised = doubts_in(run, weeks)
    against = (
        f"against what {run.home.path} last believed" if run.home else "alone; --home also finds what has vanished"
    )
    say(f"Judged for {listed(consecutive(weeks))}, {against}.")
    if raised:
        say("Doubted input:", *told(raised, most=None), HOW_TO_ACCEPT)
    if any(doubt.refuses for doubt in raised):
        say("A run would be refused.")
    elif raised:
        say("A run would go ahead, with no plan for the patients who are doubted.")
    elif scalar(run.db, "SELECT count(*) FROM rejected_rows"):
        say("A run would go ahead, and hold or flag the patients whose rows are rejected.")
    else:
        say("The input is sound.")
        return 0
    return 1
