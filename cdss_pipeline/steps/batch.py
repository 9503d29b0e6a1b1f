"""Some patients' weeks as arrays: a row per plan (a due patient in a week), a column per allowed protocol."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cdss_pipeline.arrays import NONE, Floats, Ints, Mask
from cdss_pipeline.settings import Settings
from cdss_pipeline.warehouse.schema import PROTOCOL, Column, Table
from cdss_pipeline.warehouse.sql import Db
from cdss_pipeline.weeks import Weeks

BATCH_SIZE = 2_000_000  # Array cells and history rows together.
KEYS_PER_BATCH = 1 << 16  # What the history's sort key has room for.
_SESSIONS_PER_DAY = 5  # Only an estimate, for sizing batches.
_EPOCH = date(1970, 1, 1)

Array = NDArray[Any]
Content = TypeVar("Content")


def day_number(day: date) -> int:
    return (day - _EPOCH).days


def split_cohort(due: pa.Table, protocols: int) -> list[tuple[range, pa.Table]]:
    """Whole patients in each part. The parts' key ranges cover every key, so that no stored row goes unseen."""
    keys = due["patient_key"].to_numpy()
    last_plans = np.flatnonzero(np.diff(keys, append=NONE))
    enrolled = pc.days_between(due["start_date"], due["plan_start"]).to_numpy()[last_plans]
    size = (last_plans + 1) * protocols + np.cumsum(enrolled * _SESSIONS_PER_DAY)
    part = size // BATCH_SIZE + keys[last_plans] // KEYS_PER_BATCH
    cuts = last_plans[np.flatnonzero(np.diff(part))] + 1
    rows, bounds = [0, *cuts, len(keys)], [0, *keys[cuts], 2**31 - 1]
    return [(range(bounds[i], bounds[i + 1]), due[rows[i] : rows[i + 1]]) for i in range(len(rows) - 1)]


@dataclass(frozen=True)
class Rows:
    """Stored rows, and where each belongs in the arrays: NONE if it has no such plan or column."""

    values: dict[str, Array]
    plan: Ints
    column: Ints
    shape: tuple[int, int]

    @cached_property
    def placed(self) -> Mask:
        placed: Mask = (self.plan != NONE) & (self.column != NONE)
        return placed

    @cached_property
    def _cells(self) -> Ints:
        # Rows with no place go to a spare cell at the end.
        return np.where(self.placed, self.plan.astype(np.intp) * self.shape[1] + self.column, NONE)

    def spread(self, values: Array, fill: float) -> Array:
        cells = np.full(self.shape[0] * self.shape[1] + 1, fill, dtype=values.dtype)
        cells[self._cells] = values
        return cells[:-1].reshape(self.shape)

    def __getitem__(self, name: str) -> Array:
        """A column as an array. NULL, and a cell with no row, is NaN, or NONE, or 0 for days and booleans."""
        return self.spread(self.values[name], {"f": np.nan, "i": NONE}.get(self.values[name].dtype.kind, 0))

    @cached_property
    def present(self) -> Mask:
        return self.spread(self.placed, False)


