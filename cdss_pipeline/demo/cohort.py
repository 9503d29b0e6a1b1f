"""The demo's patients: their enrolment, assessments, exclusions and orders."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from cdss_pipeline.demo.catalogue import FIRST_ID, GAMES, MAPPING, MAXIMA
from cdss_pipeline.weeks import ONE_WEEK, Weeks

PATIENTS = [f"P{number:02}" for number in range(1, 21)]
# Patients with a story.
SHOWN_PATIENT = "P01"
KEEPS_A_GAME = "P02"
EXCLUDED = "P03"
IN_HOSPITAL = "P04"
SKIPS_A_WEEK = "P05"
ORDERED_LESS = "P06"
TIRES = "P07"
NEVER_ASSESSED = "P09"
PRESCRIBED_LESS = "P10"
ASSESSED_LONG_AGO = "P11"
JOINS_MIDWEEK = "P18"
JOINS_NOW = "P19"
CONTROL = "P20"

_TEAMS = [("North", "Team A"), ("South", "Team B"), ("North", "Team C")]


def write_cohort(folder: Path, random: np.random.Generator, weeks: Weeks, today: date) -> None:
    starts = {patient: weeks.first + (index // 7) * ONE_WEEK for index, patient in enumerate(PATIENTS)}
    starts[JOINS_MIDWEEK] += timedelta(days=2)
    starts[JOINS_NOW] = weeks.last
    _patients(starts).to_csv(folder / "patients.csv", index=False)
    _assessments(starts, random, today).to_csv(folder / "clinical_scores.csv", index=False)
    _exclusions(weeks.last).to_csv(folder / "exclusions.csv", index=False)
    _orders(weeks.last).to_csv(folder / "orders.csv", index=False)


def _patients(starts: dict[str, date]) -> pd.DataFrame:
    rows = [
        [patient, start, start + timedelta(days=83), int(patient != CONTROL), *_TEAMS[index % len(_TEAMS)]]
        for index, (patient, start) in enumerate(starts.items())
    ]
    return pd.DataFrame(rows, columns=["PATIENT_ID", "START_DATE", "END_DATE", "RECOMMEND", "SITE", "CLINICIAN"])


def _assessments(starts: dict[str, date], random: np.random.Generator, today: date) -> pd.DataFrame:
    # Patients differ in how far the arm and cognition are affected, and recover some of each.
    motor = np.array([subscale.startswith("ARAT") for subscale in MAPPING])
    each = (len(starts), 1)
    abilities = np.where(motor, random.uniform(0.2, 0.8, each), random.uniform(0.5, 0.95, each))
    abilities += random.normal(0, 0.13, abilities.shape)
    rows = []
    for (patient, start), ability in zip(starts.items(), abilities, strict=True):
        unusual = {NEVER_ASSESSED: [], ASSESSED_LONG_AGO: [start - 6 * ONE_WEEK]}
        for visit, day in enumerate(unusual.get(patient, [start, start + 4 * ONE_WEEK])):
            if day <= today:
                rows.append([patient, day, *np.round(np.clip(ability + 0.08 * visit, 0, 1) * MAXIMA).astype(int)])
    return pd.DataFrame(rows, columns=["PATIENT_ID", "EVALUATION_DATE", *MAPPING])


def _exclusions(monday: date) -> pd.DataFrame:
    painful = [_id_of(game) for game in ("Kite flying", "River rowing", "Window washing")]
    columns = {"PATIENT_ID": EXCLUDED, "PROTOCOL_ID": painful, "FROM_DATE": monday}
    return pd.DataFrame(columns).assign(UNTIL_DATE=None, REASON="shoulder pain")


def _orders(monday: date) -> pd.DataFrame:
    kept = {"FROM_DATE": monday - 2 * ONE_WEEK, "KEEP": _id_of("Card pairs")}
    paused = {"FROM_DATE": monday - timedelta(days=4), "UNTIL_DATE": monday + timedelta(days=9), "PAUSE": 1}
    reduced = {"FROM_DATE": monday, "DAYS_OFF": "Sun", "PROTOCOLS_PER_DAY": 3, "SESSION_SECONDS": 180}
    rows = [
        {"PATIENT_ID": KEEPS_A_GAME, **kept, "REASON": "plays it with family", "ORDERED_BY": "occupational therapist"},
        {"PATIENT_ID": IN_HOSPITAL, **paused, "REASON": "in hospital", "ORDERED_BY": "rehabilitation physician"},
        {"PATIENT_ID": ORDERED_LESS, **reduced, "REASON": "fatigue", "ORDERED_BY": "ward physiotherapist"},
    ]
    says = ["PAUSE", "DAYS_OFF", "PROTOCOLS_PER_DAY", "PROTOCOLS_PER_WEEK", "SESSION_SECONDS", "KEEP"]
    return pd.DataFrame(
        rows, columns=["PATIENT_ID", "FROM_DATE", "UNTIL_DATE", *says, "REASON", "ORDERED_BY"], dtype=object
    )


def _id_of(game: str) -> int:
    return FIRST_ID + list(GAMES).index(game)
