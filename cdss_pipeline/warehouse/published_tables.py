"""What `cdss.duckdb` holds besides the assets' own tables."""

import importlib
from collections.abc import Mapping
from dataclasses import dataclass, replace

from cdss_pipeline.warehouse import input_tables as inputs
from cdss_pipeline.warehouse.kept_tables import INPUT_ID, KEEPING_TABLES
from cdss_pipeline.warehouse.schema import PLAN_KEY, WEEK, Column, Table
from cdss_pipeline.warehouse.staging_tables import STAGING_TABLES

PLAN_ID = Column(
    "plan_id", "VARCHAR", "A UUID derived from the patient, dates, protocols, days and lengths; NULL with no plan"
)
REVISION = Column("revision", "INTEGER", "1 for the patient's first result of the week, then 2 and so on")
RUN_ID = Column("run_id", "VARCHAR", "The Dagster run")
MADE_AT = Column("made_at", "TIMESTAMP", "When it was published, in UTC")
PROVENANCE = (
    Column("software_version", "VARCHAR", "The release of cdss_pipeline"),
    Column("settings", "VARCHAR", "The settings that decide results, amendments applied, as JSON"),
    Column("input_fingerprint", "VARCHAR", "SHA-256 of the input"),
    Column("code_versions", "VARCHAR", "Each asset's code version, as JSON; NULL for release 0.1.0"),
    replace(INPUT_ID, meaning="The kept input that it was computed from; NULL for release 0.1.0"),
)

PLAN_REVISIONS = Table(
    "plan_revisions",
    "a published result of a patient's week, current or superseded",
    (*PLAN_KEY, REVISION),
    (PLAN_ID, RUN_ID, MADE_AT, *PROVENANCE),
)
PUBLISHED_WEEKS = Table(
    "published_weeks",
    "a published week, and what it was last computed from",
    (WEEK,),
    (
        *PROVENANCE,
        Column("next_due", "DATE", "The first `plan_start` that was still waiting for its day; NULL if none was"),
    ),
)
PROTOCOLS = replace(inputs.PROTOCOLS, row="a protocol that is or was in the catalogue")
# These describe the latest input, and are replaced by each run.
LATEST_TABLES = (inputs.EXCLUSIONS, inputs.REJECTED_ROWS)


def superseded(table: Table) -> Table:
    row = f"a row of `{table.name}` in an earlier revision"
    return Table(f"superseded_{table.name}", row, (*table.key, REVISION), table.values)


@dataclass(frozen=True)
class Layout:
    results: tuple[Table, ...]
    """A patient's result for a week is their rows of these tables, and is revised as a whole."""
    written: tuple[Table, ...]
    """The other tables that assets write."""
    views: Mapping[Table, str]

    @property
    def stored(self) -> tuple[Table, ...]:
        earlier = map(superseded, self.results)
        latest, audit = (PROTOCOLS, *LATEST_TABLES), (*STAGING_TABLES, *KEEPING_TABLES)
        return (*self.results, *self.written, PLAN_REVISIONS, *earlier, PUBLISHED_WEEKS, *latest, *audit)


def declared_layout() -> Layout:
    """The assets declare it. They are found by name, and only when needed, since a reader rarely needs them."""
    layout: Layout = importlib.import_module("cdss_pipeline.engine.graph").layout()
    return layout
