"""SQL that gives a cell its type, or NULL if it cannot be read.

Each expression tries the clean spelling first, so that only odd cells pay for the patterns.
"""

from dataclasses import dataclass
from enum import Enum

from cdss_pipeline.settings import DateOrder
from cdss_pipeline.warehouse.sql import literal
from cdss_pipeline.weeks import FIRST_YEAR, WEEKDAYS

BLANKS = ("", "NULL", "\\N", "NA", "N/A", "<NA>", "NAN", "NAT", "NONE", "[]")
NEEDS_DATE_ORDER = "these dates need their order settled"
# Two-digit years are taken only after / or . since 26-01-05 may well begin with the year.
YEAR_LAST = r"^(\d{1,2})[-/.](\d{1,2})(?:[-/.](\d{4})|[/.](\d\d))($|[ T,].*)"

_PADDING = " \t\n\r\u00a0\u200b\ufeff"
_INTEGERS = {f"{sign}{size}" for sign in ("", "U") for size in ("TINYINT", "SMALLINT", "INTEGER", "BIGINT")}
_TIMES = ("", " %H:%M:%S", " %H:%M", " %I:%M:%S %p", " %I:%M %p")
_WORDY_DATES = ("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d %Y", "%B %d %Y")
_WEEKDAYS = {
    **{name[:length].upper(): index for index, name in enumerate(WEEKDAYS) for length in (2, 3, 9)},
    "TUES": 1,
    "THUR": 3,
    "THURS": 3,
}
_FLAGS = {"TRUE": 1, "YES": 1, "Y": 1, "FALSE": 0, "NO": 0, "N": 0}


class Kind(Enum):
    """The value says what is wrong with a cell that cannot be read."""

    TEXT = "not text"
    LABEL = "not an id"
    INTEGER = "not a whole number"
    PROTOCOL = "not a protocol id, which is a whole number from 0"
    NUMBER = "not a number"
    FRACTION = "not a number or a percentage"
    MOMENT = f"not a date from {FIRST_YEAR} on, such as 2026-01-31"
    WEEKDAY = "not a weekday: use 0 (Monday) to 6, or a name"
    WEEKDAYS = "not a list of weekday names, such as Sat Sun"
    PROTOCOLS = "not a list of protocol ids, such as 201 202"
    FLAG = "neither 0 nor 1"
    CLOSED = "not a status"
    PERFORMED = "not CLOSED, ABORTED or NOT_PERFORMED"


@dataclass(frozen=True)
class Calendar:
    timezone: str
    order: DateOrder | None = None


def trimmed(cell: str) -> str:
    return f"trim({cell}::VARCHAR, '{_PADDING}' || chr(0))"


def blank(cell: str) -> str:
    spelled = f"upper({trimmed(cell)}) IN ({', '.join(map(literal, BLANKS))})"
    return f"(CASE WHEN {cell} IS NULL THEN true ELSE {spelled} END)"


def typed(kind: Kind, cell: str, sql_type: str, calendar: Calendar) -> str:
    match kind:
        case Kind.TEXT:
            return f"CASE WHEN NOT {blank(cell)} THEN {trimmed(cell)} END"
        case Kind.LABEL:
            return _label(cell, sql_type)
        case Kind.INTEGER:
            return _integer(cell, sql_type)
        case Kind.PROTOCOL:
            return f"try_cast(try_cast({_integer(cell, sql_type)} AS UINTEGER) AS INTEGER)"
        case Kind.NUMBER | Kind.FRACTION:
            return _number(cell, sql_type, percent=kind is Kind.FRACTION)
        case Kind.MOMENT:
            return _moment(cell, sql_type, calendar)
        case Kind.WEEKDAY:
            return f"{_coded(cell, sql_type, _WEEKDAYS)}::TINYINT"
        case Kind.WEEKDAYS:
            return _list(cell, f"{list(_WEEKDAYS.values())}[list_position({list(_WEEKDAYS)}, upper(item))]")
        case Kind.PROTOCOLS:
            return _list(cell, typed(Kind.PROTOCOL, "item", "VARCHAR", calendar))
        case Kind.FLAG:
            return f"{_coded(cell, sql_type, _FLAGS)}::BOOLEAN"
        case Kind.CLOSED:
            return f"upper({trimmed(cell)}) = 'CLOSED'"
        case Kind.PERFORMED:
            return f"""CASE WHEN {cell} IS NULL THEN NULL WHEN {cell}::VARCHAR IN ('CLOSED', 'ABORTED') THEN true
                ELSE CASE regexp_replace(upper({trimmed(cell)}), '[ _-]', '', 'g')
                    WHEN 'CLOSED' THEN true WHEN 'ABORTED' THEN true WHEN 'NOTPERFORMED' THEN false END END"""


def _list(cell: str, item: str) -> str:
    """Sorted, and NULL unless every item can be read."""
    items = rf"[{item} FOR item IN regexp_extract_all({cell}::VARCHAR, '[^\s\pZ,;\[\]]+')]"
    return f"CASE WHEN list_count({items}) = nullif(len({items}), 0) THEN list_sort(list_distinct({items})) END"


def _label(cell: str, sql_type: str) -> str:
    if sql_type in _INTEGERS:
        return f"{cell}::VARCHAR"
    whole = rf"regexp_replace(nfc_normalize({trimmed(cell)}), '^(\d+)[.,]0+$', '\1')"
    return f"""CASE WHEN try_cast({cell} AS BIGINT)::VARCHAR = {cell}::VARCHAR THEN {cell}::VARCHAR
        WHEN NOT {blank(cell)} THEN {whole} END"""


