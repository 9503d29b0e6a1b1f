"""Seeded clinics in which nothing is wrong, run Monday by Monday. docs/doubts.md describes them.

`python -m cdss_pipeline_tests.doubts.ordinary COHORTS` prints how often they are refused.
"""

import random
import sys
import tempfile
from collections import Counter
from datetime import UTC, datetime, time
from pathlib import Path

import time_machine

from cdss_pipeline.assets.doubts import standing_doubts
from cdss_pipeline.doubts.accepted import accept
from cdss_pipeline.engine.publishing import publish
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

    def export_on(self, number):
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
        return self.write()


def outcomes(folder, size, seed, weeks=WEEKS):
    """Counts of weeks and patient-weeks. A person accepts each doubt, so that the next week is judged on its own."""
    clinic, counts = OrdinaryClinic(folder, size, seed), Counter()
    for number in range(1, weeks + 1):
        with (
            time_machine.travel(datetime.combine(week(number), time(6), UTC)),
            clinic.export_on(7 * number).opened(week(number), believing=False) as run,
        ):
            nobody = "SELECT '' AS patient_id"  # Doubts judge every patient, whoever is planned for.
            run.choose(run.weeks, only=nobody)
            doubts = standing_doubts(run)
            counts["weeks"] += 1
            if refusing := [doubt for doubt in doubts if doubt.refuses]:
                counts.update(["refused", f"refused by {refusing[0].kind}"])
            elif doubts:
                counts["weeks with a patient held"] += 1
            if doubts:
                accept(clinic.home, doubts, "ordinary life")
                run.choose(run.weeks, only=nobody)
            publish(run, clinic.home)
    return counts


def survey(folder, cohorts, weeks=WEEKS):
    """Sizes from 3 to 300 in equal ratios, so that half of the cohorts have under 30 patients."""
    sizes = [round(3 * 100 ** (number / (cohorts - 1))) for number in range(cohorts)]
    return sum((outcomes(folder / str(seed), size, seed, weeks) for seed, size in enumerate(sizes)), Counter())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(dict(survey(Path(scratch), int(sys.argv[1]))))
