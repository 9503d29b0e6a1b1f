"""The RGS database's tables, read in one snapshot into the form that files have."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from cdss_pipeline.settings import Settings
from cdss_pipeline.sources.findings import Finding, Findings
from cdss_pipeline.sources.raw import RawTable, from_arrow
from cdss_pipeline.sources.rgs.connection import rgs_connection
from cdss_pipeline.sources.rgs.history import QUERIES, copy_history
from cdss_pipeline.warehouse.sql import Db, connect, scalar

TRIAL_COLUMNS = ("PATIENT_ID", "STUDY_ID", "START_DATE", "END_DATE", "RECOMMEND", "CLINICAL_SCORES")


@dataclass(frozen=True)
class DatabaseSnapshot:
    tables: Mapping[str, RawTable] = field(default_factory=dict)
    fingerprint: str = ""
    findings: Sequence[Finding] = ()


def read_rgs(settings: Settings, *, patients_only: bool = False) -> DatabaseSnapshot:
    findings = Findings()
    with connect() as db:
        with rgs_connection() as rgs:
            rgs.exec_driver_sql("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")
            cells = ", ".join(f"CAST({name} AS CHAR)" for name in TRIAL_COLUMNS)
            rows = rgs.exec_driver_sql(f"SELECT {cells} FROM clinical_trials ORDER BY PATIENT_ID, STUDY_ID").all()
            trials = {name: pa.array([row[i] for row in rows], pa.string()) for i, name in enumerate(TRIAL_COLUMNS)}
            tables = {"clinical_trials": pa.table(trials)}
            if not patients_only:
                db.register("trials", tables["clinical_trials"])
                copy_history(rgs, db, settings, findings)
        if not patients_only:
            tables |= {name: db.sql(query).to_arrow_table() for name, query in QUERIES.items()}
        fingerprint = hashlib.sha256(repr([_digest(db, table) for table in tables.values()]).encode()).hexdigest()
    names = {"prescriptions": f"prescription_{settings.rgs_mode}", "sessions": f"session_{settings.rgs_mode}"}
    raws = {name: _raw(names.get(name, name), table) for name, table in tables.items()}
    return DatabaseSnapshot(raws, fingerprint, findings.found)


def _digest(db: Db, table: pa.Table) -> int | None:
    db.register("rows", table)
    digest: int | None = scalar(db, "SELECT sum(hash(hash(*COLUMNS(*)))) FROM rows")
    return digest


def _raw(name: str, table: pa.Table) -> RawTable:
    """A rejected prescription or session is named by its id."""
    numbered = "row" in table.column_names and not table["row"].null_count
    return from_arrow(name, table, table["row"] if numbered else None)
