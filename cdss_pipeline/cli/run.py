"""`cdss run`."""

import time
from argparse import Namespace

from cdss_pipeline.assets.doubts import doubts, standing_doubts
from cdss_pipeline.cli.console import say
from cdss_pipeline.cli.summary import say_summary
from cdss_pipeline.cli.week_options import check_week_options, chosen_weeks
from cdss_pipeline.doubts.doubt import HOW_TO_ACCEPT, told
from cdss_pipeline.engine.attempts import failed_weeks
from cdss_pipeline.engine.run import Run, home_run
from cdss_pipeline.engine.status import assess
from cdss_pipeline.errors import CdssError
from cdss_pipeline.home import Home
from cdss_pipeline.standalone.execute import Execution, execute
from cdss_pipeline.weeks import Weeks, consecutive


def main(options: Namespace) -> None:
    check_week_options(options)
    home = Home(options.home)
    if options.outdated:
        home.require_runs()
    with home_run(options.data, home, say) as run:
        start = time.perf_counter()
        run.read_inputs()
        if options.verbose:
            _say_time("input", time.perf_counter() - start)
        ranges = _outdated(run, home) if options.outdated else [chosen_weeks(options, run) or run.weeks]
        errors = []
        for weeks in ranges:
            try:
                run_weeks(run, home, weeks, verbose=options.verbose)
            except CdssError as error:  # One range's fault must not keep the others outdated.
                errors.append(f"{str(weeks).capitalize()}: {error}" if len(ranges) > 1 else str(error))
        if errors:
            raise CdssError("\n".join(errors))
        if not ranges:
            say("No week is outdated or failed.")


def run_weeks(run: Run, home: Home, weeks: Weeks, *, verbose: bool = False) -> None:
    execution = execute(run, home, weeks, _say_time if verbose else lambda step, seconds: None)
    say(*(f"Warning: {warning}" for warning in execution.warnings))
    if execution.published:
        say_summary(run, home, weeks, execution.checks_passed)
    if execution.errors:
        outcome = (
            "The plans are published, but a later step failed." if execution.published else "Nothing was published."
        )
        raise CdssError("\n".join([*_causes(run, execution), outcome]))


def _causes(run: Run, execution: Execution) -> list[str]:
    """A run stops at the first asset whose doubts refuse it, but a person should see them all before accepting any."""
    raised = standing_doubts(run) if doubts in run.results else []
    if any(doubt.refuses for doubt in raised):
        return ["The input cannot be believed.", *told(raised), HOW_TO_ACCEPT]
    return list(dict.fromkeys(execution.errors))


def _say_time(step: str, seconds: float) -> None:
    say(f"  {step:<24}{seconds:5.1f} s")


def _outdated(run: Run, home: Home) -> list[Weeks]:
    statuses = assess(run, home, failed_weeks(home))
    return consecutive(status.week for status in statuses if status.state in ("outdated", "failed"))
