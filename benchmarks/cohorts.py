"""Seeded cohorts: 35 prescriptions per patient and week, about 80% performed."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

from cdss_pipeline.demo.catalogue import FIRST_ID, MAPPING, MAXIMA, write_catalogue
from cdss_pipeline.warehouse.sql import literal
from cdss_pipeline.weeks import ONE_WEEK, monday_of, today

# The week after the last session, which a weekly run plans. It is the current one, as `status` needs.
NEXT_WEEK = monday_of(today("UTC"))


@dataclass(frozen=True)
class Cohort:
    patients: int
    weeks: int
    format: str = "parquet"
    protocols: int = 23
    open_ended: bool = False
    """Each patient keeps 35 prescriptions throughout, so each repeats once per session."""
    shuffled: bool = False
    """Rows in no order, and patient ids as text."""
    eventful: bool = False
    """Every patient has a game stopped every eighth week, and one in ten has an order."""
    weeks_ago: int = 0
    """The export as it stood that many weeks before."""
    late_session: bool = False
    """One more session of the last but one week has arrived."""
    exports: int = 1
    """The same export lies this many times in the folder `sessions`."""

    @property
    def name(self) -> str:
        return "-".join(map(str, vars(self).values()))

    @property
    def first_week(self) -> date:
        return NEXT_WEEK - self.weeks * ONE_WEEK

    def sessions_file(self, folder: Path) -> Path:
        """Or a pattern for several."""
        return folder / f"sessions{'/*' * (self.exports > 1)}.{self.format}"

    def write(self, folder: Path) -> Path:
        folder.mkdir(parents=True)
        random = np.random.default_rng(1)
        write_catalogue(folder, random, self.protocols)
        ids = [f"patient-{number}" if self.shuffled else number for number in range(1000, 1000 + self.patients)]
        patients = pd.DataFrame({"PATIENT_ID": ids, "START_DATE": self.first_week, "END_DATE": None})
        patients.to_csv(folder / "patients.csv", index=False)
        assessments = [
            pd.DataFrame(random.integers(0, MAXIMA + 1, (len(ids), len(MAXIMA))), columns=list(MAPPING)).assign(
                PATIENT_ID=ids, EVALUATION_DATE=self.first_week + week * ONE_WEEK
            )
            for week in (0, self.weeks // 2)
        ]
        pd.concat(assessments).to_csv(folder / "clinical_scores.csv", index=False)
        if self.eventful:
            orders = {
                "PATIENT_ID": ids[::10],
                "FROM_DATE": NEXT_WEEK - 3 * ONE_WEEK,
                "DAYS_OFF": "Sun",
                "KEEP": FIRST_ID,
            }
            pd.DataFrame(orders).to_csv(folder / "orders.csv", index=False)
        with duckdb.connect() as db:
            db.execute("SET enable_progress_bar = false")
            self.sessions_file(folder).parent.mkdir(exist_ok=True)
            for number in range(self.exports):
                file = str(self.sessions_file(folder)).replace("*", str(number))
                db.execute(f"COPY ({self._sessions()}) TO {literal(file)}")
        return folder

    def _sessions(self) -> str:
        def chance(salt: int) -> str:
            return f"(hash(i * 8 + {salt}) % 10000 / 10000)"

        start = f"TIMESTAMP '{self.first_week}'"
        stopped = f"{self.eventful} AND (patient + week) % 8 = 0 AND place % 12 = 0"
        # A plan of 12 protocols moves on by one each week.
        prescription, plan, span = "i", "week", f"monday, monday + to_days(CASE WHEN {stopped} THEN 3 ELSE 7 END)"
        if self.open_ended:
            prescription, plan, span = "patient * 35 + place", "0", f"{start}, TIMESTAMP '2100-01-01'"
        return f"""
            FROM (SELECT {"'patient-' || " * self.shuffled}(1000 + patient), 1 + {prescription},
                   CASE WHEN played THEN 1 + i END,
                   {FIRST_ID} + (patient * 7 + {plan} + place % 12) % {self.protocols}, {span},
                   CASE WHEN played THEN monday + to_days((place // 5)::INTEGER)
                                         + to_seconds((28800 + {chance(1)} * 43200)::INTEGER) END,
                   CASE WHEN NOT played THEN NULL WHEN adherence < 1 THEN 'ABORTED' ELSE 'CLOSED' END, place // 5,
                   CASE WHEN played THEN adherence END,
                   CASE WHEN played THEN round(0.2 + 0.5 * week / {self.weeks} + 0.1 * {chance(2)}, 3) END, 300
            FROM (
                SELECT i, i // {35 * self.weeks} AS patient, i // 35 % {self.weeks} AS week, i % 35 AS place,
                       {start} + to_weeks(week::INTEGER) AS monday,
                       CASE WHEN patient = 0 AND week = {self.weeks - 2} AND place = 0 THEN {self.late_session}
                            ELSE {chance(3)} < 0.8 AND NOT ({stopped} AND place >= 15) END AS played,
                       least(1, round(0.1 + 3 * {chance(4)}, 4)) AS adherence
                FROM range({self.patients * self.weeks * 35}) rows(i))
            WHERE week < {self.weeks - self.weeks_ago} {"AND (played OR week = 0)" * self.open_ended}
            {"ORDER BY hash(i)" * self.shuffled}
            ) export(PATIENT_ID, PRESCRIPTION_ID, SESSION_ID, PROTOCOL_ID, PRESCRIPTION_STARTING_DATE,
                     PRESCRIPTION_ENDING_DATE, SESSION_DATE, STATUS, WEEKDAY_INDEX, ADHERENCE, DM_VALUE,
                     PRESCRIBED_SESSION_DURATION)"""
