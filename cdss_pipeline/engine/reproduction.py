"""Computing published revisions again, from what the home has kept."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, date
from functools import partial
from zoneinfo import ZoneInfo

import pyarrow as pa

from cdss_pipeline.engine.asset import Asset, ComputedAsset
from cdss_pipeline.engine.graph import code_versions, computed_assets
from cdss_pipeline.engine.run import Run, scratch_run
from cdss_pipeline.home import Home
from cdss_pipeline.settings import Settings
from cdss_pipeline.sources.findings import Findings
from cdss_pipeline.sources.ingest import Snapshot
from cdss_pipeline.warehouse.input_tables import INPUT_TABLES
from cdss_pipeline.warehouse.kept import kept_rows
from cdss_pipeline.warehouse.results import Record, Results
from cdss_pipeline.warehouse.revisions import changed_results
from cdss_pipeline.warehouse.schema import Table
from cdss_pipeline.warehouse.sql import Db, column, identifier
from cdss_pipeline.weeks import Weeks


@dataclass
class Reproduction:
    """Of the revisions that share their input, settings and day."""

    revisions: list[Record]
    differing: dict[str, list[str]] = field(default_factory=dict)
    """For each patient whose result is not equal, the tables that are not."""

    @property
    def input_id(self) -> int | None:
        input_id: int | None = self.revisions[0]["input_id"]
        return input_id

    @property
    def updated_since(self) -> list[str]:
        """The assets whose code version is no longer the one that made these revisions."""
        then, now = json.loads(self.revisions[0]["code_versions"] or "{}"), json.loads(code_versions())
        return [name for name in now if then.get(name) != now[name]]


def reproduce(results: Results, week: date) -> Iterator[Reproduction]:
    """The chosen revisions of a week. Those older than kept input are not computed."""
    together = defaultdict(list)
    for row in results.records("FROM chosen ORDER BY input_id, length(patient_id), patient_id"):
        day = row["made_at"].replace(tzinfo=UTC).astimezone(ZoneInfo(json.loads(row["settings"])["timezone"])).date()
        together[row["input_id"], row["settings"], row["code_versions"], day].append(row)
    for (input_id, settings, _, day), revisions in together.items():
        if input_id is None:
            yield Reproduction(revisions)
            continue
        with scratch_run(results.home.path, Settings.from_record(settings)) as run:
            run.today, run.believing = day, True
            run.choose(Weeks(week, week))
            patients = [row["patient_id"] for row in revisions]
            run.read_inputs(instead=partial(_restore, results.home, input_id, patients))
            yield Reproduction(revisions, _differences(run, results))


def _restore(home: Home, input_id: int, patients: list[str], db: Db) -> Snapshot:
    """Fill the input tables as reading the data folder did. No patient's result depends on another's rows."""
    db.register("wanted", pa.table({"patient_id": patients}))
    db.execute(
        """CREATE TABLE patient_keys AS
        SELECT row_number() OVER (ORDER BY length(patient_id), patient_id)::INTEGER AS patient_key, patient_id
        FROM wanted"""
    )
    picks = f"SELECT patient_id, {input_id} AS input_id FROM patient_keys"
    for table in INPUT_TABLES:
        db.execute(f"CREATE TABLE {table.name} AS {_as_working_rows(table, kept_rows(db, home, table, picks))}")
    return Snapshot(Findings(), f"kept input {input_id}")


def _as_working_rows(table: Table, rows: str) -> str:
    names = [column.stored_name for column in table.columns]
    keyed = "JOIN patient_keys USING (patient_id)" if "patient_key" in names else ""
    return f"SELECT {', '.join(map(identifier, names))} FROM ({rows}) {keyed}"


def _differences(run: Run, results: Results) -> dict[str, list[str]]:
    published = [asset for asset in computed_assets() if asset.published]
    run.db.execute("CREATE SCHEMA recorded")
    for asset in published:
        run.db.register("as_published", results.db.sql(f"FROM chosen_{asset.name}").to_arrow_table())
        run.db.execute(
            f"CREATE TABLE recorded.{asset.name} AS FROM as_published SEMI JOIN patient_keys USING (patient_id)"
        )
        if _is_taken_as_given(asset):
            run.provide(asset, run.db.sql(_as_working_rows(asset, f"FROM recorded.{asset.name}")).to_arrow_table())
    run.compute()
    differing = defaultdict(list)
    for asset in published:
        for patient in column(run.db, f"SELECT patient_id FROM ({changed_results([asset], 'recorded', 'true')})"):
            differing[patient].append(asset.name)
    return differing


def _is_taken_as_given(asset: ComputedAsset) -> bool:
    """Who was doubted also depended on the rest of the cohort, and on what had been accepted by then."""
    return any(isinstance(dep, Asset) and dep.reads_home for dep in asset.deps)
