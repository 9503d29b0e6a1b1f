"""One staging's work in the RGS database, up to its commit."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING

from cdss_pipeline.outputs.rgs_rows import METRICS_TABLE, ROWS_TABLE
from cdss_pipeline.outputs.staging import reading, writing
from cdss_pipeline.outputs.staging.decision import Case, Decision, Found, decide, took_effect
from cdss_pipeline.outputs.staging.rows import Row
from cdss_pipeline.outputs.staging.trail import Entry
from cdss_pipeline.outputs.staging.wording import note
from cdss_pipeline.warehouse.sql import Db

if TYPE_CHECKING:
    from sqlalchemy import Connection


class Transaction:
    def __init__(
        self,
        rgs: "Connection",
        cases: Mapping[str, Case],
        *,
        week: date,
        today: date,
        studies: Sequence[str],
        override: bool,
    ) -> None:
        self._rgs, self._cases, self._week, self._today, self._override = rgs, cases, week, today, override
        listed = reading.read_listed(rgs, studies)
        rows, metrics = reading.read_rows(rgs, cases, week), reading.read_metrics(rgs, cases, week)
        self._found = {each: Found(rows.get(each, []), metrics.get(each, {}), each in listed) for each in cases}
        self._decisions = {patient: self._decide(patient) for patient in cases}
        self._written: dict[str, list[Row]] = {}
        self._first_metrics: dict[str, int] = {}

    @property
    def entries(self) -> list[Entry]:
        return [
            Entry(p, case, decision, note(p, case, decision), self._written.get(p, ()), self._first_metrics.get(p))
            for (p, case), decision in zip(self._cases.items(), self._decisions.values(), strict=True)
        ]

    @property
    def removed_ids(self) -> dict[int, str]:
        """With each row's patient."""
        return {row.row_id: patient for patient, decision in self._decisions.items() for row in decision.removes}

    @property
    def settled(self) -> list[tuple[int, str, bool]]:
        """The number and patient of each earlier staging that was cut off, and whether it took effect."""
        return [
            (write.staging, patient, took_effect(write, case, self._found[patient]))
            for patient, case in self._cases.items()
            for write in case.writes
            if write.here and write.committed is None
        ]

    def write(self, db: Db, queries: Mapping[str, str]) -> None:
        self._lock_and_decide_again()
        writing.delete_rows(self._rgs, self.removed_ids)
        for patient, decision in self._decisions.items():
            own_metrics = self._cases[patient].own_ids.intersection(self._found[patient].metrics.values())
            if own_metrics and (decision.writes or decision.removes):
                writing.delete_metrics(self._rgs, self._week, patient, own_metrics)
        if patients := {patient for patient, decision in self._decisions.items() if decision.writes}:
            self._first_metrics = writing.insert(self._rgs, db, METRICS_TABLE, queries[METRICS_TABLE], patients)
            writing.insert(self._rgs, db, ROWS_TABLE, queries[ROWS_TABLE], patients)
            stored = reading.read_rows(self._rgs, patients, self._week)
            if wrong := sorted(patient for patient in patients if not self._kept(patient, stored.get(patient, []))):
                raise writing.not_kept(ROWS_TABLE, wrong)

    def _decide(self, patient: str) -> Decision:
        return decide(self._cases[patient], self._found[patient], self._today, override=self._override)

    def _lock_and_decide_again(self) -> None:
        """A clinician may have changed a row since it was read."""
        locked: set[int] = set()
        while unlocked := {row_id: patient for row_id, patient in self.removed_ids.items() if row_id not in locked}:
            writing.lock_rows(self._rgs, unlocked)
            locked |= unlocked.keys()
            patients = set(unlocked.values())
            rows = reading.read_rows(self._rgs, patients, self._week)
            for patient in patients:
                self._found[patient] = replace(self._found[patient], rows=rows.get(patient, []))
                self._decisions[patient] = self._decide(patient)

    def _kept(self, patient: str, stored: Sequence[Row]) -> bool:
        """Whether the rows that are new since the decision are the plan's and no others. They are noted as written."""
        before = {row.row_id for row in self._found[patient].rows}
        new = self._written[patient] = [row for row in stored if row.row_id not in before]
        return all(row.pending for row in new) and Counter(row.terms for row in new) == Counter(
            self._cases[patient].plan
        )
