"""How a table is declared. DDL, Dagster's schemas, key checks and the data dictionary all come from this."""

from dataclasses import dataclass, field, replace
from enum import IntEnum

from cdss_pipeline.warehouse.sql import identifier


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    meaning: str
    sources: tuple[str, ...] = ()
    """The `table.column`s that it is computed from."""
    compact: tuple[str, str] | None = field(default=None, kw_only=True)
    """Name and type in the working tables, where a number is much faster than text or a list."""

    words: tuple[str, ...] = field(default=(), kw_only=True)
    """What the stored numbers 0, 1, 2… stand for."""

    def of(self, *sources: str) -> "Column":
        return replace(self, sources=sources)

    @property
    def stored_name(self) -> str:
        return self.compact[0] if self.compact else self.name

    @property
    def stored_type(self) -> str:
        return self.compact[1] if self.compact else self.type


def choice(name: str, words: type[IntEnum], meaning: str) -> Column:
    names = [word.name for word in words]
    meaning = f"{meaning}: {', '.join(f'`{word}`' for word in names)}"
    return Column(name, "VARCHAR", meaning, compact=(name, "TINYINT"), words=tuple(names))


def weekdays(name: str, meaning: str) -> Column:
    return Column(name, "INTEGER[]", f"{meaning}, sorted; 0 is Monday", compact=(f"{name}_bits", "UTINYINT"))


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    row: str
    """What one row is."""
    key: tuple[Column, ...]
    values: tuple[Column, ...]

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.key + self.values

    @property
    def names(self) -> str:
        return ", ".join(identifier(column.name) for column in self.columns)

    @property
    def definition(self) -> str:
        return ", ".join(f"{identifier(column.name)} {column.type}" for column in self.columns)

    @property
    def stored_definition(self) -> str:
        return ", ".join(f"{identifier(column.stored_name)} {column.stored_type}" for column in self.columns)

    @property
    def stored_nulls(self) -> str:
        return ", ".join(f"NULL::{column.stored_type} AS {identifier(column.stored_name)}" for column in self.columns)

    def readable(self, stored_rows: str | None = None) -> str:
        """A query that shows working rows as they are declared."""
        selected, joins = [], []
        for column in self.columns:
            name = identifier(column.name)
            if column.stored_name == "patient_key":
                selected.append("patient_keys.patient_id")
                joins.append("JOIN patient_keys USING (patient_key)")
            elif column.stored_name.endswith("_bits"):
                selected.append(f"{name}.weekdays AS {name}")
                joins.append(f"JOIN day_sets {name} ON {name}.bits = stored.{column.stored_name}")
            elif column.words:
                cases = " ".join(f"WHEN {code} THEN '{word}'" for code, word in enumerate(column.words))
                selected.append(f"CASE stored.{name} {cases} END AS {name}")
            else:
                selected.append(f"stored.{name}::{column.type} AS {name}")
        return f"SELECT {', '.join(selected)} FROM {stored_rows or self.name} stored {' '.join(joins)}"


DAY_SETS = """CREATE TABLE day_sets AS
    SELECT bits::UTINYINT AS bits, [day::INTEGER FOR day IN range(7) IF (bits >> day) & 1 = 1] AS weekdays
    FROM range(128) t(bits)"""

WEEK = Column("week", "DATE", "The Monday of the week in which the plan starts")
PATIENT = Column("patient_id", "VARCHAR", "The patient", compact=("patient_key", "INTEGER"))
PROTOCOL = Column("protocol_id", "INTEGER", "The protocol")
SUBSCALE = Column("subscale", "VARCHAR", "A subscale of `mapping.yaml`")
PLAN_KEY = (WEEK, PATIENT)
PAIR_KEY = (WEEK, PATIENT, PROTOCOL)
