"""Seeded clinics in which nothing is wrong, run Monday by Monday. docs/doubts.md describes them.

`python -m cdss_pipeline_tests.doubts.ordinary in_new_homes|in_one_home COHORTS` prints how often they are refused.
"""

import random
import sys
import tempfile
from collections import Counter
from datetime import UTC, datetime, time
from pathlib import Path

import pyarrow as pa
import time_machine

from cdss_pipeline.assets.doubts import standing_doubts
from cdss_pipeline.doubts.accepted import accept
from cdss_pipeline.engine.publishing import publish
from cdss_pipeline.engine.run import scratch_run
from cdss_pipeline.settings import load_settings
from cdss_pipeline.warehouse.sql import column
from cdss_pipeline.weeks import Weeks
from cdss_pipeline_tests.clinic import Clinic, day, week
from cdss_pipeline_tests.doubts.ward import PLAYED

WEEKS = 10
DIAGNOSTIC = 999


class OrdinaryClinic(Clinic):
    def __init__(self, folder, size, seed):
        super().__init__(folder)
        self.chance = chance = random.Random(seed)
        self.closed = chance.randrange(2, WEEKS) if chance.random() < 1 / 3 else None
        self.settings["closed_weeks"] = [week(self.closed)] if self.closed else []
        self.settings["week_anchor"] = chance.choice(["monday", "monday", "enrolment"])
        self.public_holidays = {7 * number + chance.choice([0, 4]) for number in range(WEEKS) if chance.random() < 0.2}
        self.to_come = []  # Each row of the export, the day it is prescribed, and the day its session arrives.
        self.assessments = []
        for number in range(size):
            self._live(str(number), f"site {number % (1 + size // 12)}")

    def _live(self, patient, site):
        chance = self.chance
        start = 0 if chance.random() < 0.6 else chance.randrange(42)
        end = start + chance.choice([41, 83, 83])
        self.enrol(patient, day(start), day(end), scores=None)["SITE"] = site
        first_assessed = start + chance.choice([0] * 9 + [10])
        self.assessments += [(patient, day(number)) for number in (first_assessed, start + 42)]
        keenness = 0 if chance.random() < 0.05 else chance.betavariate(5, 2)
        weekdays, open_ended = chance.choice([5, 7, 7, 7]), chance.random() < 0.2
        drops_out, prescriptions = start + chance.expovariate(0.02 / 7), {}
        for monday in range(start - start % 7, min(end + 7, 7 * WEEKS), 7):
            away, delay = chance.random() < 0.04, chance.randint(1, 5) if chance.random() < 0.1 else 0
            if away and chance.random() < 0.5:
                self.add("orders", patient, day(monday), day(monday + 6), 1)
            for number in range(monday, monday + weekdays):
                stays_home = number in self.public_holidays and chance.random() < 0.8
                plays = chance.random() < keenness and number < drops_out and monday // 7 != self.closed
                for protocol in (201 + number % 7, 208 if chance.random() < 0.9 else DIAGNOSTIC):
                    row = self._session(patient, protocol, number, plays and not away and not stays_home)
                    if open_ended:
                        first = prescriptions.setdefault((protocol, number % 7), row)
                        row["PRESCRIPTION_ENDING_DATE"] = "2100-01-01"
                        row |= {name: first[name] for name in row if name.startswith("PRESCRIPTION_")}
                    self.to_come.append((row, monday, number + delay))

    def _session(self, patient, protocol, number, plays):
        chance = self.chance
        dm = None if protocol == DIAGNOSTIC or chance.random() < 0.1 else round(chance.random(), 3)
        aborted = chance.random() < 0.12
        adherence = round(chance.random(), 2) if aborted or chance.random() < 0.05 else 1.0
        row = self.prescribe(patient, protocol, day(number), adherence=adherence if plays else None, dm=dm, seconds=300)
        if plays:
            row["STATUS"] = "ABORTED" if aborted else "CLOSED"
            row["SESSION_DATE"] = (
                f"{day(number - (chance.random() < 0.01))} {chance.randrange(8, 21)}:{protocol % 60:02}"
            )
        return row

    def export_on(self, number, *, write=True):
        """What has arrived by that morning, after a week's corrections."""
        chance, scores = self.chance, self.rows["clinical_scores"]
        for row, _, arrives in self.to_come:
            if row["SESSION_ID"] and arrives < number and chance.random() < 0.004:
                row |= chance.choice([{"DM_VALUE": 0.5}, {"ADHERENCE": 0.9}, dict.fromkeys(PLAYED)])
        for row in scores:
            row["VAS"] = chance.randrange(11) if chance.random() < 0.02 else row["VAS"]
        for patient, on in self.assessments:
            if day(number - 7) < on <= day(number) or (number == 7 and on == day(0)):
                self.add(
                    "clinical_scores", patient, on, chance.randrange(19), chance.randrange(6), chance.randrange(11)
                )
        self.rows["sessions"] = [
            row if arrives < number else row | dict.fromkeys(PLAYED)
            for row, prescribed, arrives in self.to_come
            if prescribed < number
        ]
        return self.write() if write else self


