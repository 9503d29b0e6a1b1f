"""The later file by name wins, which is right only if the dates in the names sort as the names do."""

import calendar
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from cdss_pipeline.settings import DateOrder

_MONTHS = {name.lower(): n for names in (calendar.month_name, calendar.month_abbr) for n, name in enumerate(names) if n}
_MONTH = rf"(?<![a-z])(?P<month>{'|'.join(_MONTHS)})(?![a-z])"
_YEAR = r"(?P<year>20\d\d|\d\d)"
_FORMS = [
    re.compile(rf"(?<!\d){form}(?!\d)")
    for form in (
        r"(?P<year>20\d\d)[-_. /]?(?P<month>0[1-9]|1[0-2])[-_. /]?(?P<day>[0-3]\d)",
        rf"(?P<a>\d\d?)[-_. ](?P<b>\d\d?)[-_. ]{_YEAR}",
        r"(?P<a>\d\d)(?P<b>\d\d)(?P<year>20\d\d)",
        rf"(?P<year>20\d\d)[-_. /]?{_MONTH}([-_. /]?(?P<day>\d\d?))?",
        rf"(?P<day>\d\d?)[-_. ]?{_MONTH}([-_. ]?{_YEAR})?",
        rf"{_MONTH}[-_. ]?(?P<day>\d\d?)[-_., ]+{_YEAR}",
        rf"{_MONTH}([-_. ]?{_YEAR})?",
        r"(?P<month>\d\d?)[-_. ](?P<year>20\d\d)",
    )
]
Day = tuple[int, int, int]


def out_of_order(names: Sequence[str], setting: DateOrder | None) -> tuple[str, str] | None:
    """Two names that differ only in their dates, of which the first may be the later. `names` are in their order."""
    series: dict[str, list[tuple[str, re.Match[str]]]] = {}
    for name in names:
        stem = re.sub(r"(\.[a-z]+)+$", "", name.lower())
        if match := next(filter(None, (form.search(stem) for form in _FORMS)), None):
            series.setdefault(stem[: match.start()], []).append((name, match))
    for dated in series.values():
        for days in _readings([match for _, match in dated], setting):
            for index, (first, second) in enumerate(pairwise(days)):
                if first > second:
                    return dated[index][0], dated[index + 1][0]
    return None


def _readings(matches: Sequence[re.Match[str]], setting: DateOrder | None) -> Iterator[list[Day]]:
    readings = {order: [_day(match, order) for match in matches] for order in ("day_first", "month_first")}
    possible = {order: days for order, days in readings.items() if all(month <= 12 for _, month, _ in days)}
    yield from [possible[setting]] if setting in possible else possible.values()


def _day(match: re.Match[str], order: str) -> Day:
    parts = match.groupdict(default="0")
    if "a" in parts:
        parts |= dict(
            zip(("day", "month") if order == "day_first" else ("month", "day"), match.group("a", "b"), strict=True)
        )
    return int(parts["year"]) % 100, _MONTHS.get(parts["month"]) or int(parts["month"]), int(parts.get("day", 0))
