"""What a step is given."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import TypeVar

import numpy as np
import pyarrow as pa

from cdss_pipeline.arrays import Floats, Ints
from cdss_pipeline.settings import Settings
from cdss_pipeline.steps.batch import Batch, split_cohort
from cdss_pipeline.warehouse.schema import Table
from cdss_pipeline.warehouse.sql import Db, column
from cdss_pipeline.warehouse.weekly_tables import DUE_PATIENTS
from cdss_pipeline.warehouse.work import Work
from cdss_pipeline.weeks import Weeks

Result = TypeVar("Result")
MAX_THREADS = 8


@dataclass
class Context:
    work: Work
    settings: Settings
    today: date
    weeks: Weeks
    has_prescribed: bool = False

    @cached_property
    def protocols(self) -> Ints:
        """The allowed protocols in order of id: the columns of every array."""
        return np.array(column(self.work.db, "SELECT protocol_id FROM protocols WHERE allowed ORDER BY ALL"), np.int32)

    @cached_property
    def _batches(self) -> list[Batch]:
        db = self.work.db
        due = db.sql(f"FROM due_patients WHERE {self.weeks.sql} ORDER BY patient_key, week").to_arrow_table()
        parts = split_cohort(due, len(self.protocols))
        return [
            Batch(self.work.cursor(), self.settings, self.today, self.weeks, self.protocols, *part) for part in parts
        ]

    def map_batches(self, function: Callable[[Batch], Result]) -> list[Result]:
        """Batches of patients fit the processor's cache, and share out among its cores."""
        with ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_THREADS)) as pool:
            return list(pool.map(lambda batch: function(self._refreshed(batch)), self._batches))

    def _refreshed(self, batch: Batch) -> Batch:
        self.work.see_all(batch.db)  # Files may have been attached since the batch was made.
        return batch

    def forget(self, table: Table) -> None:
        """Drop what was read from a table, because it has changed or is no longer needed."""
        if table is DUE_PATIENTS:
            vars(self).pop("_batches", None)
        for batch in vars(self).get("_batches", ()):
            batch.memory.pop(table.name, None)


def per_batch(function: Callable[[Batch], pa.Table]) -> Callable[[Context], pa.Table]:
    return lambda context: pa.concat_tables(context.map_batches(function))


def attribute_matrix(db: Db, *, allowed_only: bool) -> tuple[Ints, Floats]:
    """The protocols in order of id, and their attributes in the order of `deficits`."""
    rows = db.execute(
        f"""SELECT protocol_id, list(attribute ORDER BY subscale) FROM protocol_attributes
        {"SEMI JOIN (FROM protocols WHERE allowed) USING (protocol_id)" if allowed_only else ""}
        GROUP BY protocol_id ORDER BY protocol_id"""
    ).fetchall()
    return np.array([row[0] for row in rows], np.int32), np.array([row[1] for row in rows], np.float64)
