"""One run of the graph. Dagster calls it asset by asset; the what-if commands call it in a scratch folder."""

import hashlib
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import date, timedelta
from pathlib import Path

from cdss_pipeline import __version__
from cdss_pipeline.engine.graph import STEPS, Step, WeeklyStep, WholeStep
from cdss_pipeline.errors import CdssError
from cdss_pipeline.home import Home
from cdss_pipeline.messages import listed
from cdss_pipeline.quality.evaluate import CheckResult, evaluate_weeks, evaluate_whole
from cdss_pipeline.settings import Settings, load_settings
from cdss_pipeline.sources.ingest import Snapshot, ingest
from cdss_pipeline.steps.concordance import write_concordance
from cdss_pipeline.steps.context import Context
from cdss_pipeline.steps.enrolment import next_due
from cdss_pipeline.steps.prescribed import prescribed
from cdss_pipeline.warehouse import ledger
from cdss_pipeline.warehouse.input_tables import INPUT_TABLES, PATIENTS
from cdss_pipeline.warehouse.ledger import WHOLE, Entries, Entry
from cdss_pipeline.warehouse.publish import Provenance, publishing, refuse_another_cohort, write_context, write_results
from cdss_pipeline.warehouse.schema import Table
from cdss_pipeline.warehouse.sql import transaction
from cdss_pipeline.warehouse.weekly_tables import DUE_PATIENTS, WEEKLY_TABLES
from cdss_pipeline.warehouse.work import INPUTS, Work
from cdss_pipeline.weeks import Weeks, today

_UPSTREAM = dict.fromkeys(INPUT_TABLES, ()) | {step.table: step.upstream for step in STEPS}


