"""Every command's arguments. Nothing heavy is imported here, so that help answers at once."""

import argparse
import os
from datetime import date
from pathlib import Path

from cdss_pipeline import DEFAULT_HOME, DEMO_HOME, __version__
from cdss_pipeline.weeks import FIRST_YEAR

Parser = argparse.ArgumentParser
_LATEST = "latest published"


def default_home() -> Path:
    return Path(os.environ.get("CDSS_HOME") or DEFAULT_HOME)


def _date(text: str) -> date:
    try:
        if FIRST_YEAR <= (day := date.fromisoformat(text)).year < 2100:
            return day
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a date such as 2026-01-31, from {FIRST_YEAR} to 2099")


def _reason(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("it is blank; say why, for the audit trail")
    return text.strip()


def build_parser() -> Parser:
    parser = Parser(
        prog="cdss",
        description="Proposes each stroke patient's weekly plan of therapy games, for a clinician to review.",
        epilog="Start with `cdss demo`. Any DATE, written as 2026-01-31, names the week that holds it.",
    )
    parser.add_argument("--version", action="version", version=f"cdss {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(
        name: str, purpose: str, *, data: bool = False, home: str | None = DEFAULT_HOME, week: str | None = None
    ) -> Parser:
        sub = commands.add_parser(name, help=purpose, description=purpose[0].upper() + purpose[1:] + ".")
        if data:
            sub.add_argument("data", metavar="DATA", type=Path, help="the data folder")
        if home:
            default = home if home == DEMO_HOME else default_home()
            sub.add_argument(
                "--home", metavar="DIR", type=Path, default=Path(default), help=f"the results' folder ({default})"
            )
        if week:
            sub.add_argument("--week", metavar="DATE", type=_date, help=f"default: the {week} week")
        return sub

    command("demo", "write a synthetic cohort, run it and show a plan", home=DEMO_HOME)

    validate = command("validate", "report every problem in the input, and change nothing", data=True, home=None)
    validate.add_argument(
        "--home",
        metavar="DIR",
        type=Path,
        help="compare with what this home last read; default: the usual home, if it reads DATA",
    )

    run = command("run", "compute, check and publish plans", data=True, week="current")
    _range(run)
    _switch(run, "--outdated", "the weeks that `cdss status` shows as outdated or failed")
    _switch(run, "--verbose", "also print each step's time")

    accept = command("accept", "record that the doubts now raised are true facts", data=True, week="current")
    _range(accept)
    accept.add_argument("--reason", metavar="TEXT", type=_reason, required=True, help="why, for the audit trail")

    ui = command("ui", "start the Dagster UI, the schedule and the sensor, on this machine only", data=True)
    ui.add_argument("--port", metavar="N", type=int, default=3000, help="default: 3000")

    status = command("status", "list weeks as current, missing, failed or outdated")
    _other_data(status)
    _switch(status, "--check", "exit 1 if anything needs a person")
    _json(status)

    explain = command("explain", "say why a patient's plan is as it is", week=_LATEST)
    explain.add_argument("patient", metavar="PATIENT", help="the patient's id")
    _revision(explain)
    _json(explain)

    report = command("report", "write a clinician's pages, which work offline", week=_LATEST)
    _pages(report)
    _revision(report)

    _pages(command("preview", "write next week's provisional pages, and publish nothing", data=True))

    compare = command("compare", "show what other settings would change", data=True, week=_LATEST)
    _range(compare)
    compare.add_argument(
        "--set", dest="changes", metavar="KEY=VALUE", nargs="+", action="extend", required=True, help="as in cdss.yaml"
    )

    export = command("export", "write results for other systems", week=_LATEST)
    formats = ["csv", "parquet", "xlsx", "rgs", "fhir"]
    export.add_argument("format", metavar="FORMAT", choices=formats, help="%(choices)s")
    _output(export)
    _range(export, everything="every published week")
    _as_issued(export)
    _other_data(export)

    stage = command("stage", "write a week's plans to the RGS database, for review", week="current")
    _repeatable(stage, "--patient", "ID", "stage only this patient")
    _switch(stage, "--replace", "with --patient: replace pending rows that someone else wrote or changed")
    _switch(stage, "--dry-run", "show what would be written")
    _other_data(stage)
    _json(stage)

    reproduce = command("reproduce", "recompute a published result from the home alone", week=_LATEST)
    reproduce.add_argument("patient", metavar="PATIENT", nargs="?", help="default: every patient of the week")
    _revision(reproduce)

    erase = command("erase", "remove a patient from everything in the home")
    erase.add_argument("patient", metavar="PATIENT", help="the patient's id")
    erase.add_argument("--reason", metavar="TEXT", type=_reason, required=True, help="why, for the receipt")
    _switch(erase, "--yes", "do not ask first")

    backup = command("backup", "write a private copy that is itself a working home")
    backup.add_argument("--out", metavar="DIR", type=Path, required=True, help="a new or empty folder")
    return parser


def _switch(sub: Parser, name: str, purpose: str) -> None:
    sub.add_argument(name, action="store_true", help=purpose)


def _repeatable(sub: Parser, name: str, metavar: str, purpose: str) -> None:
    sub.add_argument(name, metavar=metavar, action="append", default=[], help=f"{purpose}; may be repeated")


def _range(sub: Parser, everything: str = "from the first enrolment to the week after the last session") -> None:
    sub.add_argument("--from", dest="first", metavar="DATE", type=_date, help="the first week of a range")
    sub.add_argument("--to", dest="last", metavar="DATE", type=_date, help="the last week of a range")
    _switch(sub, "--all", everything)


def _json(sub: Parser) -> None:
    _switch(sub, "--json", "print JSON, for programs")


def _other_data(sub: Parser) -> None:
    sub.add_argument("--data", metavar="DIR", type=Path, help="the data folder, if not the last one published from")


def _as_issued(sub: Parser) -> None:
    _switch(sub, "--as-issued", "the last revision made by the plan's end, or else the first")


def _revision(sub: Parser) -> None:
    sub.add_argument("--revision", metavar="N", type=int, help="default: the latest")
    _as_issued(sub)


def _output(sub: Parser) -> None:
    sub.add_argument("--out", metavar="DIR", type=Path, required=True, help="the folder to write to")
    _repeatable(sub, "--site", "NAME", "only the patients of this SITE")
    _repeatable(sub, "--clinician", "NAME", "only the patients of this CLINICIAN")


def _pages(sub: Parser) -> None:
    _output(sub)
    _repeatable(sub, "--patient", "ID", "write this page")
    _switch(sub, "--all-patients", "write every page, however large the cohort")
