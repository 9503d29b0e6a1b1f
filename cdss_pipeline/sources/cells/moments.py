"""Typing date columns. SQL reads ISO dates; a table with any others has its distinct values parsed in Python."""

from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import NamedTuple

import pyarrow as pa

from cdss_pipeline.errors import CdssError
from cdss_pipeline.settings import DateOrder, Settings
from cdss_pipeline.sources.cells.dates import read_clock, read_day, reading, settle_order
from cdss_pipeline.sources.cells.kinds import Kind, blank, one_line, trimmed
from cdss_pipeline.sources.raw import RawTable
from cdss_pipeline.warehouse.days import SPREADSHEET_DAY_ZERO
from cdss_pipeline.warehouse.sql import Db, column, literal
from cdss_pipeline.weeks import FIRST_YEAR

OPEN_END = "TIMESTAMP '2100-01-01'"
ODD_DATE = "a date is not in ISO form"
_PARTS = r"^(.+?)(?:[\s\pZT:,_]+(\d\d?:\d\d(?::\d\d)?)(?:[.,](\d+))?(.*))?$"


class _Day(NamedTuple):
    file: int
    header: str
    row: int
    text: str


def is_text(sql_type: str) -> bool:
    return not sql_type.startswith(("TIMESTAMP", "DATE"))


def moment(kind: Kind, cell: str, sql_type: str, timezone: str, parsed: str | None) -> str:
    """`parsed` is the cell's value in `odd_moments`. Without it, a cell that needs that table raises ODD_DATE."""
    value = f"timezone({literal(timezone)}, {cell})" if "ZONE" in sql_type else f"try_cast({cell} AS TIMESTAMP)"
    if is_text(sql_type):
        odd = parsed or f"CASE WHEN NOT {blank(cell)} THEN error('{ODD_DATE}') END"
        value = f"""(CASE WHEN {cell} IS NULL THEN NULL
            WHEN {_is_iso(cell)} THEN try_cast({cell}::VARCHAR AS TIMESTAMP) ELSE {odd} END)"""
    if kind is Kind.END:
        return f"CASE WHEN {value} >= {OPEN_END} THEN {OPEN_END} WHEN {value} >= '{FIRST_YEAR}-01-01' THEN {value} END"
    return f"CASE WHEN {value} BETWEEN '{FIRST_YEAR}-01-01' AND {OPEN_END} - INTERVAL 1 SECOND THEN {value} END"


def _is_iso(cell: str) -> str:
    text = f"{cell}::VARCHAR"
    with_fraction = rf"regexp_full_match({text}, '[\d-]{{10}}[ T][\d:]{{8}}\.\d+')"
    return f"""({text} >= '1' AND CASE strlen({text}) WHEN 10 THEN {text} LIKE '____-__-__'
        WHEN 19 THEN {text} LIKE '____-__-_____:__:__' ELSE {with_fraction} END)"""


def require_timezone(settings: Settings, where: str) -> None:
    """For a time with an offset other than UTC's. Converted to UTC, it could fall on the wrong day."""
    if "timezone" not in settings.model_fields_set:
        raise CdssError(
            f"{where} has an offset from UTC, but the clinic's timezone is not set. "
            "Add it to cdss.yaml, as in `timezone: Europe/Madrid`."
        )


