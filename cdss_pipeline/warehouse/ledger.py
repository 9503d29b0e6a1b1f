"""What each working table was made from, week by week, and whether its checks passed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from cdss_pipeline.warehouse.schema import Table
from cdss_pipeline.warehouse.sql import Db
from cdss_pipeline.weeks import Weeks

DDL = "CREATE TABLE ledger (name VARCHAR, week DATE, version VARCHAR, basis VARCHAR, checked BOOLEAN)"
WHOLE = date.min  # The "week" of a table that has no weeks.


@dataclass(frozen=True)
class Entry:
    version: str
    """Differs whenever the rows may."""
    basis: str
    """A hash of the release, the settings and the upstream versions."""
    checked: bool = False


Entries = dict[tuple[str, date], Entry]


def read(db: Db, weeks: Weeks) -> Entries:
    rows = db.execute(f"FROM ledger WHERE {weeks.sql} OR week = DATE '{WHOLE}'").fetchall()
    return {(name, week): Entry(*entry) for name, week, *entry in rows}


def record(db: Db, table: Table, entries: Mapping[date, Entry]) -> None:
    rows = (
        f"('{table.name}', DATE '{week}', '{entry.version}', '{entry.basis}', {entry.checked})"
        for week, entry in entries.items()
    )
    db.execute(f"DELETE FROM ledger WHERE {_scope(table, list(entries))}; INSERT INTO ledger VALUES {', '.join(rows)}")


def mark_checked(db: Db, table: Table, weeks: Sequence[date], failed: set[date]) -> None:
    passed = f"NOT list_contains({list(map(str, failed))}::DATE[], week)"
    db.execute(f"UPDATE ledger SET checked = {passed} WHERE {_scope(table, weeks)}")


def forget(db: Db, tables: Sequence[Table]) -> None:
    db.execute(f"DELETE FROM ledger WHERE name IN {[table.name for table in tables]}")


def _scope(table: Table, weeks: Sequence[date]) -> str:
    return f"name = '{table.name}' AND week BETWEEN DATE '{min(weeks)}' AND DATE '{max(weeks)}'"
