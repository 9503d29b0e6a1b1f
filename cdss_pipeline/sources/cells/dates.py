"""The day and the time of day, from the ways in which people and programs write them."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import NamedTuple

from dateutil import parser

from cdss_pipeline.errors import CdssError
from cdss_pipeline.settings import DateOrder

# Two-digit years are taken only after / or . since 26-01-05 may well begin with the year.
_YEAR_LAST = re.compile(r"(\d\d?) ?[-/.] ?(\d\d?) ?(?:[-/.] ?(\d{4})|[/.] ?(\d\d))")
_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/.](\d\d?)[-/.](\d\d?)|(\d\d)(\d\d)(?:\.0)?)")
_CLOCK = re.compile(
    r"(?P<hour>\d\d?):(?P<minute>[0-5]\d)(:(?P<second>[0-5]\d))?\s*((?P<half>[ap])\.?\s*m\.?)?\s*"
    r"(?P<utc>Z|UTC|GMT)?((?P<sign>[+-])(?P<hours>[01]?\d):?(?P<minutes>[0-5]\d)?)?",
    re.IGNORECASE,
)


class Clock(NamedTuple):
    since_midnight: timedelta
    offset: timedelta | None
    """From UTC, if it is given."""


class _MonthNames(parser.parserinfo):
    def convertyear(self, year: int, century_specified: bool = False) -> int:
        return year if century_specified or year > 99 else _full_year(year)


_WORDY = parser.parser(_MonthNames(dayfirst=True))


def _full_year(two_digits: int) -> int:
    return 2000 + two_digits if two_digits else 2100  # 00 is the open end, 2100-01-01.


def read_day(text: str, order: DateOrder) -> date | None:
    with suppress(ValueError, OverflowError):
        if match := _YEAR_FIRST.fullmatch(text):
            return date(*(int(part) for part in match.groups() if part))
        if match := _YEAR_LAST.fullmatch(text):
            day, month = (match[1], match[2]) if order == "day_first" else (match[2], match[1])
            return date(int(match[3] or _full_year(int(match[4]))), int(month), int(day))
        if len(text) < 50 and any(_MonthNames().month(word) for word in re.findall("[A-Za-z]+", text)):
            # dateutil takes what is missing from a default, so a whole date is one that needs none.
            first, second = (_WORDY.parse(text, datetime(n, n, n), ignoretz=True) for n in (1, 3))
            if first == second and not first.hour:
                return first.date()
    return None


def read_clock(text: str) -> Clock | None:
    if not (match := _CLOCK.fullmatch(text)) or (hour := int(match["hour"])) > (12 if match["half"] else 24):
        return None
    if match["half"]:
        hour = hour % 12 + (12 if match["half"] in "pP" else 0)
    time = timedelta(hours=hour, minutes=int(match["minute"]), seconds=int(match["second"] or 0))
    offset = timedelta(hours=int(match["hours"] or 0), minutes=int(match["minutes"] or 0))
    return Clock(time, (-offset if match["sign"] == "-" else offset) if match["utc"] or match["sign"] else None)


def reading(text: str) -> str | None:
    """For a day such as 05/01/2026, whose year is last: `day_first`, `month_first` or `either`."""
    if not (match := _YEAR_LAST.fullmatch(text)):
        return None
    low, high = sorted(numbers := [int(match[1]), int(match[2])])
    if low == high or low > 12 or high > 31:
        return None
    return "either" if high <= 12 else "day_first" if numbers[0] == high else "month_first"


def settle_order(examples: Mapping[str, str], setting: DateOrder | None) -> DateOrder:
    """`examples` says where a table has a day of each `reading`."""
    orders: tuple[DateOrder, ...] = ("day_first", "month_first")
    proven = [order for order in orders if order in examples]
    if setting and proven and setting not in proven:
        raise CdssError(f"{examples[proven[0]]} is {proven[0]}, but date_order is {setting}. Correct one of them.")
    if len(proven) > 1:
        raise CdssError(
            f"{examples['day_first']} has the day first, but {examples['month_first']} has the month first. "
            "Write the table's dates in one order."
        )
    if not setting and not proven and "either" in examples:
        raise CdssError(
            f"{examples['either']} could have the day or the month first, and no date of the table settles it. "
            "Set `date_order: day_first` or `date_order: month_first` in cdss.yaml."
        )
    return setting or (proven[0] if proven else "day_first")  # Dates such as 01/01/2100 read the same both ways.