def parse_odd_moments(db: Db, cells: Iterable[str], files: Mapping[int, RawTable], settings: Settings) -> None:
    """Fills `odd_moments`. Each query of `cells` gives dates of the table: `file`, `header`, `row` and `written`."""
    db.execute("CREATE OR REPLACE TEMP TABLE written_dates (file INTEGER, header TEXT, written TEXT, row BIGINT)")
    for query in cells:
        db.execute(
            f"""INSERT INTO written_dates
            SELECT file, header, CASE WHEN {_is_iso("written")} THEN written[:10] ELSE written END, min(row)
            FROM ({query}) WHERE written IS NOT NULL GROUP BY ALL"""
        )
    # Days and times of day are few, however many their combinations are.
    db.execute(
        rf"""CREATE OR REPLACE TEMP TABLE date_parts AS
        SELECT file, header, row, written, parts.day, parts.clock || parts.rest AS clock, parts.fraction FROM (
            SELECT *, regexp_extract(text, '{_PARTS}', ['day', 'clock', 'fraction', 'rest']) AS parts FROM (
                SELECT *, coalesce({_serial("written")}::VARCHAR, {one_line(trimmed("written"))}) AS text
                FROM written_dates))"""
    )
    found = db.execute("SELECT file, header, min(row), day FROM date_parts GROUP BY ALL ORDER BY ALL").fetchall()
    days = [_Day(*row) for row in found]
    examples = {kind: _where(day, files) for day in reversed(days) if (kind := reading(day.text))}
    _refuse_half_converted(days, files)
    order = settle_order(examples, settings.date_order)
    _combine(db, {day.text for day in days}, order, settings.timezone)
    with_offset = "FROM date_parts JOIN clocks USING (clock) WHERE utc_offset <> INTERVAL 0 SECONDS"
    for row in db.execute(f"SELECT file, header, row, written {with_offset} ORDER BY ALL LIMIT 1").fetchall():
        require_timezone(settings, _where(_Day(*row), files))
    db.execute("DROP TABLE written_dates; DROP TABLE date_parts")


def _serial(text: str) -> str:
    """A spreadsheet's count of days, from 1990 to 2100, or its greatest."""
    days = f"try_cast(replace({text}, ',', '.') AS DOUBLE)"
    return f"""CASE WHEN {text} NOT LIKE '0%' AND ({days} BETWEEN 32874 AND 73052 OR floor({days}) = 2958465)
        THEN {SPREADSHEET_DAY_ZERO} + to_seconds(round({days} * 86400)) END"""


def _combine(db: Db, days: set[str], order: DateOrder, timezone: str) -> None:
    parsed_days = [{"day": text, "midnight": read_day(text, order)} for text in days]
    clocks = [
        {"clock": text, "since_midnight": clock.since_midnight, "utc_offset": clock.offset}
        for text in column(db, "SELECT DISTINCT clock FROM date_parts")
        if (clock := read_clock(text.strip() or "0:00"))
    ]
    span = pa.duration("us")
    db.register("days", pa.Table.from_pylist(parsed_days, pa.schema({"day": pa.string(), "midnight": pa.date32()})))
    schema = pa.schema({"clock": pa.string(), "since_midnight": span, "utc_offset": span})
    db.register("clocks", pa.Table.from_pylist(clocks, schema))
    db.execute(
        f"""CREATE OR REPLACE TEMP TABLE odd_moments AS
        SELECT DISTINCT written, CASE WHEN utc_offset IS NULL THEN wall_time
            ELSE timezone({literal(timezone)}, timezone('UTC', wall_time - utc_offset)) END AS moment
        FROM (SELECT *, midnight + since_midnight + to_microseconds(rpad(fraction, 6, '0')::BIGINT) AS wall_time
              FROM date_parts JOIN days USING (day) JOIN clocks USING (clock))"""
    )


def _refuse_half_converted(days: list[_Day], files: Mapping[int, RawTable]) -> None:
    """A spreadsheet that expects the month first turns 05/01/2026 into 1 May, and leaves 30/01/2026 as text."""
    for (file, header), group in groupby(days, lambda day: (day.file, day.header)):
        in_column = list(group)
        texts = [day for day in in_column if reading(day.text)]
        iso = [day.text for day in in_column if day.text[4:5] == "-" and day.text < "2100"]
        # Saved from the spreadsheet as CSV, it shows only in that no ISO date has a day above 12.
        telltale = all(text[8:] <= "12" for text in iso) and all(reading(day.text) != "either" for day in texts)
        if texts and iso and (files[file].has_date_cells or telltale):
            raise CdssError(
                f"{_where(texts[0], files)} is text, while other dates in {header}, such as {iso[0]}, are not written "
                "so. A spreadsheet may have swapped their day and month. Check them, and write all as 2026-01-31."
            )


def _where(day: _Day, files: Mapping[int, RawTable]) -> str:
    return f"{files[day.file].name}, row {day.row}: {repr(day.text[:40])[1:-1]}"
