"""`cdss report`."""

from argparse import Namespace
from dataclasses import replace

from cdss_pipeline.cli.console import say
from cdss_pipeline.home import Home
from cdss_pipeline.messages import counted
from cdss_pipeline.outputs.report.folder import INDEX
from cdss_pipeline.outputs.report.site import Request, refuse_the_homes_own, write_report
from cdss_pipeline.warehouse.results import open_results


def main(options: Namespace) -> None:
    home = Home(options.home)
    request = replace(requested(options), revision=options.revision, as_issued=options.as_issued)
    with open_results(home) as published:
        week = published.week(options.week)
        whole = request == Request(patients=request.patients, everyone=request.everyone)
        if not whole or options.out.resolve() != (home.reports / str(week)).resolve():
            refuse_the_homes_own(home, options.out)
        pages = write_report(published, week, options.out, request)
    say(f"Wrote the cohort page and {counted(pages, 'patient page')} for week {week}. Open {options.out / INDEX}")


def requested(options: Namespace) -> Request:
    return Request(
        patients=options.patient,
        everyone=options.all_patients,
        sites=tuple(options.site),
        clinicians=tuple(options.clinician),
    )
