"""`cdss export`."""

from argparse import Namespace

from cdss_pipeline.cli.console import say
from cdss_pipeline.files import output_folder
from cdss_pipeline.home import Home
from cdss_pipeline.outputs import tables
from cdss_pipeline.outputs.fhir import export_fhir
from cdss_pipeline.warehouse.published import open_published
from cdss_pipeline.warehouse.sql import scalar
from cdss_pipeline.wording import counted

EXPORTERS = {
    "csv": tables.export_csv,
    "parquet": tables.export_parquet,
    "xlsx": tables.export_xlsx,
    "rgs": tables.export_rgs,
    "fhir": export_fhir,
}


def main(options: Namespace) -> None:
    with open_published(Home(options.home)) as published:
        week = published.week(options.week)
        paths = EXPORTERS[options.format](published, week, output_folder(options.out))
        plans = scalar(published.db, f"SELECT count(plan_id) FROM patient_weeks WHERE week = DATE '{week}'")
    say(f"Wrote {counted(plans, 'plan')} of week {week}:", *(f"  {path}" for path in paths))
