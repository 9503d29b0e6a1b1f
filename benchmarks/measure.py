"""Timing whole processes."""

import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from benchmarks.cohorts import NEXT_WEEK, Cohort
from cdss_pipeline.warehouse.sql import literal
from cdss_pipeline_tests.processes import CDSS


@dataclass(frozen=True)
class Timing:
    seconds: float
    gigabytes: float = 0


def timed(*command, exits=(0,), **options):
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, **options)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in exits:
        raise SystemExit(f"This failed: {command}")
    return Timing(time.perf_counter() - start, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6))


def folder_bytes(folder):
    return sum(path.lstat().st_size for path in folder.rglob("*") if not path.is_dir())


@dataclass
class Bench:
    folder: Path
    repeats: int

    @property
    def home(self):
        return self.folder / "home"

    def data(self, cohort: Cohort):
        folder = self.folder / cohort.name
        if not folder.exists():  # In a process of its own, or its memory would count as every later child's.
            timed(sys.executable, "-c", f"from benchmarks.cohorts import *; {cohort!r}.write(Path({str(folder)!r}))")
        return folder

    def run(self, cohort, first=NEXT_WEEK, last=NEXT_WEEK, *, empty_home=True):
        if empty_home:
            shutil.rmtree(self.home, ignore_errors=True)
        return timed(*CDSS, "run", self.data(cohort), "--from", first, "--to", last, "--home", self.home)

    def cdss(self, *arguments, **options):
        return timed(*CDSS, *arguments, "--home", self.home, **options)

    def floor(self, cohort):
        source = literal(cohort.sessions_file(self.data(cohort)))
        query = f"CREATE TABLE t AS FROM {source} ORDER BY PATIENT_ID, PROTOCOL_ID, SESSION_DATE"
        return timed(sys.executable, "-c", f"import duckdb; duckdb.connect().execute({query!r})")

    def compare(self, case, ours, floor=None, target="", *, repeats=None):
        """Medians of alternating runs, so that both meet the same machine."""
        pairs = [(floor and floor(), ours()) for _ in range(repeats or self.repeats)]
        seconds, peak = median(own.seconds for _, own in pairs), max(own.gigabytes for _, own in pairs)
        base = floor and median(other.seconds for other, _ in pairs)
        ratio = f"{base:.2f} s | {seconds / base:.3g} ×" if base else "|"
        print(f"| {case} | {seconds:.2f} s | {ratio} | {target} | {f'{peak:.1f} GB' if peak else ''} |", flush=True)
