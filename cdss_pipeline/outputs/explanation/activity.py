"""What a patient did in the two weeks before a plan."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from cdss_pipeline.messages import counted
from cdss_pipeline.outputs.explanation.shown import Shown
from cdss_pipeline.outputs.played import played_query
from cdss_pipeline.warehouse.input_tables import ORDERS, PRESCRIPTIONS, SESSIONS
from cdss_pipeline.warehouse.sql import among

WIDEST_RANGE = 10  # Points of adherence. A wider range than this says too little, and is shown as unknown.
_SUMS = """count(seconds) AS due, sum((due AND played)::INTEGER)::INTEGER AS played,
    count(*) - count(seconds) AS extra, coalesce(sum(seconds), 0)::DOUBLE AS seconds,
    coalesce(sum(seconds * share), 0) AS played_seconds,
    coalesce(sum(seconds * (1 - share) * unknown::INTEGER), 0) AS unknown_seconds"""


@dataclass(frozen=True, slots=True)
class Activity:
    due: int = 0
    played: int = 0
    """Of those due."""
    extra: int = 0
    """Played although not due."""
    seconds: float = 0
    played_seconds: float = 0
    unknown_seconds: float = 0
    """Prescribed time of sessions that were played with a blank adherence."""

    @property
    def least(self) -> int:
        """Adherence in percent, if none of the unknown time was played."""
        return self._percent(self.played_seconds)

    @property
    def most(self) -> int:
        return self._percent(self.played_seconds + self.unknown_seconds)

    @property
    def adherence(self) -> str | None:
        """The share of the prescribed time that was played; None if nothing was due."""
        if not self.due:
            return None
        least, most = self.least, self.most
        if least == most:
            return f"{least}%"
        return f"{least}–{most}%" if most - least <= WIDEST_RANGE else "unknown"

    @property
    def told(self) -> str:
        if not self.due:
            return f"played {counted(self.extra, 'session')}, with none due" if self.extra else "no session was due"
        return f"played {self.played} of {counted(self.due, 'session')}" + f" and {self.extra} extra" * bool(self.extra)

    def _percent(self, seconds: float) -> int:
        return math.floor(round(100 * seconds / self.seconds, 6) + 0.5)


NOTHING = Activity()


@dataclass(frozen=True, slots=True)
class Fortnight:
    last_week: Activity = NOTHING
    week_before: Activity = NOTHING
    idle_days: int = 0
    """The days with a session due, within the fortnight, since the latest session played."""


def fortnights(shown: Shown, patients: Sequence[str] | None = None) -> dict[str, Fortnight]:
    """A patient is absent if nothing was due or played."""
    rows = shown.results.db.execute(
        f"""WITH played AS MATERIALIZED ({_played(shown, patients)}),
        weeks AS (SELECT span, max(played_on) AS last_session, {_SUMS} FROM played GROUP BY span),
        latest AS (SELECT span // 2 AS number, max(last_session) AS last_session FROM weeks GROUP BY ALL),
        idle AS (
            SELECT number, count(DISTINCT day) AS idle_days FROM played JOIN latest ON number = span // 2
            WHERE NOT played.played AND coalesce(day > last_session, true) GROUP BY number
        )
        SELECT patient_id, span % 2, coalesce(idle_days, 0), weeks.* EXCLUDE (span, last_session)
        FROM weeks JOIN shown ON number = span // 2 LEFT JOIN idle USING (number)"""
    ).fetchall()
    weeks = {(patient, back): Activity(*sums) for patient, back, _, *sums in rows}
    return {
        patient: Fortnight(weeks.get((patient, 0), NOTHING), weeks.get((patient, 1), NOTHING), idle)
        for patient, idle in {row[0]: row[2] for row in rows}.items()
    }


def in_detail(
    shown: Shown, patients: Sequence[str]
) -> tuple[dict[tuple[str, int], Activity], dict[tuple[str, date], Activity]]:
    """Last week by protocol, and the fortnight by day."""
    rows = shown.results.db.execute(
        f"""SELECT patient_id, protocol_id, day, {_SUMS}
        FROM ({_played(shown, patients)}) JOIN shown ON number = span // 2
        GROUP BY GROUPING SETS ((patient_id, span, protocol_id), (patient_id, day))
        HAVING day IS NOT NULL OR span % 2 = 0"""
    ).fetchall()
    return (
        {(patient, protocol): Activity(*sums) for patient, protocol, day, *sums in rows if not day},
        {(patient, day): Activity(*sums) for patient, _, day, *sums in rows if day},
    )


def _played(shown: Shown, patients: Sequence[str] | None) -> str:
    """A plan's last week is span 2n, and the week before is 2n + 1."""
    spans = f"""SELECT 2 * number + back AS span, patient_id, usual_seconds,
            greatest(plan_start - 7 * (back + 1), start_date) AS first_day, plan_start - 7 * back - 1 AS last_day
        FROM shown, (VALUES (0), (1)) weeks(back) WHERE {among(patients)}"""
    since = shown.first_week - timedelta(days=14)
    played = played_query(
        spans,
        sessions=shown.kept(SESSIONS, patients, since=since),
        prescriptions=shown.kept(PRESCRIPTIONS, patients, since=since),
        orders=shown.kept(ORDERS, patients),
    )
    return f"FROM ({played}) WHERE played OR day < DATE '{shown.preview.day}'" if shown.preview else played
