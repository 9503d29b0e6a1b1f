"""`cdss export`."""

from argparse import Namespace
from datetime import date

from cdss_pipeline.cli.console import say
from cdss_pipeline.cli.week_options import check_week_options
from cdss_pipeline.engine.status import weeks_in_force
from cdss_pipeline.errors import CdssError
from cdss_pipeline.home import Home
from cdss_pipeline.messages import counted, listed
from cdss_pipeline.outputs.current import present_input, require_current
from cdss_pipeline.outputs.exports import files
from cdss_pipeline.outputs.exports.tables import exported_sheets, has_contributions
from cdss_pipeline.outputs.selection import narrow_chosen
from cdss_pipeline.settings import Settings, load_settings
from cdss_pipeline.warehouse.results import Results, open_results
from cdss_pipeline.warehouse.sql import scalar
from cdss_pipeline.weeks import Weeks, consecutive


def main(options: Namespace) -> None:
    check_week_options(options)
    home = Home(options.home)
    with open_results(home) as published:
        weeks = _weeks(options, published)
        not_ended = [week for week in weeks if week >= weeks_in_force(published.settings(week)).first]
    span = Weeks(weeks[0], weeks[-1])
    if options.format == "rgs":
        if options.as_issued:
            raise CdssError(
                "Rows for RGS must hold the plans that are right now. Leave out --as-issued, or export csv."
            )
        _require_current(options, home, span)
    elif options.format == "fhir" and not_ended and not options.as_issued:
        try:
            _require_current(options, home, Weeks(not_ended[0], not_ended[-1]))
        except CdssError as error:
            raise CdssError(f"{error}\nFor a record of what was proposed, give --as-issued.") from None

    with open_results(home) as published:
        published.choose(weeks, as_issued=options.as_issued)
        narrow_chosen(published, weeks, options.site, options.clinician)
        paths = files.write_files(_files(options, published, weeks), options.out)
        plans = scalar(published.db, "SELECT count(plan_id) FROM chosen")
        too_large = options.format not in ("rgs", "fhir") and not has_contributions(published, weeks)
        revised = scalar(published.db, "SELECT count(*) FROM chosen WHERE issued_revision < latest_revision")

    say(f"Wrote {counted(plans, 'plan')} of {span}{', as issued' * options.as_issued}:", *(f"  {p}" for p in paths))
    if options.format == "xlsx" and len(paths) > 1:
        say("A table with more rows than a sheet holds is in a CSV file of its own.")
    if too_large:
        say("A range this large has no ppf_contributions. Export them a week at a time, or query cdss.duckdb.")
    if revised and not options.as_issued:
        say(f"Revised after the plan's end: {counted(revised, 'result')}. --as-issued gives the earlier revision.")
    asked_for = Weeks.holding(options.first, options.last) if options.first else span
    if missing := set(asked_for) - set(weeks):
        say(f"Not published, so left out: {listed(consecutive(missing))}.")


def _weeks(options: Namespace, published: Results) -> list[date]:
    if not options.all and not options.first:
        return [published.week(options.week)]
    everything = published.weeks() or [published.week(None)]
    if options.all:
        return everything
    asked_for = Weeks.holding(options.first, options.last)
    if weeks := sorted(set(asked_for).intersection(everything)):
        return weeks
    raise CdssError(f"Nothing is published for {asked_for}. The home has {listed(consecutive(everything))}.")


def _require_current(options: Namespace, home: Home, weeks: Weeks) -> None:
    with present_input(options.data or home.require_runs(), home, weeks.last) as run:
        require_current(run, home, weeks)


def _files(options: Namespace, published: Results, weeks: list[date]) -> files.Files:
    db = published.db
    if options.format == "rgs":
        return files.rgs_files(db)
    if options.format == "fhir":
        return files.fhir_files(db, _patient_system(options, published.home))
    sheets = exported_sheets(published, weeks, everyone=not options.site and not options.clinician)
    if options.format == "xlsx":
        return files.xlsx_files(db, sheets, f"cdss-{weeks[0]}" + f"-to-{weeks[-1]}" * (len(weeks) > 1))
    return files.csv_files(db, sheets) if options.format == "csv" else files.parquet_files(db, sheets)


def _patient_system(options: Namespace, home: Home) -> str:
    data = options.data or home.require_runs()
    if options.data or data.is_dir():
        return load_settings(data).fhir_patient_system
    default = Settings().fhir_patient_system
    say(f"{data} is gone, so patient ids are in the system {default}. To use fhir_patient_system, give --data DIR.")
    return default