class Run:
    def __init__(self, data: Path, settings: Settings, work: Work) -> None:
        self.data, self.settings, self.work = data, settings, work
        self.today = today(settings.timezone)
        self.run_id = ""
        self._snapshot: Snapshot | None = None
        self.choose(Weeks.holding(self.today))

    def choose(self, weeks: Weeks) -> None:
        self.weeks = weeks
        self.context = Context(self.work, self.settings, self.today, weeks)
        self._unchecked = set(STEPS)

    def read_inputs(self) -> Snapshot:
        """Read the input, once a run. With an error among its findings, nothing is changed."""
        if self._snapshot:
            return self._snapshot
        with suppress(_Unusable), self.work.replacing(INPUTS, *INPUT_TABLES) as db:
            db.execute("CREATE TABLE patient_keys (patient_key INTEGER, patient_id VARCHAR)")
            if self.work.has(INPUTS):
                db.execute(f"INSERT INTO patient_keys FROM {INPUTS}_file.patient_keys")
            snapshot = ingest(db, self.data, self.settings, self.today)
            if not snapshot.fingerprint:
                raise _Unusable
        if snapshot.fingerprint:
            with transaction(self.work.db):
                for table in INPUT_TABLES:
                    entry = Entry(snapshot.fingerprint, self._basis(table, WHOLE, {}), checked=True)
                    ledger.record(self.work.db, table, {WHOLE: entry})
        self._snapshot = snapshot
        return snapshot

    def materialize(self, step: Step) -> None:
        entries = self._require(step.upstream)
        bases = {week: self._basis(step.table, week, entries) for week in self._weeks_of(step.table)}
        # A step is deterministic, so what it was made from also identifies what it made.
        made = {week: Entry(basis, basis) for week, basis in bases.items()}
        if isinstance(step, WeeklyStep):
            self.work.replace_weeks(step.table, self.weeks, step.compute(self.context), made)
        elif isinstance(step, WholeStep):
            with self.work.replacing(step.table.name, step.table) as db:
                step.build(db, self.today)
            ledger.record(self.work.db, step.table, made)
        self.context.forget(step.table)

    def check(self, step: Step) -> list[CheckResult]:
        """Test the stored table. Until it has passed, nothing is computed from it."""
        self._require((step.table, *step.upstream), checked=False)
        if isinstance(step, WeeklyStep):
            results = evaluate_weeks(self.context, step.invariants)
        else:
            results = [evaluate_whole(self.work.db, step.table, invariant) for invariant in step.invariants]
        failed = {result.week for result in results if not result.passed}
        ledger.mark_checked(self.work.db, step.table, self._weeks_of(step.table), failed)
        self._release(step)
        return results

    def compute(self, steps: Sequence[Step] = STEPS, *, check: bool = True) -> None:
        """Read the input and materialize these steps in order."""
        self.read_inputs().findings.raise_errors()
        for step in steps:
            self.materialize(step)
            if not check:
                ledger.mark_checked(self.work.db, step.table, self._weeks_of(step.table), set())
            elif failures := describe_failures(step, self.check(step)):
                raise CdssError(failures)

    def publish(self, home: Home) -> dict[date, int]:
        """Publish all the run's weeks or none. Returns each week's number of new revisions."""
        entries = self._require(list(_UPSTREAM))
        if stale := self._stale(entries):
            raise CdssError(
                f"Nothing was published: {listed(stale)} came from another day, or other input, settings or "
                f"upstream results than now, for {self.weeks}. Materialize them and all that follows."
            )
        # Rows that an earlier run checked may have been changed since.
        for step in (step for step in STEPS if step in self._unchecked):
            if failures := describe_failures(step, self.check(step)):
                raise CdssError(failures)
        provenance = Provenance(self.run_id, self.settings.recorded, entries[PATIENTS.name, WHOLE].version)
        really_prescribed = prescribed(self.context)  # A transaction sees only the tables made before it.
        with publishing(home, self.work) as db:
            refuse_another_cohort(db, home, self.weeks)
            revised = write_results(db, self.weeks, provenance)
            write_context(db, self.weeks, provenance, next_due(self.context))
            write_concordance(db, self.context, really_prescribed)
        home.remember_data_folder(self.data)
        return revised

    def _release(self, done: Step) -> None:
        """Free what no step that is still to come will read."""
        self._unchecked.discard(done)
        for table in done.upstream:
            if not any(table in step.upstream for step in self._unchecked):
                self.context.forget(table)

    def _stale(self, entries: Entries) -> list[str]:
        return [
            table.name
            for table in _UPSTREAM
            if any(
                entries[table.name, week].basis != self._basis(table, week, entries) for week in self._weeks_of(table)
            )
        ]

    def _weeks_of(self, table: Table) -> list[date]:
        return list(self.weeks) if table in WEEKLY_TABLES else [WHOLE]

    def _basis(self, table: Table, week: date, entries: Entries) -> str:
        versions = [(entries.get((each.name, week)) or entries[each.name, WHOLE]).version for each in _UPSTREAM[table]]
        if table is DUE_PATIENTS:  # Until the last anchor day of a week, who is due depends on the day.
            last_anchor = week + timedelta(days=6 if self.settings.week_anchor == "enrolment" else 0)
            versions.append(str(min(self.today, last_anchor)))
        return hashlib.sha256(repr([__version__, self.settings.recorded, versions]).encode()).hexdigest()[:32]

    def _require(self, tables: Sequence[Table], *, checked: bool = True) -> Entries:
        entries = ledger.read(self.work.db, self.weeks)
        for table in tables:
            for week in self._weeks_of(table):
                where = table.name if week == WHOLE else f"{table.name} for week {week}"
                if (table.name, week) not in entries:
                    raise CdssError(f"{where} is not materialized. Materialize it first, or the whole graph.")
                if checked and not entries[table.name, week].checked:
                    raise CdssError(f"{where} has not passed its checks. Materialize it again.")
        return entries


class _Unusable(Exception):
    """Leaves the stored input as it is."""


def describe_failures(step: Step, results: Sequence[CheckResult]) -> str:
    """Empty if every check passed."""
    lines = []
    for invariant in step.invariants:
        if failed := [result for result in results if result.invariant is invariant and not result.passed]:
            weeks = "" if failed[0].week == WHOLE else f" for week {listed(result.week for result in failed)}"
            lines += [
                f"The check {step.table.name}.{invariant.name} failed{weeks}.",
                f"It requires: {invariant.meaning}",
            ]
            lines += [f"{failed[0]}.", invariant.remedy]
    return "\n".join(lines)


@contextmanager
def home_run(data: Path, home: Home, on_wait: Callable[[str], object]) -> Iterator[Run]:
    """A run that has the home to itself."""
    load_settings(data)  # A mistyped folder is reported before a home is made for it.
    with home.turn(on_wait), closing(Work(home.work)) as work:
        if not home.published.exists():
            home.remember_data_folder(data)
        yield Run(data, load_settings(data), work)


@contextmanager
def scratch_run(data: Path, settings: Settings) -> Iterator[Run]:
    """A run that touches no home."""
    with tempfile.TemporaryDirectory(prefix="cdss-") as folder, closing(Work(Path(folder) / "work")) as work:
        yield Run(data, settings, work)
