"""Kills runs at random moments, among other runs and readers, and looks for a torn or lost result.

python -m cdss_pipeline_tests.soak [KILLS]
"""

import random
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cdss_pipeline_tests.clinic import RESULTS, Clinic, week
from cdss_pipeline_tests.processes import CDSS

RUNNERS = 3
# The start of a line that a run prints, and the most seconds after it at which it is killed.
STAGES = [("  input", 2), ("  scores", 1), ("  patient_weeks", 0.6), ("Published", None)]
# Every revision, with the number of scores that it can still show.
AUDIT = """SELECT week, patient_id, revision, plan_id, run_id, count(protocol_id) FROM plan_revisions LEFT JOIN (
    SELECT week, patient_id, revision, protocol_id FROM superseded_scores UNION ALL
    SELECT week, patient_id, (SELECT max(revision) FROM plan_revisions), protocol_id FROM scores
) USING (week, patient_id, revision) GROUP BY ALL"""
EVERYTHING = "SELECT " + ", ".join(
    f"(SELECT list(t ORDER BY t) FROM ({query}) t)::VARCHAR" for query in (f"FROM {t}" for t in RESULTS)
)


class Soak:
    def __init__(self, folder, kills):
        # Each run publishes one of two versions, which differ in every result of every week.
        self.versions = [Clinic(folder / name).typical() for name in "ab"]
        self.versions[1].settings["weights"] = [1, 1, 2]
        self.versions[1].prescribe("1", 204, week(1))
        self.whole = [clinic.write().publish(week(0), week(3)).query(EVERYTHING) for clinic in self.versions]
        self.shared = Clinic(folder / "shared")
        self.kills_wanted, self.kills, self.successes, self.reads = kills, 0, 0, 0
        self.stop, self.counting = threading.Event(), threading.Lock()

    def start(self, clinic):
        weeks = ["--from", str(week(0)), "--to", str(week(3))]
        command = [*CDSS, "run", clinic.data, *weeks, "--verbose", "--home", self.shared.home.path]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    def run_and_kill(self, seed):
        pick = random.Random(seed)
        while self.kills < self.kills_wanted and not self.stop.is_set():
            # Counted from a stage of the run, or most kills would find it waiting for its turn.
            stage, delay = pick.choice(STAGES)
            with self.start(pick.choice(self.versions)) as run:
                said = []
                while (line := run.stdout.readline()) and not (delay and line.startswith(stage)):
                    said.append(line)
                if delay:
                    time.sleep(pick.uniform(0, delay))
                    run.kill()
                assert run.wait() in (0, -9), "".join(said)
            with self.counting:
                self.kills += run.returncode == -9
                self.successes += run.returncode == 0

    def read(self):
        seen = set()
        while not self.stop.wait(0.1):
            if seen or self.shared.home.published.exists():
                assert self.shared.query(EVERYTHING) in self.whole, "A reader saw a torn result"
                audit = set(self.shared.query(AUDIT))
                assert seen <= audit and all(row[-1] == 8 for row in audit), "A revision was lost"
                seen, self.reads = audit, self.reads + 1

    def run(self):
        with ThreadPoolExecutor(RUNNERS + 1) as pool:
            reader = pool.submit(self.read)
            runners = [pool.submit(self.run_and_kill, random.random()) for _ in range(RUNNERS)]
            reader.add_done_callback(lambda _: self.stop.set())
            try:
                for runner in runners:
                    runner.result()
                for clinic, whole in zip(self.versions, self.whole, strict=True):
                    with self.start(clinic) as run:
                        said = run.communicate()[0]
                    assert run.returncode == 0 and self.shared.query(EVERYTHING) == whole, said
            finally:
                self.stop.set()
            reader.result()
        assert self.shared.cli("reproduce", "--revision", "1") == self.shared.cli("reproduce") == 0
        return f"{self.kills} kills, {self.successes} whole runs, {self.reads} reads: nothing torn or lost"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="cdss-soak-") as scratch:
        print(Soak(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 100).run())
