"""Dates, lengths and lists as people write them."""

from collections.abc import Iterable
from datetime import date
from functools import lru_cache


def long_day(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


@lru_cache(maxsize=256)
def short_day(day: date) -> str:
    return f"{day:%a} {day.day} {day:%b}"


def prior_week(provisional: bool) -> str:
    """The week before a plan is still under way in a preview."""
    return "this week" if provisional else "last week"


def minutes(number: float) -> str:
    return f"{number:,.1f}".removesuffix(".0")


@lru_cache(maxsize=256)
def length(seconds: int) -> str:
    whole, rest = divmod(seconds, 60)
    return " ".join(f"{number} {unit}" for number, unit in ((whole, "min"), (rest, "s")) if number)


def joined(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + "." * (not text.endswith((".", "!", "?")))
