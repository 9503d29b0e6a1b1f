"""Doubts that a person has accepted as true facts."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from cdss_pipeline.doubts.doubt import Doubt
from cdss_pipeline.home import Home
from cdss_pipeline.warehouse.doubt_tables import ACCEPTANCES, stored_in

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
