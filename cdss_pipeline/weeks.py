"""Calendar weeks, each named by its Monday, and the one clock."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from itertools import groupby
from zoneinfo import ZoneInfo

ONE_WEEK = timedelta(days=7)
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
FIRST_YEAR = 1990  # Earlier dates are typing errors, or the zero of a spreadsheet or a database.


def now() -> datetime:
    return datetime.now(UTC)


def today(timezone: str) -> date:
    return now().astimezone(ZoneInfo(timezone)).date()


def monday_of(day: date) -> date:
    return day - timedelta(days=day.weekday())


@dataclass(frozen=True)
class Weeks:
    """Consecutive weeks, both ends included."""

    first: date
    last: date

    @classmethod
    def holding(cls, first_day: date, last_day: date | None = None) -> "Weeks":
        return cls(monday_of(first_day), monday_of(last_day or first_day))

    def __len__(self) -> int:
        return (self.last - self.first) // ONE_WEEK + 1

    def __iter__(self) -> Iterator[date]:
        return (self.first + ONE_WEEK * index for index in range(len(self)))

    def __contains__(self, monday: object) -> bool:
        return isinstance(monday, date) and self.first <= monday <= self.last and monday == monday_of(monday)

    def __str__(self) -> str:
        return f"week {self.first}" if len(self) == 1 else f"weeks {self.first} to {self.last}"

    @property
    def sql(self) -> str:
        """A condition on a `week` column."""
        return f"week BETWEEN DATE '{self.first}' AND DATE '{self.last}'"


def consecutive(mondays: Iterable[date]) -> list[Weeks]:
    """The fewest ranges that hold exactly these weeks."""
    numbered = enumerate(sorted(set(mondays)))
    spans = [[day for _, day in span] for _, span in groupby(numbered, lambda item: item[1] - ONE_WEEK * item[0])]
    return [Weeks(span[0], span[-1]) for span in spans]
