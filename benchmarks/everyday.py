"""The commands of every day, in a home that has run for a year."""

import os
import shutil
import time
from dataclasses import replace

from benchmarks.cohorts import NEXT_WEEK, Cohort
from benchmarks.measure import Timing, folder_bytes, timed
from cdss_pipeline.weeks import ONE_WEEK
from cdss_pipeline_tests.processes import CDSS


def year(bench):
    """5,000 patients."""
    cohort = Cohort(5_000, 51)
    _everyday(bench, cohort, targets=True)


def small_year(bench):
    """40 patients."""
    _everyday(bench, Cohort(40, 51, "csv"), targets=False)


def _everyday(bench, cohort, *, targets):
    def measure(case, ours, floor=None, target=""):
        repeats = None if targets and case.startswith("week 52") else 1
        bench.compare(f"{cohort.patients:,} patients: {case}", ours, floor, target * targets, repeats=repeats)

    # All but the last of the 51 weeks are backfilled, and that one is run as it would have been.
    before = bench.folder / "before"
    bench.run(replace(cohort, weeks_ago=2), cohort.first_week, NEXT_WEEK - 2 * ONE_WEEK)
    bench.run(replace(cohort, weeks_ago=1), NEXT_WEEK - ONE_WEEK, NEXT_WEEK - ONE_WEEK, empty_home=False)
    bench.home.rename(before)

    def week_52():
        shutil.rmtree(bench.home)
        shutil.copytree(before, bench.home, symlinks=True)
        os.sync()
        return bench.run(cohort, empty_home=False)

    def into_an_empty_home():
        return timed(*CDSS, "run", data, "--home", _emptied(bench.folder / "empty"))

    data, late = bench.data(cohort), bench.data(replace(cohort, late_session=True))
    bench.home.mkdir()
    measure("week 52, against an empty home", week_52, into_an_empty_home, "0.75 ×")
    size, growth = folder_bytes(bench.home), folder_bytes(bench.home) / folder_bytes(before)
    case = f"{cohort.patients:,} patients: the home's size after it, {size / 1e6:,.0f} MB, against before"
    print(f"| {case} | | | {growth:.3f} × | {'1.1 ×' * targets} | |", flush=True)
    shutil.rmtree(before)

    def command(*arguments, **options):
        return lambda: bench.cdss(*arguments, **options)

    validate = lambda: timed(*CDSS, "validate", late)  # noqa: E731
    measure("`status` after a late session, against `validate`", command("status", "--data", late), validate, "2 ×")
    compare = command("compare", data, "--set", "alpha=0.3")
    measure("`compare`, against a run into an empty home", compare, into_an_empty_home, "1 ×")
    out = bench.folder / "out"
    measure("`explain`", command("explain", "1020"))
    measure("`reproduce` one patient", command("reproduce", "1020"))
    measure("`reproduce` a week", command("reproduce"))
    measure("`preview`", command("preview", data, "--out", out / "preview"))
    measure("`accept`, with no doubt", command("accept", data, "--reason", "benchmark", exits=(0, 1)))
    measure("`backup`", command("backup", "--out", out / "backup"))
    measure("`export csv --all`", command("export", "csv", "--all", "--out", out / "csv"))
    measure("`export xlsx --all`", command("export", "xlsx", "--all", "--out", out / "xlsx"))
    measure("the sensor's tick, in process", lambda: _tick(data, bench.home))
    measure("`erase`", command("erase", "1020", "--reason", "benchmark", "--yes"))
    shutil.rmtree(out)


def _tick(data, home):
    import dagster as dg

    from cdss_pipeline.defs import cdss_definitions

    definitions = cdss_definitions(data=data, home=home)
    (sensor,) = definitions.sensors
    with dg.DagsterInstance.ephemeral() as instance, dg.build_sensor_context(instance, definitions=definitions) as tick:
        start = time.perf_counter()
        sensor.evaluate_tick(tick)
        return Timing(time.perf_counter() - start)


def _emptied(folder):
    shutil.rmtree(folder, ignore_errors=True)
    return folder
