"""A simulated clinic, which prescribes each week exactly what the pipeline recommends."""

from collections.abc import Callable
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from cdss_pipeline.demo.catalogue import FIRST_ID, GAMES, MAPPING, MAXIMA, write_catalogue
from cdss_pipeline.engine.run import scratch_run
from cdss_pipeline.settings import Settings
from cdss_pipeline.warehouse.weekly_tables import WEEKLY_RECOMMENDATIONS
from cdss_pipeline.weeks import ONE_WEEK, Weeks, monday_of

PATIENTS = 20
WEEKS = 7
SEED = 5
SHOWN_PATIENT = "P01"
# Patients with a story, by position.
EXCLUDED, SKIPS_A_WEEK, TIRES, NEVER_ASSESSED, ASSESSED_LONG_AGO, JOINS_MIDWEEK, JOINS_NOW, CONTROL = (
    2,
    4,
    6,
    8,
    10,
    17,
    18,
    19,
)
_SETTINGS = "# Every setting is optional; docs/settings.md lists them.\ntimezone: UTC\nprotocols_per_week: 12\n"
_SESSION_COLUMNS = [
    *("PATIENT_ID", "PRESCRIPTION_ID", "PROTOCOL_ID", "PRESCRIPTION_STARTING_DATE", "PRESCRIPTION_ENDING_DATE"),
    *("WEEKDAY_INDEX", "SESSION_ID", "SESSION_DATE", "STATUS", "ADHERENCE", "DM_VALUE"),
]


def write_demo(folder: Path, today: date, on_week: Callable[[date], object] = lambda week: None) -> Weeks:
    """Returns the cohort's weeks, of which the last is the current one."""
    weeks = Weeks(monday_of(today) - (WEEKS - 1) * ONE_WEEK, monday_of(today))
    clinic = _Clinic(folder, weeks, today)
    for week in weeks:
        on_week(week)
        clinic.play(week)
    return weeks


class _Clinic:
    def __init__(self, folder: Path, weeks: Weeks, today: date) -> None:
        self.folder, self.weeks, self.today = folder, weeks, today
        self.random = random = np.random.default_rng(SEED)
        self.ids = [f"P{number:02}" for number in range(1, PATIENTS + 1)]
        self.diligence = random.uniform(0.85, 0.98, PATIENTS)
        self.liking = random.beta(5, 1.2, (PATIENTS, len(GAMES)))
        self.difficulty = random.uniform(0.15, 0.4, (PATIENTS, len(GAMES)))
        self.learning = random.normal(0.014, 0.012, (PATIENTS, len(GAMES)))
        self.rows: list[list[object]] = []

        write_catalogue(folder, random)
        (folder / "cdss.yaml").write_text(_SETTINGS)
        starts = [weeks.first + (index // 7) * ONE_WEEK for index in range(PATIENTS)]
        starts[JOINS_MIDWEEK] += timedelta(days=2)
        starts[JOINS_NOW] = weeks.last
        patients = {
            "PATIENT_ID": self.ids,
            "START_DATE": starts,
            "END_DATE": [start + timedelta(days=83) for start in starts],
        }
        self._write("patients", pd.DataFrame(patients).assign(RECOMMEND=(np.arange(PATIENTS) != CONTROL).astype(int)))
        self._write("clinical_scores", self._assessments(starts))
        painful = [FIRST_ID + list(GAMES).index(game) for game in ("Kite flying", "River rowing", "Window washing")]
        exclusions = {"PATIENT_ID": self.ids[EXCLUDED], "PROTOCOL_ID": painful, "FROM_DATE": weeks.last}
        self._write("exclusions", pd.DataFrame(exclusions).assign(UNTIL_DATE=None, REASON="shoulder pain"))
        self._write("sessions", pd.DataFrame(columns=_SESSION_COLUMNS))

    def _assessments(self, starts: list[date]) -> pd.DataFrame:
        # Patients differ in how far the arm and cognition are affected, and recover some of each.
        motor = np.array([subscale.startswith("ARAT") for subscale in MAPPING])
        ability = np.where(
            motor, self.random.uniform(0.2, 0.8, (PATIENTS, 1)), self.random.uniform(0.5, 0.95, (PATIENTS, 1))
        )
        ability += self.random.normal(0, 0.13, ability.shape)
        rows = []
        for index, start in enumerate(starts):
            days = {NEVER_ASSESSED: [], ASSESSED_LONG_AGO: [start - 6 * ONE_WEEK]}.get(
                index, [start, start + 4 * ONE_WEEK]
            )
            for visit, day in enumerate(day for day in days if day <= self.today):
                scores = np.round(np.clip(ability[index] + 0.08 * visit, 0, 1) * MAXIMA).astype(int)
                rows.append([self.ids[index], day, *scores])
        return pd.DataFrame(rows, columns=["PATIENT_ID", "EVALUATION_DATE", *MAPPING])

    def play(self, week: date) -> None:
        with scratch_run(self.folder, Settings()) as run:
            run.choose(Weeks(week, week))
            run.compute(check=False)
            prescriptions = run.work.db.execute(
                f"""SELECT patient_id, protocol_id, unnest(days) AS weekday, plan_start, plan_end + 1
                FROM ({WEEKLY_RECOMMENDATIONS.readable()}) JOIN patient_keys USING (patient_id)
                JOIN patient_weeks USING (week, patient_key) ORDER BY patient_id, weekday, protocol_id"""
            ).fetchall()
        for patient, protocol, weekday, start, end in prescriptions:
            day = week + timedelta(days=weekday)
            session = (
                self._session(self.ids.index(patient), protocol - FIRST_ID, day) if start <= day < self.today else []
            )
            self.rows.append([patient, len(self.rows) + 1, protocol, start, end, weekday, *(session or [None] * 5)])
        self._write("sessions", pd.DataFrame(self.rows, columns=_SESSION_COLUMNS, dtype=object))

    def _session(self, patient: int, game: int, day: date) -> list[object]:
        random, liking = self.random, self.liking[patient, game]
        weeks_ago = (self.weeks.last - monday_of(day)) // ONE_WEEK
        energy = {(SKIPS_A_WEEK, 1): 0, (TIRES, 1): 0.55, (TIRES, 0): 0.4}.get((patient, weeks_ago), 1)
        if random.random() > self.diligence[patient] * energy * (0.7 + 0.3 * liking):
            return []
        finished = random.random() < liking
        self.difficulty[patient, game] += self.learning[patient, game]
        return [
            500_000 + len(self.rows),
            f"{day} {9 + patient % 9:02}:{len(self.rows) % 5 * 8:02}:00",
            "CLOSED" if finished else "ABORTED",
            1.0 if finished else round(random.uniform(0.2, 0.9), 2),
            round(float(np.clip(self.difficulty[patient, game] + random.normal(0, 0.015), 0, 1)), 3),
        ]

    def _write(self, name: str, table: pd.DataFrame) -> None:
        table.to_csv(self.folder / f"{name}.csv", index=False)
