"""Clinicians, runs and stagings in a random order."""

from collections import Counter
from random import Random

import pytest

from cdss_pipeline_tests.clinic import day

PATIENTS = range(1, 13)
EDITS = ["SESSION_DURATION = 45", "STATUS = 'Approved'", "STATUS = 'Rejected'", "ENDING_DATE = STARTING_DATE"]


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "steps"), [(2, 15), (3, 15)])
def test_no_change_is_lost_and_no_day_is_staged_twice(trial, seed, steps):
    trial, random = trial(len(PATIENTS)), Random(seed)
    theirs, done = {}, Counter()

    def clinician_acts(patient):
        before, some = trial.rows(patient), random.choice(["true", "WEEKDAY = 'MONDAY'"])
        random.choice(
            [
                lambda: trial.edit(patient, random.choice(EDITS), some),
                lambda: trial.delete(patient, some),
                lambda: trial.add(patient, 900 + len(before), starts=day(random.choice([17, 21, 24]))),
            ]
        )()
        if trial.rows(patient) != before:
            theirs[patient] = trial.rows(patient)

    def input_changes(patient):
        if random.random() < 0.5 and len(plan := trial.planned(patient)) > 1:
            trial.clinic.add("exclusions", patient, random.choice(plan))
        elif orders := [order for order in trial.clinic.rows["orders"] if order["PATIENT_ID"] == patient]:
            trial.clinic.rows["orders"].remove(orders[0])
        else:
            trial.clinic.add("orders", patient, **random.choice([{"pause": 1}, {"session_seconds": 200}]))

    for _ in range(steps):
        for patient in random.sample(PATIENTS, 6):
            input_changes(patient)
        for patient in random.sample(PATIENTS, random.choice([1, 2])):
            clinician_acts(patient)
        trial.publish()
        chosen = random.choice([[], [], [], ["--replace", f"--patient={random.choice([*theirs, 1])}"]])
        for patient, what in trial.stage(*chosen, status=None).items():
            done[what] += 1
            if chosen and what in ("written", "replaced", "withdrawn"):
                assert all(row[-1] == "Pending" for row in theirs.pop(int(patient), []))
            if int(patient) not in theirs:
                assert trial.holds_the_plan(patient) if trial.planned(patient) else trial.rows(patient) == []

        assert {patient: trial.rows(patient) for patient in theirs} == theirs
        assert not trial.rgs.execute(
            """SELECT PATIENT_ID FROM prescription_staging WHERE RECOMMENDATION_ID > 0 GROUP BY PATIENT_ID, WEEKDAY
            HAVING COUNT(DISTINCT RECOMMENDATION_ID) > 1 OR COUNT(DISTINCT PROTOCOL_ID) < COUNT(*)"""
        )
    assert theirs and all(done[what] for what in ("written", "replaced", "withdrawn", "unchanged"))
