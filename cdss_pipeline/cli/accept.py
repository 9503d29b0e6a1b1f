"""`cdss accept`."""

from argparse import Namespace

from cdss_pipeline.cli.console import say
from cdss_pipeline.cli.survey import doubts_in, weeks_to_judge
from cdss_pipeline.cli.week_options import check_week_options, chosen_weeks
from cdss_pipeline.doubts.accepted import accept
from cdss_pipeline.doubts.doubt import told
from cdss_pipeline.engine.run import home_run
from cdss_pipeline.home import Home
from cdss_pipeline.messages import listed
from cdss_pipeline.weeks import consecutive


def main(options: Namespace) -> None:
    check_week_options(options)
    home = Home(options.home)
    with home_run(options.data, home, say) as run:
        run.read_inputs().findings.raise_errors()
        weeks = chosen_weeks(options, run) or weeks_to_judge(run)
        if not (raised := doubts_in(run, weeks)):
            say(f"No doubt is raised for {listed(consecutive(weeks))}, so nothing is accepted.")
            return
        accepted, who = accept(home, raised, options.reason)
    say(f"Accepted as true by {who}, because: {options.reason}", *told(accepted, advice=False, most=None))
    if any(doubt.kind == "cohort" for doubt in accepted):
        say("A patient whose row is rejected stays held until it is corrected.")
    say("No plan has changed yet. Use `cdss run DATA`, unless `cdss ui` is running, whose sensor does so.")
