"""A row of `prescription_staging`, as it is planned, found in the database, or kept in the home."""

from collections.abc import Iterable
from datetime import date, datetime, timedelta
from typing import NamedTuple

from cdss_pipeline.outputs.rgs_rows import PENDING

REJECTED = "REJECTED"


class Span(NamedTuple):
    """Days, both ends included."""

    first: date
    last: date

    def overlaps(self, other: "Span") -> bool:
        return self.first <= other.last and other.first <= self.last

    def __str__(self) -> str:
        return f"{self.first} to {self.last}" if self.last.year < 2099 else f"{self.first} on, with no end"


class Terms(NamedTuple):
    """What a row prescribes. A clinician may leave any of it blank."""

    protocol_id: int | None
    starts: datetime | None
    ends: datetime | None
    weekday: str | None
    seconds: float | None

    @property
    def span(self) -> Span:
        """The days at whose last second it is in force, and at least its first."""
        first = self.starts.date() if self.starts else date.min
        last = (self.ends - timedelta(hours=23, minutes=59, seconds=59)).date() if self.ends else date.max
        return Span(first if self.starts or not self.ends else last, max(first, last))


class Row(NamedTuple):
    row_id: int
    terms: Terms
    recommendation_id: str | None
    weeks_since_start: int | None
    status: str | None
    other_columns: str | None

    @property
    def pending(self) -> bool:
        return self.status == PENDING


def span_of(terms: Iterable[Terms]) -> Span:
    spans = [each.span for each in set(terms)]
    return Span(min(span.first for span in spans), max(span.last for span in spans))
