"""`cdss preview`."""

from argparse import Namespace
from contextlib import ExitStack
from dataclasses import replace

from cdss_pipeline.assets.doubts import standing_doubts
from cdss_pipeline.cli.console import say
from cdss_pipeline.cli.report import requested
from cdss_pipeline.doubts.doubt import told
from cdss_pipeline.engine.publishing import publish
from cdss_pipeline.engine.run import scratch_run
from cdss_pipeline.files import scratch_folder
from cdss_pipeline.home import Home
from cdss_pipeline.messages import counted
from cdss_pipeline.outputs.explanation.shown import Preview
from cdss_pipeline.outputs.report.folder import INDEX
from cdss_pipeline.outputs.report.site import refuse_the_homes_own, write_report
from cdss_pipeline.settings import load_settings
from cdss_pipeline.warehouse.results import open_results
from cdss_pipeline.weeks import ONE_WEEK, Weeks


def main(options: Namespace) -> None:
    """Next week is published into a home that is thrown away, so that its pages are made as any others are."""
    home = Home(options.home)
    refuse_the_homes_own(home, options.out)
    with ExitStack() as stack:
        throwaway = Home(stack.enter_context(scratch_folder()) / "home")
        with scratch_run(options.data, load_settings(options.data), home) as run, throwaway.turn(say):
            run.provisional = True
            run.choose(Weeks.holding(run.today + ONE_WEEK))
            publish(run, throwaway)
            if raised := standing_doubts(run):
                say("Doubted input:", *told(raised))
        published = stack.enter_context(open_results(home)) if home.published.exists() else None
        request, week = replace(requested(options), preview=Preview(run.today, published)), run.weeks.first
        pages = write_report(stack.enter_context(open_results(throwaway)), week, options.out, request)
    say(
        f"Wrote a provisional cohort page and {counted(pages, 'patient page')} for week {week}. Nothing was published.",
        f"Open {options.out / INDEX}",
    )
