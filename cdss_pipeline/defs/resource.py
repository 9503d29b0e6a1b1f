"""The one resource: a cohort's data folder and home."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from datetime import date
from pathlib import Path
from typing import Self

import dagster as dg
import pyarrow as pa
from pydantic import Field, PrivateAttr

from cdss_pipeline.engine.asset import ComputedAsset
from cdss_pipeline.engine.attempts import attempting
from cdss_pipeline.engine.graph import computed_assets
from cdss_pipeline.engine.run import Run, home_run, scratch_run
from cdss_pipeline.errors import CdssError
from cdss_pipeline.home import Home
from cdss_pipeline.settings import load_settings
from cdss_pipeline.warehouse.input_tables import INPUT_TABLES
from cdss_pipeline.warehouse.results import open_results
from cdss_pipeline.warehouse.sql import Db
from cdss_pipeline.weeks import Weeks


class CdssResource(dg.ConfigurableResource):  # type: ignore[type-arg]
    """A cohort's data folder, and the home that holds its results."""

    data: str = Field(description="The data folder")
    home: str = Field(description="The home, which holds cdss.duckdb")
    show_patients: bool = Field(default=False, description="Whether patients' ids and rows may enter the event log")

    _held: ExitStack = PrivateAttr()
    _run: Run | None = PrivateAttr(default=None)

    @contextmanager
    def results(self) -> Iterator[Db]:
        """A read-only connection to what is published. It never waits for a run, and no run waits for it."""
        with open_results(Home(Path(self.home))) as results:
            yield results.db

    def rows(self, asset: str, week: date | str | None = None) -> pa.Table:
        """An input or computed asset's rows from the input as it is now, by default for the current week.

        The home is not changed.
        """
        tables = {table.name: table for table in (*INPUT_TABLES, *computed_assets())}
        if not (table := tables.get(asset)):
            raise CdssError(f"There is no input or computed asset {asset!r}. Choose from {', '.join(tables)}.")
        with scratch_run(Path(self.data), load_settings(Path(self.data)), Home(Path(self.home))) as run:
            run.choose(Weeks.holding(date.fromisoformat(str(week or run.today))))
            run.read_inputs().findings.raise_errors()
            run.compute([table] if isinstance(table, ComputedAsset) else [])
            return run.db.sql(table.readable()).to_arrow_table()

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Self]:
        with ExitStack() as self._held:
            yield self

    def take_turn(self, on_wait: Callable[[str], object], publishing: Weeks | None) -> Run:
        """The run that this process's steps share. From the first of them to the last it has the home to itself."""
        if not self._run:
            self._run = self._held.enter_context(self.open_run(on_wait))
            if publishing:
                self._held.enter_context(attempting(Home(Path(self.home)), publishing))
        return self._run

    def open_run(self, on_wait: Callable[[str], object]) -> AbstractContextManager[Run]:
        return home_run(Path(self.data), Home(Path(self.home)), on_wait, steps_apart=True)

    def may_name_patients(self, instance: dg.DagsterInstance) -> bool:
        return self.show_patients

    def on_failure(self, reason: str) -> None:
        """For a caller that runs the job in its own process."""
