"""`cdss stage`."""

from argparse import Namespace

from cdss_pipeline.cli.console import say
from cdss_pipeline.home import Home
from cdss_pipeline.messages import counted, listed
from cdss_pipeline.outputs.staging import stage_week
from cdss_pipeline.warehouse.results import open_results
from cdss_pipeline.weeks import today


def main(options: Namespace) -> None:
    with open_results(Home(options.home)) as published:
        week = published.week(options.week or today(published.settings(published.weeks()[-1]).timezone))
        outcome = stage_week(published, week, dry_run=options.dry_run)
    patients = outcome.written + outcome.replaced
    rows = counted(sum(len(outcome.plans[patient]) for patient in patients), "row")
    verb = "Dry run: would stage" if options.dry_run else "Staged"
    say(f"{verb} {rows} for {counted(len(patients), 'patient')} in week {week}.")
    if options.dry_run:
        for patient in patients:
            plan = outcome.plans[patient]
            say(f"  {patient}, plan {plan[0].plan_id}: {', '.join(session.protocol_day for session in plan)}")
    for title, group in (
        ("Replacing pending rows", outcome.replaced),
        ("Withdrawing pending rows, as there is no plan now", outcome.withdrawn),
        ("Already staged", outcome.unchanged),
    ):
        if group:
            say(f"{title}: {listed(group)}")
    for difference in outcome.differences:
        say(difference)
