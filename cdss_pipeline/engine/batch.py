"""Some patients' weeks as arrays: a row per plan (a due patient in a week), a column per allowed protocol."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cdss_pipeline.arrays import NONE, Floats, Ints, Mask
from cdss_pipeline.engine.columns import Array, day_number, nullable, numbers, of_patients
from cdss_pipeline.settings import Settings
from cdss_pipeline.warehouse.schema import Table
from cdss_pipeline.warehouse.sql import Db
from cdss_pipeline.weeks import Weeks

BATCH_SIZE = 1_000_000  # Array cells and history rows together.
_SESSIONS_PER_DAY = 5  # Only an estimate, for sizing batches.

Content = TypeVar("Content")


def split_cohort(due: pa.Table, protocols: int) -> list[range]:
    """Ranges of patient keys. Together they cover every key, so that no stored row goes unseen."""
    keys = numbers(due["patient_key"])
    last_plans = np.flatnonzero(np.diff(keys, append=NONE))
    enrolled = (numbers(due["plan_start"]) - numbers(due["start_date"]))[last_plans]
    size = (last_plans + 1) * protocols + np.cumsum(enrolled * _SESSIONS_PER_DAY)
    bounds = [0, *keys[last_plans[np.flatnonzero(np.diff(size // BATCH_SIZE))] + 1], 2**31 - 1]
    return list(map(range, bounds, bounds[1:]))


@dataclass(frozen=True)
class Rows:
    """A weekly table's rows, and where each belongs in the arrays: NONE if it has no such plan or column."""

    table: pa.Table
    week_index: Ints
    plan: Ints
    column: Ints
    shape: tuple[int, ...]
    """Plans × protocols, or just plans for a table with no protocol."""

    @cached_property
    def placed(self) -> Mask:
        placed: Mask = (self.plan != NONE) & (self.column != NONE)
        return placed

    @cached_property
    def present(self) -> Mask:
        return self.spread(self.placed, False)

    @cached_property
    def _cells(self) -> Ints:
        # Rows with no place go to a spare cell at the end.
        return np.where(self.placed, self.plan.astype(np.intp) * int(np.prod(self.shape[1:])) + self.column, NONE)

    def values(self, name: str) -> Array:
        """A column, row by row."""
        return numbers(self.table[name])

    def __getitem__(self, name: str) -> Array:
        """A column as an array. NULL, and a cell with no row, is NaN, or NONE, or 0 for days and booleans."""
        values = self.values(name)
        return self.spread(values, {"f": np.nan, "i": NONE}.get(values.dtype.kind, 0))

    def spread(self, values: Array, fill: float) -> Array:
        cells = np.full(np.prod(self.shape) + 1, fill, dtype=values.dtype)
        cells[self._cells] = values
        return cells[:-1].reshape(self.shape)

    def of_each_plan(self, name: str) -> pa.ChunkedArray:
        """A column of a table with no protocol, in any type; NULL where a plan has no row."""
        return self.table[name].take(nullable(self.spread(np.arange(len(self.table)), NONE)))

    def lists(self, name: str, width: int) -> Floats:
        """A column of lists of one length, as plans × that length; NaN where there is no value."""
        column = self.of_each_plan(name)
        cells = np.full((len(column), width), np.nan)
        cells[np.asarray(column.is_valid())] = np.asarray(pc.list_flatten(column)).reshape(-1, width)
        return cells


@dataclass
class Batch:
    db: Db
    settings: Settings
    weeks: Weeks
    protocols: Ints
    keys: range
    tables: Mapping[str, pa.Table]
    """The whole cohort's rows of what has been computed, each in order of patient."""
    memory: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def due(self) -> pa.Table:
        """The plans, as rows of `due_patients`."""
        return of_patients(self.tables["due_patients"], self.keys)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.due), len(self.protocols)

    def numbers(self, name: str) -> Ints:
        """A column of `due_patients`; dates are days since 1970."""
        return numbers(self.due[name])

    @cached_property
    def week_index(self) -> Ints:
        return self._week_index(self.due)

    def column_of(self, protocol_ids: Ints) -> Ints:
        found = pc.index_in(pa.array(protocol_ids.ravel(), pa.int32()), pa.array(self.protocols))
        return numbers(found).reshape(protocol_ids.shape)

    def ids(self, columns: Ints) -> Ints:
        return np.where(columns == NONE, NONE, self.protocols[columns])

    def listed(self, protocol_lists: pa.ChunkedArray) -> Mask:
        """From a list of protocol ids for each plan."""
        cells = np.zeros(self.shape, bool)
        columns = self.column_of(numbers(pc.list_flatten(protocol_lists)))
        cells[numbers(pc.list_parent_indices(protocol_lists))[columns != NONE], columns[columns != NONE]] = True
        return cells

    def remembered(self, table: Table, derive: Callable[[], Content], what: str = "") -> Content:
        """What is derived from a table is derived once, until the table is forgotten."""
        known = self.memory.setdefault(table.name, {})
        if what not in known:
            known[what] = derive()
        content: Content = known[what]
        return content

    def read(self, table: Table) -> Rows:
        return self.remembered(table, lambda: self._place(of_patients(self.tables[table.name], self.keys)))

    def fetch(self, query: str, **tables: pa.Table) -> pa.Table:
        """The query sees the input tables, and these."""
        with self.db.cursor() as db:
            for name, rows in tables.items():
                db.register(name, rows)
            return db.sql(query).to_arrow_table()

    def table(self, cells: Mask, **arrays: Array) -> pa.Table:
        """A row for each true cell."""
        chosen = np.flatnonzero(cells)
        plans = np.repeat(np.arange(len(cells)), np.count_nonzero(cells, axis=1))
        columns = chosen - plans * cells.shape[1]
        values = {name: array.take(chosen) for name, array in arrays.items()}
        return self.rows(plans, protocol_id=self.protocols[columns], **values)

    def rows(self, plans: Ints | None = None, **values: Array | pa.Array) -> pa.Table:
        """A row for each plan, or for each of these. NaN and NONE become NULL."""
        keys = self.due.select(["week", "patient_key"])
        keys = keys if plans is None else keys.take(plans)
        columns = {name: nullable(array) if isinstance(array, np.ndarray) else array for name, array in values.items()}
        return pa.table({name: keys[name] for name in keys.column_names} | columns)

    def _week_index(self, rows: pa.Table) -> Ints:
        index: Ints = (numbers(rows["week"]) - day_number(self.weeks.first)) // 7
        return index

    def _place(self, rows: pa.Table) -> Rows:
        own, week_index = self.numbers("patient_key"), self._week_index(rows)
        # Patients who are not due fall on the empty first or last line.
        low, high = (own[0] - 1, own[-1] + 1) if len(own) else (0, 0)
        plans = np.full((high - low + 1, len(self.weeks)), NONE, np.int32)
        plans[own - low, self.week_index] = np.arange(len(own))
        plan = plans[np.clip(numbers(rows["patient_key"]), low, high) - low, week_index]
        if "protocol_id" in rows.column_names:
            return Rows(rows, week_index, plan, self.column_of(numbers(rows["protocol_id"])), self.shape)
        return Rows(rows, week_index, plan, np.zeros_like(plan), self.shape[:1])
