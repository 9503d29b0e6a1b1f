"""`cdss export`."""

from argparse import Namespace

from cdss_pipeline.cli.console import say
from cdss_pipeline.files import output_folder
from cdss_pipeline.home import Home
from cdss_pipeline.messages import counted
from cdss_pipeline.outputs.exports import tables
from cdss_pipeline.outputs.exports.fhir import export_fhir
from cdss_pipeline.warehouse.results import open_results
from cdss_pipeline.warehouse.sql import scalar

EXPORTERS = {
    "csv": tables.export_csv,
    "parquet": tables.export_parquet,
    "xlsx": tables.export_xlsx,
    "rgs": tables.export_rgs,
    "fhir": export_fhir,
}


def main(options: Namespace) -> None:
    with open_results(Home(options.home)) as published:
        week = published.week(options.week)
        paths = EXPORTERS[options.format](published, week, output_folder(options.out))
        plans = scalar(published.db, f"SELECT count(plan_id) FROM patient_weeks WHERE week = DATE '{week}'")
    say(f"Wrote {counted(plans, 'plan')} of week {week}:", *(f"  {path}" for path in paths))