def _integer(cell: str, sql_type: str) -> str:
    if sql_type in _INTEGERS:
        return f"try_cast({cell} AS BIGINT)"
    # A cast alone would round 201.5 to 202.
    return rf"""CASE WHEN {cell} IS NULL THEN NULL
        WHEN try_cast({cell} AS BIGINT) = try_cast({cell} AS DOUBLE) THEN try_cast({cell} AS BIGINT)
        ELSE try_cast(regexp_extract({trimmed(cell)}, '^(\d+)(,00?)?$', 1) AS BIGINT) END"""


def _number(cell: str, sql_type: str, *, percent: bool) -> str:
    if sql_type in _INTEGERS:
        return f"{cell}::DOUBLE"
    if sql_type == "DOUBLE":
        return f"CASE WHEN abs({cell}) < 1e15 THEN {cell} END"
    # No quantity here reaches the thousands, so a comma is a decimal mark.
    respelled = f"replace(replace({trimmed(cell)}, ',', '.'), '−', '-')"
    if percent:
        respelled = rf"regexp_replace({respelled}, '[\s\pZ]*%$', 'e-2')"
    clean, odd = f"try_cast({cell}::VARCHAR AS DOUBLE)", f"try_cast({respelled} AS DOUBLE)"
    return f"""CASE WHEN {cell} IS NULL THEN NULL
        WHEN abs({clean}) < 1e15 THEN {clean} WHEN abs({odd}) < 1e15 THEN {odd} END"""


def _coded(cell: str, sql_type: str, words: dict[str, int]) -> str:
    number = _integer(cell, sql_type)
    spelled = f"[{', '.join(map(str, words.values()))}][list_position({list(words)}, upper({trimmed(cell)}))]"
    return f"(CASE WHEN {number} BETWEEN 0 AND {max(words.values())} THEN {number} ELSE {spelled} END)"


def _moment(cell: str, sql_type: str, calendar: Calendar) -> str:
    zone = literal(calendar.timezone)
    if sql_type == "TIMESTAMP WITH TIME ZONE":
        return _plausible(f"timezone({zone}, {cell})")
    if sql_type.startswith(("TIMESTAMP", "DATE")):
        return _plausible(f"try_cast({cell} AS TIMESTAMP)")
    text = f"{cell}::VARCHAR"
    return f"""CASE WHEN {cell} IS NULL THEN NULL
        WHEN {text} >= '{FIRST_YEAR}' AND ({text} LIKE '____-__-_____:__:__' OR {text} LIKE '____-__-__')
            AND {text} NOT LIKE ' %' THEN try_cast({text} AS TIMESTAMP)
        ELSE {_bind(trimmed(cell), "written", _odd_moment(calendar))} END"""


def _odd_moment(calendar: Calendar) -> str:
    # A two-digit 00 is the open end, 2100-01-01.
    year = (
        r"CASE WHEN parts.long <> '' THEN parts.long WHEN parts.short = '00' THEN '2100' ELSE '20' || parts.short END"
    )
    day, month = ("a", "b") if calendar.order == "day_first" else ("b", "a")
    reordered = _bind(
        f"regexp_extract(written, '{YEAR_LAST}', ['a', 'b', 'long', 'short', 'rest'])",
        "parts",
        f"{year} || '-' || parts.{month} || '-' || parts.{day} || parts.rest",
    )
    iso = rf"""replace(CASE WHEN regexp_matches(written, '{YEAR_LAST}')
        THEN {reordered if calendar.order else f"error('{NEEDS_DATE_ORDER}')"}
        ELSE regexp_replace(written, '^(\d{{4}})(?:[/.](\d\d?)[/.](\d\d?)|(\d\d)(\d\d)$)', '\1-\2\4-\3\5') END, ',',
            '')"""
    formats = [day + time for day in (*_WORDY_DATES, "%Y-%m-%d") for time in _TIMES]
    start = r"^\d{4}-\d\d?-\d\d?"
    clock = r"[ T]\d\d?:\d\d(:\d\d(\.\d+)?)?"
    with_seconds = r"regexp_replace(iso, '([ T]\d\d?:\d\d)(:\d\d(?:\.\d+)?)? ?', '\1\2')"
    with_seconds = rf"regexp_replace({with_seconds}, '([ T]\d\d?:\d\d)([^:])', '\1:00\2')"
    return _bind(
        _bind(
            iso,
            "iso",
            rf"""CASE WHEN regexp_matches(iso, '{start}({clock})?$') THEN try_cast(iso AS TIMESTAMP)
            WHEN regexp_matches(iso, '{start}{clock} ?(Z|UTC|GMT|[+-]\d\d(:?\d\d)?)$')
                THEN timezone({literal(calendar.timezone)},
                    try_cast(regexp_replace({with_seconds}, '(UTC|GMT)$', 'Z') AS TIMESTAMPTZ))
            ELSE try_strptime(iso, {formats}) END""",
        ),
        "moment",
        _plausible("moment"),
    )


def _plausible(moment: str) -> str:
    first, last = f"TIMESTAMP '{FIRST_YEAR}-01-01'", "TIMESTAMP '9999-12-31 23:59:59.999999'"
    return f"CASE WHEN {moment} BETWEEN {first} AND {last} THEN {moment} END"


def _bind(value: str, name: str, body: str) -> str:
    """`body` with `name` standing for `value`, which is computed once."""
    return f"list_transform([{value}], lambda {name}: {body})[1]"
