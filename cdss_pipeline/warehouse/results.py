"""Reading published results, without a lock on the home and without changing it."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import duckdb

from cdss_pipeline.errors import CdssError
from cdss_pipeline.files import scratch_folder
from cdss_pipeline.home import Home
from cdss_pipeline.settings import Settings
from cdss_pipeline.warehouse import chosen
from cdss_pipeline.warehouse.integrity import verify
from cdss_pipeline.warehouse.opening import attach_results as attach_results
from cdss_pipeline.warehouse.opening import nothing_published
from cdss_pipeline.warehouse.sql import Db, column
from cdss_pipeline.warehouse.work import spilling_database
from cdss_pipeline.weeks import monday_of, today

Record = dict[str, Any]


@dataclass(frozen=True)
class Results:
    home: Home
    db: Db
    remembered: dict[object, Any] = field(default_factory=dict, compare=False)
    """What has been worked out about the chosen revisions."""

    def choose(
        self,
        weeks: Iterable[date],
        *,
        revision: int | None = None,
        as_issued: bool = False,
        patients: Collection[str] | str | None = None,
    ) -> None:
        """Make `chosen` one row of `plan_revisions` for each patient-week, with its `latest_revision` and
        `issued_revision`, and `chosen_scores` and the like the rows of those revisions.

        `patients` is a list of ids, or a query with a `patient_id`. One who lacks `revision` is left out.
        """
        if revision is not None and as_issued:
            raise CdssError("Give --revision or --as-issued, not both.")
        self.remembered.clear()
        which = "issued_revision" if as_issued else "latest_revision" if revision is None else str(revision)
        chosen.choose(self.db, list(weeks), which, patients)

    def records(self, query: str) -> list[Record]:
        result = self.db.execute(query)
        names = [description[0] for description in result.description]
        return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

    def weeks(self) -> list[date]:
        return column(self.db, "SELECT week FROM published_weeks ORDER BY week")

    def week(self, day: date | None) -> date:
        """The published week that holds `day`, or the latest."""
        if not self.weeks():
            raise nothing_published(self.home)
        if day and monday_of(day) not in self.weeks():
            raise CdssError(
                f"Week {monday_of(day)} is not published in {self.home.path}. `cdss status` lists the weeks; "
                f"`cdss run DATA --week {day}` computes this one."
            )
        return monday_of(day) if day else self.latest_of(self.weeks())

    def latest_of(self, weeks: list[date]) -> date:
        """By preference a week that has patients, and that has begun."""
        filled = set(column(self.db, "SELECT DISTINCT week FROM patient_weeks"))
        now = today(self.settings(weeks[-1]).timezone)
        return max(weeks, key=lambda week: (week in filled, week <= now, week))

    def settings(self, week: date) -> Settings:
        (recorded,) = column(self.db, f"SELECT settings FROM published_weeks WHERE week = DATE '{week}'")
        return Settings.from_record(recorded)


@contextmanager
def open_results(home: Home) -> Iterator[Results]:
    with scratch_folder() as scratch, spilling_database(scratch) as db:
        attach_results(db, home)
        try:
            yield Results(home, db.execute("USE published"))
        except duckdb.Error:
            verify(home)  # Damage is the likeliest cause, and is then named.
            raise


def published_weeks(home: Home) -> list[Record]:
    """Empty for a home that has published nothing."""
    home.check()
    if not home.published.exists():
        return []
    with open_results(home) as published:
        return published.records("FROM published_weeks ORDER BY week")
