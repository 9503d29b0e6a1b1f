"""A simulated clinic, which prescribes each week what the pipeline proposes, but once shortens a patient's sessions."""

from collections.abc import Callable
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from cdss_pipeline.assets.weekly_recommendations import weekly_recommendations
from cdss_pipeline.demo.catalogue import FIRST_ID, GAMES, write_catalogue
from cdss_pipeline.demo.cohort import PATIENTS, PRESCRIBED_LESS, SKIPS_A_WEEK, TIRES, write_cohort
from cdss_pipeline.engine.run import scratch_run
from cdss_pipeline.settings import Settings
from cdss_pipeline.weeks import ONE_WEEK, Weeks, monday_of

WEEKS = 7
SEED = 5
_SETTINGS = "# Every setting is optional; docs/settings.md lists them.\ntimezone: UTC\nprotocols_per_week: 12\n"
_SESSION_COLUMNS = [
    *("PATIENT_ID", "PRESCRIPTION_ID", "PROTOCOL_ID", "PRESCRIPTION_STARTING_DATE", "PRESCRIPTION_ENDING_DATE"),
    *("WEEKDAY_INDEX", "PRESCRIBED_SESSION_DURATION", "SESSION_ID", "SESSION_DATE", "STATUS", "ADHERENCE", "DM_VALUE"),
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
        pairs = (len(PATIENTS), len(GAMES))
        self.diligence = random.uniform(0.85, 0.98, len(PATIENTS))
        self.liking = random.beta(5, 1.2, pairs)
        self.difficulty = random.uniform(0.15, 0.4, pairs)
        self.learning = random.normal(0.014, 0.012, pairs)
        self.rows: list[list[object]] = []

        write_catalogue(folder, random)
        (folder / "cdss.yaml").write_text(_SETTINGS)
        write_cohort(folder, random, weeks, today)
        self._write_sessions()

    def play(self, week: date) -> None:
        with scratch_run(self.folder, Settings()) as run:
            run.believing = True
            run.choose(Weeks(week, week))
            run.compute()
            prescriptions = run.db.execute(
                f"""SELECT patient_id, protocol_id, unnest(days) AS weekday, plan.session_seconds,
                       plan_start, plan_end + 1
                FROM ({weekly_recommendations.readable()}) plan JOIN patient_keys USING (patient_id)
                JOIN patient_weeks USING (week, patient_key) ORDER BY patient_id, weekday, protocol_id"""
            ).fetchall()
        for patient, protocol, weekday, seconds, start, end in prescriptions:
            if patient == PRESCRIBED_LESS and week == self.weeks.last - 2 * ONE_WEEK:
                seconds = 120
            day = week + timedelta(days=weekday)
            played = start <= day < self.today and self._session(PATIENTS.index(patient), protocol - FIRST_ID, day)
            prescription = [patient, len(self.rows) + 1, protocol, start, end, weekday, seconds]
            self.rows.append([*prescription, *(played or [None] * 5)])
        self._write_sessions()

    def _session(self, patient: int, game: int, day: date) -> list[object]:
        random, liking = self.random, self.liking[patient, game]
        weeks_ago = (self.weeks.last - monday_of(day)) // ONE_WEEK
        energy = {(SKIPS_A_WEEK, 1): 0, (TIRES, 1): 0.55, (TIRES, 0): 0.4}.get((PATIENTS[patient], weeks_ago), 1)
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

    def _write_sessions(self) -> None:
        sessions = pd.DataFrame(self.rows, columns=_SESSION_COLUMNS, dtype=object)
        sessions.to_csv(self.folder / "sessions.csv", index=False)
