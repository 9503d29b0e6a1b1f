"""`cdss compare`."""

from argparse import Namespace
from typing import Any

from cdss_pipeline.cli.console import say, say_table
from cdss_pipeline.cli.week_options import check_week_options, chosen_weeks
from cdss_pipeline.engine.run import scratch_run
from cdss_pipeline.errors import CdssError
from cdss_pipeline.home import Home
from cdss_pipeline.messages import counted
from cdss_pipeline.outputs.what_if import compare_settings
from cdss_pipeline.settings import Settings, load_settings
from cdss_pipeline.warehouse.results import open_results
from cdss_pipeline.weeks import Weeks
from cdss_pipeline.yaml_files import parse_yaml


def main(options: Namespace) -> None:
    check_week_options(options)
    settings = load_settings(options.data)
    changed = settings.changed(dict(map(_assignment, options.changes)), "--set")
    home = Home(options.home)
    with scratch_run(options.data, settings, home) as run:
        run.believing = True  # Nothing is published, and both sides read the same input.
        run.choose(chosen_weeks(options, run) or _latest_published(home) or run.weeks)
        comparison = compare_settings(run, changed)

    plans, patients = sum(week[1] for week in comparison.weeks), {change[1] for change in comparison.changes}
    if not plans:
        say(f"Nobody has a plan in {run.weeks}. `--week DATE` or `--all` chooses other weeks.")
        return
    say(f"With {' '.join(options.changes)}, in {run.weeks}:")
    say(
        f"{len(comparison.changes):,} of {counted(plans, 'plan')} would change, "
        f"for {counted(len(patients), 'patient')}.",
        "",
    )
    say_table([("Week", "Plans", "Changed", "Swaps before", "Swaps after"), *comparison.weeks])
    if comparison.changes:
        rows = [
            (week, who, *(" ".join(map(str, ids)) for ids in (gained, lost)), note)
            for week, who, gained, lost, note in comparison.changes
        ]
        say("")
        say_table([("Week", "Patient", "Gains", "Loses", ""), *rows])
    say("", "Each week is computed from what was really prescribed and played. Nothing was published.")


def _assignment(text: str) -> tuple[str, Any]:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise CdssError(f"--set {text} has no value. Write KEY=VALUE, such as alpha=0.3 or weights=1,0,1.")
    is_list = key == "allowed_protocols" or isinstance(getattr(Settings(), key, None), tuple)
    return key, parse_yaml(f"[{value.strip('[]')}]" if is_list else value, f"--set {key}")


def _latest_published(home: Home) -> Weeks | None:
    if not home.published.exists():
        return None
    with open_results(home) as published:
        return Weeks.holding(published.week(None))