@dataclass
class Batch:
    db: Db
    settings: Settings
    today: date
    weeks: Weeks
    protocols: Ints
    keys: range
    due: pa.Table
    memory: dict[str, Any] = field(default_factory=dict)

    @property
    def scope(self) -> str:
        return f"patient_key >= {self.keys.start} AND patient_key < {self.keys.stop}"

    def numbers(self, name: str) -> Ints:
        """A column of `due_patients`; dates are days since 1970."""
        return np.asarray(self.due[name].cast(pa.int32()))

    @cached_property
    def week_index(self) -> Ints:
        return (self.numbers("week") - day_number(self.weeks.first)) // 7

    @cached_property
    def held(self) -> Mask:
        return np.asarray(self.due["reason"].is_valid())

    @cached_property
    def available(self) -> Mask:
        available = np.repeat(~self.held[:, None], len(self.protocols), axis=1)
        excluded = self.due["excluded"]
        columns = self.column_of(np.asarray(pc.list_flatten(excluded)))
        available[np.asarray(pc.list_parent_indices(excluded))[columns != NONE], columns[columns != NONE]] = False
        return available

    def deficits(self, subscales: int) -> Floats:
        """NaN where never measured."""
        deficits = np.full((len(self.due), subscales), np.nan)
        known = self.due["deficits"]
        deficits[np.asarray(known.is_valid())] = np.asarray(pc.list_flatten(known)).reshape(-1, subscales)
        return deficits

    def column_of(self, protocol_ids: Ints) -> Ints:
        found = pc.index_in(pa.array(protocol_ids.ravel(), pa.int32()), pa.array(self.protocols)).fill_null(NONE)
        return np.asarray(found).reshape(protocol_ids.shape)

    def plan_of(self, patient_keys: Ints, week_index: Ints) -> Ints:
        own = self.numbers("patient_key")
        low, high = (own[0] - 1, own[-1] + 1) if len(own) else (0, 0)
        plans = np.full((high - low + 1, len(self.weeks)), NONE, np.int32)
        plans[own - low, self.week_index] = np.arange(len(own))
        found: Ints = plans[np.clip(patient_keys, low, high) - low, week_index]
        return found

    def remembered(self, table: Table, read: Callable[[], Content]) -> Content:
        """A table is read once, by its checks or its first reader, until it is forgotten."""
        if table.name not in self.memory:
            self.memory[table.name] = read()
        content: Content = self.memory[table.name]
        return content

    def read(self, table: Table) -> Rows:
        """The numbers in this batch's rows of a weekly table. A table with no protocol gives one column."""
        return self.remembered(table, lambda: self._read(table))

    def _read(self, table: Table) -> Rows:
        values = self.fetch(
            f"""SELECT ((week - DATE '{self.weeks.first}') // 7)::SMALLINT AS week_index,
                       {", ".join(filter(None, map(_as_number, table.columns)))}
            FROM {table.name} WHERE {self.weeks.sql} AND {self.scope}"""
        )
        plan = self.plan_of(values["patient_key"], values["week_index"])
        if PROTOCOL in table.key:
            return Rows(values, plan, self.column_of(values["protocol_id"]), self.available.shape)
        return Rows(values, plan, np.zeros_like(plan), (len(self.due), 1))

    def fetch(self, query: str) -> dict[str, Array]:
        return {name: np.asarray(values) for name, values in self.db.sql(query).fetchnumpy().items()}

    def table(self, cells: Mask, **arrays: Array) -> pa.Table:
        """A row for each true cell."""
        chosen = np.flatnonzero(cells)
        plans = np.repeat(np.arange(len(cells)), np.count_nonzero(cells, axis=1))
        columns = chosen - plans * cells.shape[1]
        values = {name: array.take(chosen) for name, array in arrays.items()}
        return self.rows(plans, protocol_id=self.protocols[columns], **values)

    def rows(self, plans: Ints, **values: Array) -> pa.Table:
        """Rows of these plans."""
        keys = {name: self.due[name].take(plans) for name in ("week", "patient_key")}
        return pa.table(keys | {name: nullable(array) for name, array in values.items()})

    def ids(self, columns: Ints) -> Ints:
        return np.where(columns == NONE, NONE, self.protocols[columns])


def nullable(values: Array) -> pa.Array:
    """NaN and NONE become NULL."""
    missing = np.isnan(values) if values.dtype.kind == "f" else values == NONE
    if not missing.any():
        return pa.array(values)
    valid = pa.py_buffer(np.packbits(~missing, bitorder="little"))  # Several times faster than `mask=`.
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [valid, pa.array(values).buffers()[1]])


def _as_number(column: Column) -> str | None:
    name, sql_type = column.stored_name, column.stored_type
    fill = {"DOUBLE": "'NaN'", "BOOLEAN": "false", "UTINYINT": "0", "INTEGER": NONE, "TINYINT": NONE}.get(sql_type)
    return None if fill is None else f"coalesce({name}, ({fill})::{sql_type}) AS {name}"
