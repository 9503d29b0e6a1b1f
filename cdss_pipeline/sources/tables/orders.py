"""Clinicians' orders: pauses, days off, numbers, session lengths and games to keep."""

from collections.abc import Sequence

from cdss_pipeline.messages import listed
from cdss_pipeline.sources.cells import Kind
from cdss_pipeline.sources.findings import Findings
from cdss_pipeline.sources.loader import PATIENT_ID, Field, Loader, Rule, named, row_shape
from cdss_pipeline.sources.raw import RawTable
from cdss_pipeline.sources.tables.directives import FROM, PERIOD_RULES, REASON, UNTIL, keep_planned, reject_directives
from cdss_pipeline.warehouse.sql import column

MAX_PROTOCOLS = 10_000
# A smaller number is surely in minutes.
SHORTEST_SESSION, LONGEST_SESSION = 30, 86_400

PAUSE = named("PAUSE", Kind.FLAG, optional=True)
DAYS_OFF = named("DAYS_OFF", Kind.WEEKDAYS, optional=True)
PER_DAY = named("PROTOCOLS_PER_DAY", Kind.INTEGER, optional=True)
PER_WEEK = named("PROTOCOLS_PER_WEEK", Kind.INTEGER, optional=True)
SECONDS = named("SESSION_SECONDS", Kind.INTEGER, optional=True)
KEEP = named("KEEP", Kind.PROTOCOLS, optional=True)
INSTRUCTIONS = (PAUSE, DAYS_OFF, PER_DAY, PER_WEEK, SECONDS, KEEP)
_FIELDS = (PATIENT_ID, FROM, UNTIL, *INSTRUCTIONS, REASON, named("ORDERED_BY", Kind.TEXT, optional=True))


def _between(field: Field, least: int, most: int, remedy: str) -> Rule:
    return Rule(field, f"{field.name} NOT BETWEEN {least} AND {most}", f"outside {least} to {most:,}; {remedy}")


_RULES = (
    *PERIOD_RULES,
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
        f"(NOT pause OR {PAUSE.blank}) AND {' AND '.join(field.blank for field in INSTRUCTIONS[1:])}",
        "not 1, and the order says nothing else; to lift an order, give it an UNTIL_DATE",
    ),
)


def load_orders(loader: Loader, raws: Sequence[RawTable], findings: Findings) -> None:
    db = loader.db
    given = ", ".join(f"NOT {field.blank}" for field in INSTRUCTIONS[1:])
    shape = row_shape(_FIELDS, _RULES, f"[coalesce(pause, NOT {PAUSE.blank}), {given}] AS given")
    loader.load("order_rows", raws, _FIELDS, shape)
    keep_planned(loader, "order", findings)
    db.execute(
        f"""-- A later file may end an order, or correct a bad one.
        DELETE FROM order_rows earlier USING order_rows later
        WHERE earlier.file < later.file AND earlier.patient_id = later.patient_id AND earlier.given = later.given
          AND earlier.from_date::DATE IS NOT DISTINCT FROM later.from_date::DATE
          AND (earlier.problems IS NOT NULL OR ({_same_values()}));

        INSERT INTO orders BY NAME
        SELECT * EXCLUDE (last_row), row_number() OVER (PARTITION BY patient_key ORDER BY last_row) AS place
        FROM (
            SELECT patient_key, from_date::DATE AS from_date, until_date::DATE AS until_date,
                   coalesce(pause, false) AS pause, coalesce(days_off, []) AS days_off, protocols_per_day,
                   protocols_per_week, session_seconds, coalesce(keep, []) AS keep, reason, ordered_by,
                   max((file, row)) AS last_row
            FROM order_rows JOIN planned USING (patient_id) WHERE problems IS NULL GROUP BY ALL
        ) ORDER BY patient_key, place"""
    )
    reject_directives(db, "order", findings)
    kept = "SELECT unnest(keep) FROM orders"
    if barred := column(db, f"SELECT protocol_id FROM protocols WHERE NOT allowed AND protocol_id IN ({kept})"):
        message = f"orders: KEEP names {listed(barred)}, which is never proposed while it is not on the whitelist."
        findings.add("orders", "warning", message)


def _same_values() -> str:
    return " AND ".join(f"earlier.{field.name} IS NOT DISTINCT FROM later.{field.name}" for field in INSTRUCTIONS[1:])
