"""`cdss report`."""

from argparse import Namespace

from cdss_pipeline.cli.console import say
from cdss_pipeline.home import Home
from cdss_pipeline.messages import counted
from cdss_pipeline.outputs.report.site import write_report
from cdss_pipeline.warehouse.results import open_results


def main(options: Namespace) -> None:
    with open_results(Home(options.home)) as published:
        week = published.week(options.week)
        index = write_report(published, week, options.out, options.patient, everyone=options.all_patients)
    pages = len(list(options.out.glob("patient-*.html")))
    say(f"Wrote the cohort page and {counted(pages, 'patient page')} for week {week}. Open {index}")
