"""`cdss run`."""

import time
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

from cdss_pipeline.cli.console import say
from cdss_pipeline.cli.summary import say_summary
from cdss_pipeline.cli.week_options import check_week_options, chosen_weeks
from cdss_pipeline.engine.run import Run, home_run
from cdss_pipeline.engine.status import week_statuses
from cdss_pipeline.errors import CdssError
from cdss_pipeline.home import Home
from cdss_pipeline.sources.rgs.connection import database_url
from cdss_pipeline.weeks import Weeks, consecutive


def main(options: Namespace) -> None:
    check_week_options(options)
    home = Home(options.home)
    if options.outdated:
        home.require_runs()
    with home_run(options.data, home, say) as run:
        _read_inputs(run, home)
        ranges = _outdated(run, home) if options.outdated else [chosen_weeks(options, run) or run.weeks]
        errors = []
        for weeks in ranges:
            try:
                run_weeks(run, home, weeks)
            except CdssError as error:  # One range's fault must not keep the others outdated.
                errors.append(f"{str(weeks).capitalize()}: {error}" if len(ranges) > 1 else str(error))
        if errors:
            raise CdssError("\n".join(errors))
        if not ranges:
            say("No week is outdated or failed.")


def run_weeks(run: Run, home: Home, weeks: Weeks) -> None:
    from cdss_pipeline.standalone.execute import execute

    say(f"Planning {weeks}")
    execution = execute(run, home, weeks, lambda step, seconds: say(f"  {step:<24}{seconds:5.1f} s"))
    if execution.errors:
        outcome = (
            "The plans are published, but a later step failed." if execution.published else "Nothing was published."
        )
        raise CdssError("\n".join([*dict.fromkeys(execution.errors), outcome]))
    say_summary(home, weeks, run.read_inputs(), execution.checks_passed, run.run_id)


def _read_inputs(run: Run, home: Home) -> None:
    start = time.perf_counter()
    say(f"Reading {run.data}")
    # Loading Dagster keeps one core busy for over a second, so it goes on while DuckDB reads. What both need is
    # imported first, because two threads that import one package can each see it half loaded.
    import_module("pyarrow.dataset")  # And with it pandas.
    with ThreadPoolExecutor(1) as background:
        loading = background.submit(_load_dagster, home)
        if database_url():
            loading.result()
        run.read_inputs()
    loading.result()
    say(f"  {'input':<24}{time.perf_counter() - start:5.1f} s")


def _load_dagster(home: Home) -> None:
    from cdss_pipeline.standalone.execute import prepare

    prepare(home)


def _outdated(run: Run, home: Home) -> list[Weeks]:
    from cdss_pipeline.standalone.instance import failed_weeks

    statuses = week_statuses(run.data, home, failed_weeks(home))
    return consecutive(status.week for status in statuses if status.state in ("outdated", "failed"))
