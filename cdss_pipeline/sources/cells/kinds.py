"""SQL that gives a cell its type, or NULL if it cannot be read.

Each expression tries the clean spelling first, so that only odd cells pay for the patterns.
"""

from collections.abc import Callable
from enum import Enum

from cdss_pipeline.sources.raw import BLANKS
from cdss_pipeline.warehouse.sql import literal
from cdss_pipeline.weeks import FIRST_YEAR, WEEKDAYS

INTEGER_TYPES = {f"{sign}{size}" for sign in ("", "U") for size in ("TINYINT", "SMALLINT", "INTEGER", "BIGINT")}
STATUSES = {"CLOSED": 0, "ABORTED": 1, "NOT_PERFORMED": 2}
# Stands in an id for a character that could break a line of output, or reorder it.
UNPRINTABLE = "\ufffd"

_CONTROLS = r"[\p{Cc}\p{Zl}\p{Zp}\x{202a}-\x{202e}\x{2066}-\x{2069}]+"
_PADDING = " \t\n\r\u00a0\u202f\u200b\u200e\u200f\ufeff"
_WEEKDAYS = {
    **{f"{name}s"[:length].upper(): day for day, name in enumerate(WEEKDAYS) for length in (2, 3, len(name), None)},
    "TUES": 1,
    "WEDS": 2,
    "THUR": 3,
    "THURS": 3,
}
_FLAGS = {"TRUE": 1, "YES": 1, "Y": 1, "T": 1, "FALSE": 0, "NO": 0, "N": 0, "F": 0}


class Kind(Enum):
    """The value says what is wrong with a cell that cannot be read."""

    TEXT = "not text"
    LABEL = "not an id"
    INTEGER = "not a whole number"
    PROTOCOL = "not a protocol id, which is a whole number from 0"
    PROTOCOLS = "not a list of protocol ids, such as 201 202"
    NUMBER = "not a number"
    FRACTION = "not a number or a percentage"
    SECONDS = "not a number of seconds"
    MOMENT = f"not a date from {FIRST_YEAR} to 2099, such as 2026-01-31"
    END = f"not a date from {FIRST_YEAR} on, such as 2026-01-31"
    WEEKDAY = "not a weekday: use 0 (Monday) to 6, or a name"
    WEEKDAYS = "not a list of weekday names, such as Sat Sun"
    FLAG = "neither 0 nor 1"
    STATUS = "not CLOSED, ABORTED or NOT_PERFORMED"


DATES = (Kind.MOMENT, Kind.END)
MEASUREMENTS = (Kind.NUMBER, Kind.FRACTION, Kind.SECONDS)


def trimmed(cell: str) -> str:
    return f"trim({cell}::VARCHAR, '{_PADDING}' || chr(0))"


def one_line(text: str, mark: str = " ") -> str:
    """With `mark` for control characters, and one plain space for any run of spaces."""
    return rf"regexp_replace(regexp_replace({text}, '{_CONTROLS}', '{mark}', 'g'), '\p{{Zs}}+', ' ', 'g')"


def blank(cell: str) -> str:
    spelled = f"upper({trimmed(cell)}) IN ({', '.join(map(literal, BLANKS))})"
    return f"(CASE WHEN {cell} IS NULL THEN true ELSE {spelled} END)"


def without_codes(cell: str, sql_type: str, codes: tuple[str, ...]) -> str:
    """The cell, or NULL if it holds one of these codes for blank. -99.0 is the code -99."""
    if not codes:
        return cell
    as_text = f"upper({trimmed(cell)}) IN ({', '.join(literal(code.upper()) for code in codes)})"
    numbers = ", ".join(f"try_cast({literal(code)} AS DOUBLE)" for code in codes)
    as_number = f"{_number(cell, sql_type)} IN ({numbers})"
    matches = as_number if sql_type == "DOUBLE" else f"{as_number} OR {as_text}"
    return f"CASE WHEN {matches} THEN NULL ELSE {cell} END"


def typed(kind: Kind, cell: str, sql_type: str = "VARCHAR") -> str:
    """For every kind but the DATES."""
    expressions: dict[Kind, Callable[[], str]] = {
        Kind.TEXT: lambda: f"CASE WHEN NOT {blank(cell)} THEN {one_line(trimmed(cell))} END",
        Kind.LABEL: lambda: _label(cell, sql_type),
        Kind.INTEGER: lambda: _integer(cell, sql_type),
        Kind.PROTOCOL: lambda: _protocol(cell, sql_type),
        Kind.PROTOCOLS: lambda: _list(cell, _protocol("item", "VARCHAR")),
        Kind.NUMBER: lambda: _number(cell, sql_type),
        Kind.FRACTION: lambda: _number(cell, sql_type, percent=True),
        Kind.SECONDS: lambda: _seconds(cell, sql_type),
        Kind.WEEKDAY: lambda: f"{_coded(cell, sql_type, _WEEKDAYS)}::TINYINT",
        Kind.WEEKDAYS: lambda: _list(cell, _word("upper(rtrim(item, '.'))", _WEEKDAYS)),
        Kind.FLAG: lambda: f"{_coded(cell, sql_type, _FLAGS)}::BOOLEAN",
        Kind.STATUS: lambda: _status(cell),
    }
    return expressions[kind]()


