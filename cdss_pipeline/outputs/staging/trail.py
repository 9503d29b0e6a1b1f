"""The home's record of each staging, and of exactly which rows it wrote and removed.

The home and the database cannot commit together. So a staging is recorded before the database commits, and confirmed
after. No row is then ever in the database without being on record, and the next staging settles one that was cut off.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import pyarrow as pa

from cdss_pipeline.account import account
from cdss_pipeline.home import Home
from cdss_pipeline.outputs.staging.decision import Action, Case, Decision, Write
from cdss_pipeline.outputs.staging.rows import Row, Terms
from cdss_pipeline.warehouse.draft import amending
from cdss_pipeline.warehouse.schema import Table
from cdss_pipeline.warehouse.sql import Db, literal, scalar
from cdss_pipeline.warehouse.staging_tables import STAGED_ROWS, STAGINGS
from cdss_pipeline.weeks import now


@dataclass(frozen=True)
class Entry:
    patient: str
    case: Case
    decision: Decision
    note: str | None
    written: Sequence[Row] = ()
    first_metric_id: int | None = None

    @property
    def changes_rows(self) -> bool:
        return bool(self.decision.writes or self.decision.removes)


def read_writes(db: Db, week: date, database: str) -> dict[str, list[Write]]:
    """Each patient's, oldest first."""
    writes: dict[tuple[str, int], Write] = {}
    for patient, staging, here, committed, metric, row_id, removed, *cells in db.execute(
        f"""SELECT patient_id, staging, rgs_database = {literal(database)}, committed, first_metric_id,
                   staged_rows.* EXCLUDE (staging, patient_id)
        FROM stagings JOIN staged_rows USING (staging, patient_id)
        WHERE week = DATE '{week}' AND committed IS NOT FALSE ORDER BY staging"""
    ).fetchall():
        if not (write := writes.get((patient, staging))):
            write = writes[patient, staging] = Write(staging, here, committed, metric)
        (write.removed if removed else write.written).append(Row(row_id, Terms(*cells[:5]), *cells[5:]))
    by_patient = defaultdict(list)
    for (patient, _), write in writes.items():
        by_patient[patient].append(write)
    return by_patient


def news_among(entries: Sequence[Entry], db: Db, week: date, database: str) -> list[Entry]:
    """A schedule that finds the same every day would otherwise bury the trail."""
    latest = set(
        db.execute(
            f"""SELECT DISTINCT ON (patient_id) patient_id, plan_id, note FROM stagings
            WHERE week = DATE '{week}' AND rgs_database = {literal(database)} AND committed ORDER BY staging DESC"""
        ).fetchall()
    )
    return [
        each
        for each in entries
        if each.decision.action not in (Action.no_plan, Action.ended)
        and (each.changes_rows or (each.patient, each.case.plan_id, each.note) not in latest)
    ]


def record(home: Home, database: str, entries: Sequence[Entry], settled: Sequence[tuple[int, str, bool]]) -> int:
    """Returns the staging's number. `settled` says, by number and patient, whether earlier ones took effect."""
    with amending(home) as db:
        staging: int = scalar(db, "SELECT coalesce(max(staging), 0) + 1 FROM stagings")
        when_and_where = (now().replace(tzinfo=None), account(), database)
        stagings, rows = [], []
        for each in entries:
            case, decision = each.case, each.decision
            outcome = (str(decision.action), decision.overridden, each.note, each.first_metric_id)
            committed = None if each.changes_rows else True
            stagings.append(
                (staging, case.week, each.patient, *when_and_where, case.revision, case.plan_id, *outcome, committed)
            )
            for removed, group in ((True, decision.removes), (False, each.written)):
                rows += [(staging, each.patient, row_id, removed, *terms, *rest) for row_id, terms, *rest in group]
        _append(db, STAGINGS, stagings)
        _append(db, STAGED_ROWS, rows)
        if settled:
            db.register("settled", pa.table(list(zip(*settled, strict=True)), names=["number", "patient", "verdict"]))
            db.execute(
                "UPDATE stagings SET committed = verdict FROM settled WHERE (staging, patient_id) = (number, patient)"
            )
    return staging


def confirm(home: Home, staging: int) -> None:
    with amending(home) as db:
        db.execute(f"UPDATE stagings SET committed = true WHERE staging = {staging}")


def _append(db: Db, table: Table, rows: Sequence[tuple[object, ...]]) -> None:
    if rows:
        db.register("added", pa.table(list(zip(*rows, strict=True)), names=[column.name for column in table.columns]))
        db.execute(f"INSERT INTO {table.name} BY NAME FROM added")
