"""Reading published results, without a lock on the home and without changing it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from typing import Any

import duckdb

from cdss_pipeline.errors import CdssError
from cdss_pipeline.home import Home
from cdss_pipeline.settings import Settings
from cdss_pipeline.warehouse.sql import Db, attach, column, connect
from cdss_pipeline.weeks import monday_of, today

Record = dict[str, Any]


@dataclass(frozen=True)
class Results:
    home: Home
    db: Db

    def records(self, query: str) -> list[Record]:
        result = self.db.execute(query)
        names = [description[0] for description in result.description]
        return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

    def weeks(self) -> list[date]:
        return column(self.db, "SELECT week FROM published_weeks ORDER BY week")

    def week(self, day: date | None) -> date:
        """The published week that holds `day`, or the latest."""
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


def attach_history(published: Results) -> None:
    """The file is replaced by an unrelated one, so an opening that a run interrupts is done again."""
    path = published.home.history
    while True:
        inode = path.stat().st_ino
        try:
            attach(published.db, path, "history")
        except duckdb.Error:
            if path.stat().st_ino == inode:
                raise
        if path.stat().st_ino == inode:
            return
        published.db.execute("DETACH DATABASE IF EXISTS history")


def attach_results(db: Db, home: Home) -> None:
    home.check_format()
    if not home.published.exists():
        raise CdssError(f"Nothing is published in {home.path}. Run `cdss run DATA` first, or give the right --home.")
    try:
        attach(db, home.published, "published")
    except duckdb.IOException as error:
        raise CdssError(
            f"{home.published} cannot be opened: {str(error).splitlines()[0]}\n"
            "Close any program that has it open for writing; if it is damaged, restore it from a backup."
        ) from None


@contextmanager
def open_results(home: Home) -> Iterator[Results]:
    with connect() as db:
        attach_results(db, home)
        db.execute("USE published")
        yield Results(home, db)


def published_weeks(home: Home) -> list[Record]:
    """Empty for a home that has published nothing."""
    if not home.published.exists():
        return []
    with open_results(home) as published:
        return published.records("FROM published_weeks ORDER BY week")
