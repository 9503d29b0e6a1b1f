"""The benchmark: `python -m benchmarks [GROUP…]` prints the table of docs/performance.md."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.cohorts import NEXT_WEEK, Cohort
from benchmarks.database import database
from benchmarks.everyday import small_year, year
from benchmarks.measure import Bench, Timing, timed
from cdss_pipeline.sources.rgs.connection import URL_VARIABLE
from cdss_pipeline.weeks import ONE_WEEK, Weeks
from cdss_pipeline_tests.processes import CDSS, running_ui, wait_for

CLINIC, NETWORK = Cohort(200, 12, "csv"), Cohort(10_000, 26)
ALL_26 = Weeks(NETWORK.first_week, NEXT_WEEK - ONE_WEEK)


def python(code):
    return timed(sys.executable, "-c", code)


def targets(bench):
    imports = "import dagster, duckdb, pandas, scipy.signal"
    bench.compare("200 × 12, CSV, one week", lambda: bench.run(CLINIC), lambda: python(imports), "4 ×, 1 GB")
    bench.compare("Report, 200 patients", lambda: bench.cdss("report", "--out", bench.folder / "report"), target="3 s")
    bench.compare("`cdss --help`", lambda: timed(*CDSS, "--help"), target="0.3 s")
    against_floor(bench, "10,000 × 26, Parquet, one week", NETWORK, "5 ×, 4 GB")
    against_floor(bench, "The same, open-ended prescriptions", Cohort(10_000, 26, open_ended=True), "5 ×")
    against_floor(bench, "10,000 × 26, all 26 weeks", NETWORK, "12 ×, 4 GB", ALL_26.first, ALL_26.last, repeats=1)


def against_floor(bench, case, cohort, target="", *weeks, repeats=None):
    bench.compare(case, lambda: bench.run(cohort, *weeks), lambda: bench.floor(cohort), target, repeats=repeats)


def scale(bench):
    large = Cohort(100_000, 26)
    case = "100,000 × 26, one week, against 10,000"
    bench.compare(case, lambda: bench.run(large), lambda: bench.run(NETWORK), "8 ×, 4.6 GB", repeats=1)


def shapes(bench):
    for case, cohort in (
        ("One patient, ten years", Cohort(1, 520)),
        ("10,000 × 26, CSV", Cohort(10_000, 26, "csv")),
        ("10,000 × 26, with stopped games and orders", Cohort(10_000, 26, eventful=True)),
        ("10,000 × 26, shuffled rows and text ids", Cohort(10_000, 26, shuffled=True)),
        ("10,000 × 26, 500 protocols", Cohort(10_000, 26, protocols=500)),
        ("10,000 × 26, in three exports that overlap", Cohort(10_000, 26, exports=3)),
        ("1,000 × 260", Cohort(1_000, 260)),
    ):
        against_floor(bench, case, cohort, repeats=1)


def ui(bench):
    def backfill():
        shutil.rmtree(bench.home)
        with running_ui(
            bench.data(NETWORK), bench.home, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as server:
            # The sensor's first run is not part of it.
            wait_for(lambda: server.finished("dagster/sensor_name"), "the sensor's run")
            server.backfill(ALL_26)
            while not (runs := server.finished("dagster/backfill")):
                time.sleep(5)
        (run,) = runs
        assert run["status"] == "SUCCESS"
        return Timing(run["endTime"] - run["startTime"])

    case = "26 weeks from the UI with 26 reports, against the CLI with one"
    bench.compare(case, backfill, lambda: bench.run(NETWORK, ALL_26.first, ALL_26.last), "1 ×", repeats=1)


def reference(bench):
    code = f"""
import datetime, pathlib
from cdss_pipeline.settings import Settings
from cdss_pipeline_tests.reference import reference_tables
reference_tables(pathlib.Path({str(bench.data(CLINIC))!r}), Settings(), [{NEXT_WEEK!r}], {NEXT_WEEK!r})"""
    case = "The pandas and scipy reference on 200 × 12, against `cdss run`"
    bench.compare(case, lambda: python(code), lambda: bench.run(CLINIC), repeats=1)


GROUPS = {group.__name__: group for group in (targets, year, small_year, scale, shapes, database, reference, ui)}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("groups", nargs="*", help=f"any of {', '.join(GROUPS)}; default: all")
parser.add_argument("--repeats", type=int, default=3)
options = parser.parse_args()
os.environ.pop(URL_VARIABLE, None)
print("| Case | Time | Floor | Ratio | Target | Peak memory |\n| --- | --- | --- | --- | --- | --- |")
with tempfile.TemporaryDirectory(prefix="cdss-bench-") as scratch:
    for name in options.groups or GROUPS:
        GROUPS[name](Bench(Path(scratch), options.repeats))
