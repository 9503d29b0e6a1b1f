"""One run of the graph. Dagster calls it asset by asset; the what-if commands call it with no home to write to."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import groupby
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from cdss_pipeline.engine.asset import ComputedAsset
from cdss_pipeline.engine.checks import CheckResult, describe_failures
from cdss_pipeline.engine.context import Context
from cdss_pipeline.engine.graph import computed_assets
from cdss_pipeline.engine.ledger import Ledger, basis_of
from cdss_pipeline.errors import CdssError
from cdss_pipeline.files import scratch_folder
from cdss_pipeline.home import Home
from cdss_pipeline.settings import Settings, load_settings
from cdss_pipeline.sources.ingest import Snapshot, ingest
from cdss_pipeline.warehouse.erasures import erased_from
from cdss_pipeline.warehouse.readiness import require_ready
from cdss_pipeline.warehouse.sql import Db
from cdss_pipeline.warehouse.work import working_database
from cdss_pipeline.weeks import Weeks, today


class Run:
    def __init__(self, data: Path, settings: Settings, scratch: Path, home: Home | None = None) -> None:
        self.data, self.settings, self.scratch, self.home = data, settings, scratch, home
        self.ledger: Ledger | None = None
        self.db = working_database(scratch)
        """Sees the input tables, and all the run's weeks of each asset computed so far."""
        self.today = today(settings.timezone)
        self.provisional = self.believing = False
        self.files_only = False
        """Whether the data folder is read even if the environment names a database."""
        self.run_id = ""
        self._snapshot: Snapshot | None = None
        self.choose(Weeks.holding(self.today))

    def choose(self, weeks: Weeks, *, only: str | None = None) -> None:
        """Start afresh on these weeks, keeping the input. `only` is a query for the `patient_id`s to plan for."""
        self.weeks, self.only = weeks, only
        self.results: dict[ComputedAsset, list[CheckResult]] = {}
        self._versions: dict[str, str] = {}
        vars(self).pop("contexts", None)

    def read_inputs(self, instead: Callable[[Db], Snapshot] | None = None) -> Snapshot:
        """The input is read afresh by every run, once: from the data folder, or by a function that fills its tables."""
        if not self._snapshot:
            self._snapshot = instead(self.db) if instead else self._ingest()
        return self._snapshot

    @cached_property
    def contexts(self) -> list[Context]:
        """One for each stretch of weeks between amendments."""
        self.read_inputs().findings.raise_errors()
        chosen = f"SEMI JOIN (FROM patient_keys SEMI JOIN ({self.only}) USING (patient_id)) USING (patient_key)"
        self.db.execute(f"CREATE OR REPLACE TABLE cohort AS FROM patients {chosen if self.only else ''}")
        stretches = [(settings, list(days)) for settings, days in groupby(self.weeks, self.settings.for_week)]
        return [self._context(settings, Weeks(days[0], days[-1])) for settings, days in stretches]

    def materialize(self, asset: ComputedAsset) -> None:
        """What it needs and this run lacks is taken from the ledger if that is current, or else computed as well."""
        self.require(dep for dep in asset.deps if isinstance(dep, ComputedAsset))
        self._compute(asset)

    def check(self, asset: ComputedAsset) -> list[CheckResult]:
        """Until an asset has passed, nothing is computed from it."""
        self.require(dep for dep in asset.deps if isinstance(dep, ComputedAsset))
        self._obtain(asset)
        contexts = self.contexts if asset.weekly else self.contexts[:1]
        self.results[asset] = [found for check in asset.checks for each in contexts for found in check.evaluate(each)]
        self._release(asset)
        return self.results[asset]

    def require(self, assets: Iterable[ComputedAsset]) -> None:
        """Have these assets and all that they depend on, current and checked."""
        for asset in assets:
            results = self.results[asset] if asset in self.results else self.check(asset)
            if failures := describe_failures(asset, asset.checks, results):
                raise CdssError(failures)

    def compute(self, assets: Sequence[ComputedAsset] | None = None) -> None:
        """These assets, or by default all."""
        self.require(computed_assets() if assets is None else assets)

    def provide(self, asset: ComputedAsset, rows: pa.Table) -> None:
        """Take these as the asset's rows, with the columns of a working table."""
        for context in self.contexts:
            in_its_weeks = pc.field("week").isin(list(context.weeks))
            context.put(asset.name, self._typed(asset, rows.filter(in_its_weeks) if asset.weekly else rows))
        self._note(asset)

    def discard(self, asset: ComputedAsset) -> None:
        """Free its rows. If it is needed after all, it is computed and checked again."""
        del self.results[asset], self._versions[asset.name]
        self.db.unregister(asset.name)
        for context in self.contexts:
            context.drop(asset.name)

    def rows(self, asset: ComputedAsset) -> pa.Table:
        return pa.concat_tables(
            each.tables[asset.name] for each in (self.contexts if asset.weekly else self.contexts[:1])
        )

    def _ingest(self) -> Snapshot:
        return ingest(self.db, self.data, self.settings, self.today, erased_from(self.home), files_only=self.files_only)

    def _context(self, settings: Settings, weeks: Weeks) -> Context:
        return Context(self.db.cursor(), settings, self.today, weeks, self.home, self.provisional, self.believing)

    def _obtain(self, asset: ComputedAsset) -> None:
        if asset.name in self._versions:
            return
        stored = self.ledger.read(asset, self._basis(asset)) if self.ledger and not asset.reads_home else None
        if stored is None:
            self._compute(asset)
        else:
            self.provide(asset, stored)

    def _compute(self, asset: ComputedAsset) -> None:
        if asset.weekly:
            for context in self.contexts:
                context.put(asset.name, self._typed(asset, asset.compute(context)))
            self._note(asset)
        else:
            whole = self._context(self.contexts[0].settings, self.weeks)
            for name, rows in self.contexts[0].tables.items():
                whole.put(name, rows)
            self.provide(asset, asset.compute(whole))
        if self.ledger:
            self.ledger.write(asset, self.rows(asset), self.weeks, self._basis(asset))

    def _note(self, asset: ComputedAsset) -> None:
        rows = self.rows(asset)
        self.db.register(asset.name, rows)
        self.results.pop(asset, None)
        self._versions[asset.name] = str(sorted(map(str, rows.to_pylist()))) if asset.reads_home else self._basis(asset)

    def _basis(self, asset: ComputedAsset) -> str:
        upstream = [self._versions.get(dep.name, self.read_inputs().fingerprint) for dep in asset.deps]
        return basis_of(asset, self.settings, self.weeks, self.today, upstream)

    def _typed(self, asset: ComputedAsset, rows: pa.Table) -> pa.Table:
        """With exactly the declared columns, and in order of patient, as batches need them."""
        schema = self.db.sql(f"SELECT {asset.stored_nulls} LIMIT 0").to_arrow_table().schema
        rows = rows.select(schema.names).cast(schema)
        if "patient_key" in schema.names and pc.any(pc.less(rows["patient_key"][1:], rows["patient_key"][:-1])).as_py():
            return rows.sort_by("patient_key")
        return rows

    def _release(self, done: ComputedAsset) -> None:
        """Free the arrays that no asset still to come will read."""
        waiting = [asset for asset in computed_assets() if asset not in self.results]
        for table in (done, *done.deps):
            if not any(table in asset.deps for asset in waiting):
                for context in self.contexts:
                    context.forget(table.name)


@contextmanager
def home_run(data: Path, home: Home, on_wait: Callable[[str], object], *, steps_apart: bool = False) -> Iterator[Run]:
    """A run that has the home to itself."""
    load_settings(data)  # A mistyped folder is reported before a home is made for it.
    with home.turn(on_wait), scratch_folder(home) as scratch:
        if not home.published.exists():
            home.remember_data_folder(data)
        run = Run(data, load_settings(data), scratch, home)
        run.ledger = Ledger(home.work, steps_apart)
        with run.db:
            require_ready(run.db, home, run.settings.timezone)
            yield run


@contextmanager
def scratch_run(data: Path, settings: Settings, home: Home | None = None) -> Iterator[Run]:
    """A run that changes no home."""
    with scratch_folder() as scratch:
        run = Run(data, settings, scratch, home)
        with run.db:
            yield run
