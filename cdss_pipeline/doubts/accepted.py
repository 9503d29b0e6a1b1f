"""Doubts that a person has accepted as true facts."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import pyarrow as pa

from cdss_pipeline.account import account
from cdss_pipeline.doubts.cohort import BY_A_DOUBT
from cdss_pipeline.doubts.doubt import Doubt
from cdss_pipeline.home import Home
from cdss_pipeline.warehouse.doubt_tables import ACCEPTANCES, IDENTITY, stored_in
from cdss_pipeline.warehouse.draft import amending
from cdss_pipeline.weeks import now

DRIFT = 0.1  # A share moves a little as rows arrive. A count that grows at all has grown by more than this.


def identity(doubt: Mapping[str, Any]) -> tuple[str | None, ...]:
    return doubt["kind"], doubt["input_table"], doubt["subject"], doubt["patient_id"]


class Accepted:
    def __init__(self, home: Home | None) -> None:
        standing = stored_in(home, ACCEPTANCES, "spent_at IS NULL ORDER BY size")
        self._sizes = {identity(row): row["size"] for row in standing}

    def marked(self, doubts: Iterable[Doubt]) -> list[Doubt]:
        return [
            replace(doubt, accepted=doubt.size <= self._sizes.get(identity(vars(doubt)), -1) + DRIFT)
            for doubt in doubts
        ]


def accept(home: Home, raised: Iterable[Doubt], reason: str) -> tuple[list[Doubt], str]:
    """Returns what was recorded, and in whose name."""
    # That doubts hold many patients ends with those doubts, and must be raised again with the next ones.
    accepted = [doubt for doubt in raised if doubt.subject != BY_A_DOUBT]
    who = account()
    signature = {"accepted_at": now().replace(tzinfo=None), "accepted_by": who, "reason": reason}
    rows = [signature | {column.name: getattr(doubt, column.name) for column in IDENTITY} for doubt in accepted]
    with amending(home) as db:
        db.register("accepted", pa.Table.from_pylist(rows))
        db.execute("INSERT INTO acceptances BY NAME FROM accepted")
    return accepted, who
