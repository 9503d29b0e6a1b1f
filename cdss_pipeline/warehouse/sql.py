"""Connections, and the quoting that keeps users' text as text."""

from collections.abc import Iterable
from datetime import date
from pathlib import Path
from typing import Any

import duckdb

Db = duckdb.DuckDBPyConnection


def connect() -> Db:
    """An in-memory database to attach files to, which never downloads an extension or spills to the current folder."""
    db = duckdb.connect(config={"autoinstall_known_extensions": False, "python_enable_replacements": False})
    db.execute("SET enable_progress_bar = false; SET temp_directory = ''")
    return db


def literal(value: object) -> str:
    return "'" + str(value).replace("'", "''").replace("\0", "") + "'"


def dates(days: Iterable[date]) -> str:
    return ", ".join(f"DATE '{day}'" for day in days)


def among(patients: Iterable[str] | None) -> str:
    """A condition on `patient_id`. None is everyone."""
    return "true" if patients is None else f"patient_id IN ({', '.join(map(literal, patients)) or 'NULL'})"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def attach(db: Db, path: Path, name: str, options: str = "READ_ONLY") -> None:
    db.execute(f"ATTACH {literal(path.absolute())} AS {name} ({options})")


def discard_log(path: Path) -> None:
    """A database file's log would otherwise be replayed into its successor."""
    for leftover in path.parent.glob(f"{path.name}.wal*"):
        leftover.unlink()


def scalar(db: Db, query: str, *parameters: object) -> Any:
    return db.execute(query, parameters).fetchall()[0][0]


def column(db: Db, query: str, *parameters: object) -> list[Any]:
    return [row[0] for row in db.execute(query, parameters).fetchall()]
