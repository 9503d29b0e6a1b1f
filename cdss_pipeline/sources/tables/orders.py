"""Clinicians' orders: pauses, days off, numbers, session lengths and games to keep."""

import re
from collections.abc import Sequence

from cdss_pipeline.errors import CdssError
from cdss_pipeline.messages import listed
from cdss_pipeline.sources.cells.fields import PATIENT_ID, Field, Rule, all_blank, named
from cdss_pipeline.sources.cells.headers import spare_columns
from cdss_pipeline.sources.cells.kinds import Kind
from cdss_pipeline.sources.files.strays import ORDER_LIKE
from cdss_pipeline.sources.raw import RawTable
from cdss_pipeline.sources.tables.directives import FROM, PERIOD, REASON, SAME_PERIOD, UNTIL, stage_directives
from cdss_pipeline.sources.tables.intake import Intake
from cdss_pipeline.sources.tables.precedence import require_known_order, same_day
from cdss_pipeline.sources.tables.session_rules import LONGEST_SESSION
from cdss_pipeline.spelling import spelling
from cdss_pipeline.warehouse.sql import column

MAX_PROTOCOLS = 10_000
# A smaller number is surely in minutes.
SHORTEST_SESSION = 30

PAUSE = named("PAUSE", Kind.FLAG, optional=True)
DAYS_OFF = named("DAYS_OFF", Kind.WEEKDAYS, optional=True)
PER_DAY = named("PROTOCOLS_PER_DAY", Kind.INTEGER, optional=True, like="PERDAY|DAILY")
PER_WEEK = named("PROTOCOLS_PER_WEEK", Kind.INTEGER, optional=True, like="PERWEEK|WEEKLY")
SECONDS = named("SESSION_SECONDS", Kind.SECONDS, optional=True, like="SECONDS|MINUTES|DURATION|LENGTH")
KEEP = named("KEEP", Kind.PROTOCOLS, optional=True, like="^(PROTOCOL|GAME)(ID)?S?$")
INSTRUCTIONS = (PAUSE, DAYS_OFF, PER_DAY, PER_WEEK, SECONDS, KEEP)
_FIELDS = (PATIENT_ID, FROM, UNTIL, *INSTRUCTIONS, REASON, named("ORDERED_BY", Kind.TEXT, optional=True))
# Kept, the earlier order would come back into force when a still later file ends this one.
_WHOLLY_OVERRULED = f"""({same_day(FROM)} AND later.problems IS NULL
    AND coalesce(later.until_date, 'infinity') >= coalesce(earlier.until_date, 'infinity'))"""


def _between(field: Field, least: int, most: int, remedy: str) -> Rule:
    return Rule(field, f"{field.name} NOT BETWEEN {least} AND {most}", f"outside {least} to {most:,}; {remedy}")


_RULES = (
    *(field.unreadable() for field in INSTRUCTIONS),
    _between(PER_DAY, 1, MAX_PROTOCOLS, "for no therapy, use PAUSE"),
    _between(PER_WEEK, 1, MAX_PROTOCOLS, "for no therapy, use PAUSE"),
    _between(SECONDS, SHORTEST_SESSION, LONGEST_SESSION, "give it in seconds"),
    Rule(
        KEEP,
        "NOT list_has_all((SELECT list(protocol_id) FROM protocols), keep)",
        "naming a protocol that is not in the catalogue",
    ),
    Rule(
        PAUSE,
        f"(NOT pause OR {PAUSE.blank}) AND {all_blank(INSTRUCTIONS[1:])}",
        "not 1, and the order says nothing else; to lift an order, give it an UNTIL_DATE",
    ),
)


def refuse_orders_in(raw: RawTable, fields: Sequence[Field]) -> None:
    """A column that gives an order must be one that is read."""
    for header in spare_columns(raw, fields).values():
        if ORDER_LIKE.search(spelling(header)):
            columns = listed(field.headers[0] for field in INSTRUCTIONS)
            raise CdssError(
                f"{raw.name}: the column {header!r} would not be read. Orders go in the orders table, such as "
                f"orders.csv, under {columns}. If it is no order, rename or remove it."
            )
        if re.search("^(EXCLUDED?|BARRED)(PROTOCOL|GAME)|^EXCLUSIONS$", spelling(header)):
            raise CdssError(f"{raw.name}: the column {header!r} would not be read. Move it to the exclusions table.")


def load_orders(intake: Intake, raws: Sequence[RawTable]) -> None:
    db = intake.db
    for raw in raws:
        refuse_orders_in(raw, _FIELDS)
    given = ", ".join(f"NOT {field.blank}" for field in INSTRUCTIONS[1:])
    stage_directives(intake, "order", raws, _FIELDS, _RULES, f"[coalesce(pause, NOT {PAUSE.blank}), {given}] AS given")
    require_known_order(intake.loader, raws, "order_rows", "patient_id, from_date")
    db.execute(
        f"""-- A later file may end an order, correct a bad one, or give it other numbers.
        DELETE FROM order_rows earlier USING order_rows later
        WHERE earlier.file < later.file AND earlier.patient_id = later.patient_id AND earlier.given = later.given
          AND {SAME_PERIOD} AND {_same_values(DAYS_OFF, KEEP)}
          AND ({_same_values(PER_DAY, PER_WEEK, SECONDS)} OR {_WHOLLY_OVERRULED});

        INSERT INTO orders BY NAME
        SELECT * EXCLUDE (last_row), row_number() OVER (PARTITION BY patient_key ORDER BY last_row) AS place
        FROM (
            SELECT patient_key, {PERIOD},
                   coalesce(pause, false) AS pause, coalesce(days_off, []) AS days_off, protocols_per_day,
                   protocols_per_week, session_seconds, coalesce(keep, []) AS keep, reason, ordered_by,
                   max((file, row)) AS last_row
            FROM order_rows JOIN planned USING (patient_id) WHERE problems IS NULL GROUP BY ALL
        ) ORDER BY patient_key, place"""
    )
    intake.reject("orders", "order_rows")
    kept = "SELECT unnest(keep) FROM orders"
    if barred := column(db, f"SELECT protocol_id FROM protocols WHERE NOT allowed AND protocol_id IN ({kept})"):
        message = f"orders: KEEP names {listed(barred)}, which is never proposed while it is not on the whitelist."
        intake.findings.add("orders", "warning", message)


def _same_values(*fields: Field) -> str:
    """But for those that were wrong."""
    return " AND ".join(
        f"(earlier.{field.name} IS NOT DISTINCT FROM later.{field.name} OR {field.faulted('earlier')})"
        for field in fields
    )
