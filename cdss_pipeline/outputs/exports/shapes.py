"""Exported tables have no lists: each becomes named columns, or a table with a row for each item."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cdss_pipeline.planning.outcomes import FLAGS
from cdss_pipeline.warehouse.input_tables import PROTOCOLS
from cdss_pipeline.warehouse.schema import PROTOCOL, Column, Table
from cdss_pipeline.warehouse.sql import identifier, literal
from cdss_pipeline.weeks import WEEKDAYS

_PROTOCOL_NAME = PROTOCOLS.values[0]
# The lists of weekdays, with how their columns' names begin and what each says of its day.
_WEEKDAY_LISTS = {
    "days": ("on", "Whether the protocol is proposed for"),
    "prior_days": ("prior", "Whether the prior plan had the protocol on"),
    "days_off": ("off", "Whether an order allows no therapy on"),
}
_PROTOCOL_LISTS = {
    "excluded": "a protocol that is barred for a patient in a week",
    "pinned": "a protocol that an order keeps in a patient's plan",
    "unkept": "a protocol that an order keeps, but that is excluded or not allowed",
}
_EXPORTED_ELSEWHERE = {"deficits"}  # As `patient_deficits`.


@dataclass(frozen=True)
class Sheet:
    """A table as it is exported, and the query for its rows."""

    table: Table
    query: str


def sheets_of(table: Table, rows: str) -> Iterator[Sheet]:
    """`rows` is a query with the table's declared columns."""
    cells = [cell for column in table.values for cell in _flattened(column)]
    if PROTOCOL in table.key:
        cells.insert(0, (_PROTOCOL_NAME, _PROTOCOL_NAME.name))
        rows = f"FROM ({rows}) LEFT JOIN protocols USING (protocol_id)"
    selected = [*(column.name for column in table.key), *(f"{sql} AS {identifier(c.name)}" for c, sql in cells)]
    order = ", ".join(column.name for column in table.key) or "ALL"
    flat = Table(table.name, table.row, table.key, tuple(column for column, _ in cells))
    yield Sheet(flat, f"SELECT {', '.join(selected)} FROM ({rows}) ORDER BY {order}")

    for column in table.values:
        if row := _PROTOCOL_LISTS.get(column.name):
            items = Table(f"{column.name}_protocols", row, (*table.key, PROTOCOL), ())
            yield from sheets_of(items, f"SELECT week, patient_id, unnest({column.name}) AS protocol_id FROM ({rows})")


def codebook(sheets: Sequence[Sheet]) -> Sheet:
    """From the same declarations as the tables."""
    table = Table(
        "codebook",
        "a column of an exported table",
        (),
        (
            Column("table", "VARCHAR", "The file or the sheet"),
            Column("one_row_is", "VARCHAR", "What one of its rows is"),
            Column("column", "VARCHAR", "The column"),
            Column("type", "VARCHAR", "Its type"),
            Column("key", "BOOLEAN", "Whether it is one of the columns that tell rows apart"),
            Column("meaning", "VARCHAR", "What it holds. NULL is an empty cell"),
        ),
    )
    rows = (
        f"""({literal(each.name)}, {literal(each.row)}, {literal(column.name)}, '{column.type}', {column in each.key},
        {literal(column.meaning)})"""
        for each in (sheet.table for sheet in sheets)
        for column in each.columns
    )
    return Sheet(table, f"FROM (VALUES {', '.join(rows)}) codebook({table.names})")


def _flattened(column: Column) -> list[tuple[Column, str]]:
    """The columns that stand for it, each with its SQL."""
    days = [(number, day, day.lower()) for number, day in enumerate(WEEKDAYS)]
    if column.name in _WEEKDAY_LISTS:
        prefix, meaning = _WEEKDAY_LISTS[column.name]
        return [
            (Column(f"{prefix}_{name}", "BOOLEAN", f"{meaning} {day}"), f"list_contains({column.name}, {number})")
            for number, day, name in days
        ]
    if column.name == "per_day":
        return [
            (Column(f"protocols_on_{name}", "INTEGER", f"The dose's protocols on {day}"), f"per_day[{number + 1}]")
            for number, day, name in days
        ]
    if column.name == "flags":
        return [
            (Column(f"flag_{flag}", "BOOLEAN", f"Flagged for the reviewer: {when}"), f"list_contains(flags, '{flag}')")
            for flag, when in FLAGS.items()
        ]
    if column.name in (*_PROTOCOL_LISTS, *_EXPORTED_ELSEWHERE):
        return []
    return [(column, identifier(column.name))]
