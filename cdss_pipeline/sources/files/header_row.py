"""Telling a table's header from the titles above it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from cdss_pipeline.errors import CdssError
from cdss_pipeline.spelling import spelling

MAX_ROWS_ABOVE_HEADER = 50
_KEYS = {"PATIENTID", "PROTOCOLID", "PRESCRIPTIONID"}
_USUAL = _KEYS | {
    "STARTDATE",
    "ENDDATE",
    "SESSIONID",
    "STATUS",
    "EVALUATIONDATE",
    "FROMDATE",
    "UNTILDATE",
    "PROTOCOLNAME",
}
_ID = re.compile(r" ?(?!\d+[-/.]\d+[-/.]\d+)[\w.-]{0,40}\d[\w.-]{0,40} ?")


class Header(NamedTuple):
    row: int
    """From 1."""
    cells: Sequence[str]
    key: int
    """The position of an id column."""

    @property
    def weight(self) -> tuple[int, int]:
        names = set(map(spelling, self.cells)) - {""}
        return len(names & _USUAL), len(names)

    def has_id(self, cells: Sequence[str]) -> bool:
        return len(cells) > self.key and bool(_ID.fullmatch(cells[self.key]))

    def could_head(self, cells: Sequence[str]) -> bool:
        """Whether these look like a row of its table."""
        return self.has_id(cells) and sum(map(bool, cells)) > 1


def find_header(rows: Sequence[Sequence[str]]) -> Header | None:
    """Of the rows that name an id column: the first with its table right under it, or else the likeliest."""
    candidates = [
        Header(number, cells, keys[0])
        for number, cells in enumerate(rows[:MAX_ROWS_ABOVE_HEADER], start=1)
        if len(cells) > 1 and (keys := [index for index, cell in enumerate(cells) if spelling(cell) in _KEYS])
    ]
    for header in candidates:
        below = rows[header.row] if header.row < len(rows) else ()
        if header.could_head(below) and sum(map(bool, below)) <= header.weight[1] and header.weight[0] > 1:
            return header
    return max(candidates, key=lambda header: header.weight, default=None)


def require_header(name: str, rows: Sequence[Sequence[str]]) -> Header:
    if not (header := find_header(rows)):
        raise CdssError(
            f"{name}: none of its first {MAX_ROWS_ABOVE_HEADER} rows is a header with PATIENT_ID or PROTOCOL_ID. "
            "Check that the file is complete, and add the header."
        )
    for number, cells in enumerate(rows[: header.row - 1], start=1):
        if header.could_head(cells) and sum(bool(re.search(r"\d", cell)) for cell in cells) > 1:
            raise CdssError(
                f"{name}, row {number}: it looks like a row of the table, but the header is below it, in row "
                f"{header.row}. Move the header to the top."
            )
    return header