def _label(cell: str, sql_type: str) -> str:
    if sql_type in INTEGER_TYPES:
        return f"{cell}::VARCHAR"
    # In 9,000 the comma may well mark thousands.
    whole = rf"regexp_replace(nfc_normalize({trimmed(cell)}), '^(\d+)(\.0+|,00?)$', '\1')"
    return f"""CASE WHEN try_cast({cell} AS BIGINT)::VARCHAR = {cell}::VARCHAR THEN {cell}::VARCHAR
        WHEN NOT {blank(cell)} THEN {one_line(whole, UNPRINTABLE)} END"""


def _integer(cell: str, sql_type: str) -> str:
    if sql_type in INTEGER_TYPES:
        return f"try_cast({cell} AS BIGINT)"
    # A cast alone would round 201.5 to 202.
    return rf"""CASE WHEN {cell} IS NULL THEN NULL
        WHEN try_cast({cell} AS BIGINT) = try_cast({cell} AS DOUBLE) THEN try_cast({cell} AS BIGINT)
        ELSE try_cast(regexp_extract({trimmed(cell)}, '^(\d+)(,00?)?$', 1) AS BIGINT) END"""


def _protocol(cell: str, sql_type: str) -> str:
    return f"try_cast(try_cast({_integer(cell, sql_type)} AS UINTEGER) AS INTEGER)"


def _number(cell: str, sql_type: str, *, percent: bool = False) -> str:
    if sql_type in INTEGER_TYPES:
        return f"{cell}::DOUBLE"
    if sql_type == "DOUBLE":
        return f"CASE WHEN abs({cell}) < 1e15 THEN {cell} END"
    # No score or fraction reaches the thousands, so a comma is a decimal mark.
    respelled = f"replace(replace({trimmed(cell)}, ',', '.'), '−', '-')"
    if percent:
        respelled = rf"regexp_replace({respelled}, '[\s\pZ]*%$', 'e-2')"
    clean, odd = f"try_cast({cell}::VARCHAR AS DOUBLE)", f"try_cast({respelled} AS DOUBLE)"
    return f"""CASE WHEN {cell} IS NULL THEN NULL
        WHEN abs({clean}) < 1e15 THEN {clean} WHEN abs({odd}) < 1e15 THEN {odd} END"""


def _seconds(cell: str, sql_type: str) -> str:
    if sql_type != "VARCHAR":
        return f"try_cast({_number(cell, sql_type)} AS INTEGER)"
    # No session lasts 1.2 seconds, so in 1,200 and 1.200 the mark is for thousands.
    unmarked = rf"regexp_replace({trimmed(cell)}, '^([1-9])[.,\pZ''’](\d{{3}})([.,]0+)?$', '\1\2')"
    return f"""CASE WHEN {cell} IS NULL THEN NULL WHEN try_cast({cell} AS INTEGER) > 10 THEN try_cast({cell} AS INTEGER)
        ELSE try_cast({_number(unmarked, sql_type)} AS INTEGER) END"""


def _word(text: str, words: dict[str, int]) -> str:
    return f"{list(words.values())}[list_position({list(words)}, {text})]"


def _coded(cell: str, sql_type: str, words: dict[str, int]) -> str:
    number, word = _integer(cell, sql_type), _word(f"upper({trimmed(cell)})", words)
    return f"(CASE WHEN {number} BETWEEN 0 AND {max(words.values())} THEN {number} ELSE {word} END)"


def _status(cell: str) -> str:
    clean = " ".join(f"WHEN {cell}::VARCHAR = '{word}' THEN {code}" for word, code in STATUSES.items())
    odd = _word(f"regexp_replace(upper({trimmed(cell)}), '^NOT[ _-]?', 'NOT_')", STATUSES)
    return f"CASE WHEN {cell} IS NULL THEN NULL {clean} ELSE {odd} END"


def _list(cell: str, item: str) -> str:
    """Sorted, and NULL unless every item can be read. Brackets and quotes are how programs write a list."""
    written = rf"""regexp_extract_all({cell}::VARCHAR, '[^\s\pZ,;|/&\[\]''"]+')"""
    items = f"[{item} FOR item IN {written} IF lower(item) <> 'and']"
    return f"CASE WHEN list_count({items}) = nullif(len({items}), 0) THEN list_sort(list_distinct({items})) END"
