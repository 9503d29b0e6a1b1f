"""What an asset is computed in: some weeks that share their settings, the input, and what has been computed so far."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import TypeVar

import numpy as np
import pyarrow as pa

from cdss_pipeline.arrays import Ints
from cdss_pipeline.engine.batch import Batch, split_cohort
from cdss_pipeline.errors import CdssError
from cdss_pipeline.home import Home
from cdss_pipeline.messages import listed
from cdss_pipeline.settings import Settings
from cdss_pipeline.warehouse.allowed import is_allowed
from cdss_pipeline.warehouse.sql import Db, column, scalar
from cdss_pipeline.weeks import Weeks

Part = TypeVar("Part")
Result = TypeVar("Result")
MAX_THREADS = 8
ROWS_AT_ONCE = 10_000_000


def in_parallel(function: Callable[[Part], Result], parts: Sequence[Part]) -> list[Result]:
    if len(parts) == 1:
        return [function(parts[0])]
    with ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_THREADS)) as pool:
        return list(pool.map(function, parts))


@dataclass
class Context:
    db: Db
    """Sees the input tables and the computed assets by name, and also these two:

    `cohort` is the rows of `patients` to plan for, which is all of them unless only some can have changed.
    `allowed_protocols` has the `protocol_id`s that the whitelist, or an amendment, allows in these weeks.
    """
    settings: Settings
    today: date
    weeks: Weeks
    home: Home | None = None
    """The home whose record the input is compared with."""
    provisional: bool = False
    """Whether plans are made before their day, from the sessions so far."""
    believing: bool = False
    """Whether the input is taken as true, so that no doubt is raised about it."""
    tables: dict[str, pa.Table] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.db.execute(
            f"""CREATE OR REPLACE TEMP TABLE allowed_protocols AS
            SELECT protocol_id FROM protocols WHERE {is_allowed(self.settings)}"""
        )
        if unknown := sorted(set(self.settings.allowed_protocols or ()) - set(self.protocols)):
            raise CdssError(
                f"The setting allowed_protocols has {listed(unknown)}, which is not in the catalogue. Correct it."
            )

    @cached_property
    def protocols(self) -> Ints:
        """The allowed protocols in order of id: the columns of every array."""
        return np.array(column(self.db, "FROM allowed_protocols ORDER BY ALL"), np.int32)

    @property
    def anchor_offset(self) -> str:
        """SQL for the days from Monday to a patient's anchor day."""
        return "coalesce(isodow(start_date) - 1, 0)::INTEGER" if self.settings.week_anchor == "enrolment" else "0"

    @property
    def mondays(self) -> str:
        """A query for each `week`."""
        return f"SELECT DATE '{self.weeks.first}' + 7 * i::INTEGER AS week FROM range({len(self.weeks)}) t(i)"

    @cached_property
    def shares(self) -> list[str]:
        """Conditions on `patient_key`, in its order, that split the input so that a query of it fits in memory."""
        rows = max(scalar(self.db, f"SELECT count(*) FROM {table}") for table in ("sessions", "prescriptions"))
        keys = scalar(self.db, "SELECT coalesce(max(patient_key), 0) FROM patient_keys")
        step = keys * ROWS_AT_ONCE // max(rows, ROWS_AT_ONCE) + 1
        return [f"patient_key >= {first} AND patient_key < {first + step}" for first in range(0, keys + 1, step)]

    def fetch(self, query: str) -> pa.Table:
        return self.db.sql(query).to_arrow_table()

    def put(self, name: str, rows: pa.Table) -> None:
        self.forget(name)
        self.tables[name] = rows
        self.db.register(name, rows)
        if name == "due_patients":
            vars(self).pop("_batches", None)

    def drop(self, name: str) -> None:
        self.forget(name)
        del self.tables[name]
        self.db.unregister(name)

    def forget(self, name: str) -> None:
        """Drop the arrays that were derived from a table."""
        for batch in vars(self).get("_batches", ()):
            batch.memory.pop(name, None)

    def map_batches(self, function: Callable[[Batch], Result]) -> list[Result]:
        """Batches of patients fit the processor's cache, and share out among its cores."""
        return in_parallel(function, self._batches)

    @cached_property
    def _batches(self) -> list[Batch]:
        parts = split_cohort(self.tables["due_patients"], len(self.protocols))
        return [Batch(self.db, self.settings, self.weeks, self.protocols, keys, self.tables) for keys in parts]
