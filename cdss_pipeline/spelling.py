"""Bytes to text, and names to a form in which spellings compare."""

import re

from bs4.dammit import UnicodeDammit


def decode(data: bytes) -> tuple[str, str]:
    """The text, and the name of its encoding: Unicode, or else Windows-1252."""
    if not data:
        return "", "utf-8"
    decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    return decoded.unicode_markup or "", decoded.original_encoding or "utf-8"


def spelling(name: str) -> str:
    """Names match regardless of case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name).upper()


def words(name: str) -> list[str]:
    """`validFrom`, `VALID_FROM` and `Valid from` are the same two words."""
    return re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).upper())
