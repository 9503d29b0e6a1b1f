"""The command line. A command's module is imported only when it runs, so that help answers at once."""

import argparse
import gc
import importlib
import os
import sys
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import NoReturn

from cdss_pipeline import DEFAULT_HOME, DEMO_HOME, __version__
from cdss_pipeline.errors import CdssError
from cdss_pipeline.messages import printable
from cdss_pipeline.weeks import FIRST_YEAR


def _date(text: str) -> date:
    try:
        if FIRST_YEAR <= (day := date.fromisoformat(text)).year < 2100:
            return day
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a date such as 2026-01-31, from {FIRST_YEAR} to 2099")


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="cdss",
        description="Proposes each stroke patient's weekly plan of therapy games, for a clinician to review.",
        epilog="Start with `cdss demo`. Any DATE, written as 2026-01-31, names the week that holds it.",
    )
    parser.add_argument("--version", action="version", version=f"cdss {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(
        name: str, purpose: str, *, data: bool = False, home: str | None = DEFAULT_HOME, week: str | None = None
    ) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=purpose, description=purpose[0].upper() + purpose[1:] + ".")
        if data:
            sub.add_argument("data", metavar="DATA", type=Path, help="the data folder")
        if home:
            default = home if home == DEMO_HOME else os.environ.get("CDSS_HOME") or home
            sub.add_argument(
                "--home", metavar="DIR", type=Path, default=Path(default), help=f"the results' folder ({default})"
            )
        if week:
            sub.add_argument("--week", metavar="DATE", type=_date, help=f"default: the {week} week")
        return sub

    def with_range(sub: argparse.ArgumentParser) -> argparse.ArgumentParser:
        sub.add_argument("--from", dest="first", metavar="DATE", type=_date, help="the first week of a range")
        sub.add_argument("--to", dest="last", metavar="DATE", type=_date, help="the last week of a range")
        sub.add_argument(
            "--all", action="store_true", help="from the first enrolment to the week after the last session"
        )
        return sub

    latest = "latest published"
    command("demo", "write a synthetic cohort, run it and show a plan", home=DEMO_HOME)
    command("validate", "report every problem in the input, and change nothing", data=True, home=None)
    run = with_range(command("run", "compute, check and publish plans", data=True, week="current"))
    run.add_argument("--outdated", action="store_true", help="the weeks that `cdss status` shows as outdated or failed")
    ui = command("ui", "start the Dagster UI, the schedule and the sensor, on this machine only", data=True)
    ui.add_argument("--port", metavar="N", type=int, default=3000, help="default: 3000")
    status = command("status", "list weeks as current, missing, failed or outdated")
    status.add_argument("--data", metavar="DIR", type=Path, help="the data folder, if not the last one published from")
    status.add_argument(
        "--check", action="store_true", help="exit 1 if a recent week failed, or this week is not current"
    )
    explain = command("explain", "say why a patient's plan is as it is", week=latest)
    explain.add_argument("patient", metavar="PATIENT", help="the patient's id")
    explain.add_argument("--json", action="store_true", help="print JSON, for programs")
    report = command("report", "write a clinician's pages, which work offline", week=latest)
    report.add_argument("--out", metavar="DIR", type=Path, required=True, help="the folder to write to")
    report.add_argument("--patient", metavar="ID", action="append", default=[], help="write this page; may be repeated")
    report.add_argument("--all-patients", action="store_true", help="write every page, however large the cohort")
    compare = with_range(command("compare", "show what other settings would change", data=True, week=latest))
    compare.add_argument(
        "--set", dest="changes", metavar="KEY=VALUE", nargs="+", action="extend", required=True, help="as in cdss.yaml"
    )
    export = command("export", "write a week's results for other systems", week=latest)
    export.add_argument(
        "format", metavar="FORMAT", choices=["csv", "parquet", "xlsx", "rgs", "fhir"], help="%(choices)s"
    )
    export.add_argument("--out", metavar="DIR", type=Path, required=True, help="the folder to write to")
    stage = command("stage", "write a week's plans to the RGS database, for review", week="current")
    stage.add_argument("--dry-run", action="store_true", help="show what would be written")
    return parser


def entry_point() -> NoReturn:
    """The entry point of a process that does nothing else."""
    gc.set_threshold(200_000)  # Imports make many objects and no garbage.
    sys.setswitchinterval(0.0002)  # Or each short query waits 5 ms to get back from a thread that is importing.
    status = main()
    gc.freeze()  # Nor is any worth collecting on the way out.
    sys.exit(status)


def main(arguments: Sequence[str] | None = None) -> int:
    options = build_parser().parse_args(arguments)
    try:
        from cdss_pipeline.engine.failures import plain_errors

        with plain_errors():
            status: int | None = importlib.import_module(f"cdss_pipeline.cli.{options.command}").main(options)
    except CdssError as error:
        print(printable(str(error)), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    except BrokenPipeError:  # The reader, such as `head`, has gone.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return status or 0