def in_one_home(clinic, weeks):
    """Each Monday's doubts. A person accepts them and publishes, so that the next week is judged on its own."""
    nobody = "SELECT '' AS patient_id"  # Doubts judge every patient, whoever is planned for.
    for number in range(1, weeks + 1):
        with (
            time_machine.travel(datetime.combine(week(number), time(6), UTC)),
            clinic.export_on(7 * number).opened(week(number), believing=False) as run,
        ):
            run.choose(run.weeks, only=nobody)
            if doubts := standing_doubts(run):
                accept(clinic.home, doubts, "ordinary life")
                run.choose(run.weeks, only=nobody)
            publish(run, clinic.home)
        yield doubts


def in_new_homes(clinic, weeks):
    """Several times faster: the last export is read once, and cut back to what had arrived by each earlier Monday."""
    for number in range(1, weeks + 1):
        clinic.export_on(7 * number, write=number == weeks)
    arrivals = [{"session_id": row["SESSION_ID"], "arrives": arrives} for row, _, arrives in clinic.to_come]
    with scratch_run(clinic.data, load_settings(clinic.data)) as run:
        run.read_inputs()
        views = column(run.db, "SELECT view_name FROM duckdb_views()")
        for view in {"sessions", "prescriptions"}.intersection(views):
            run.db.execute(f"CREATE TABLE copied AS FROM {view}; DROP VIEW {view}; ALTER TABLE copied RENAME TO {view}")
        run.db.register("arrivals", pa.Table.from_pylist(arrivals))
        for number in range(weeks, 0, -1):
            run.today = week(number)
            run.db.execute(
                f"""DELETE FROM sessions
                WHERE session_id IN (SELECT session_id FROM arrivals WHERE arrives >= {7 * number});
                DELETE FROM prescriptions WHERE starts >= DATE '{run.today}';
                DELETE FROM clinical_scores WHERE evaluation_date > DATE '{run.today}'"""
            )
            run.choose(Weeks.holding(run.today))
            yield standing_doubts(run)


def survey(folder, judge, cohorts, weeks=WEEKS):
    """Counts of weeks. Sizes run from 3 to 300 in equal ratios, so that half of the cohorts have under 30 patients."""
    counts = Counter()
    for seed in range(cohorts):
        clinic = OrdinaryClinic(folder / str(seed), round(3 * 100 ** (seed / (cohorts - 1))), seed)
        for doubts in judge(clinic, weeks):
            outcome = "refused" if any(doubt.refuses for doubt in doubts) else "held" if doubts else "sound"
            counts.update(["weeks", outcome, *{f"{outcome} for {d.kind}" for d in doubts if d.kind != "cohort"}])
    return counts


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(dict(survey(Path(scratch), globals()[sys.argv[1]], int(sys.argv[2]))))
