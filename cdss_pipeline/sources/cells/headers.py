"""Columns that a file lacks, or has under a name that would be passed over."""

import difflib
import re
from collections.abc import Sequence

from cdss_pipeline.errors import CdssError
from cdss_pipeline.messages import listed
from cdss_pipeline.sources.cells.fields import Field
from cdss_pipeline.sources.cells.kinds import DATES, blank, trimmed
from cdss_pipeline.sources.raw import RawTable
from cdss_pipeline.spelling import spelling, words
from cdss_pipeline.warehouse.sql import Db, literal

OTHER_HEADER = "it is a second header, with other columns. Put each table in a file of its own, in one folder."
_DATE_WORDS = {"DATE", "DAY", "FROM", "SINCE", "START", "BEGIN", "UNTIL", "TILL", "TO", "END", "EXPIRES", "WEEKS"}
_NO_EVENT_OF_THE_ROW = re.compile("BIRTH|^DOB$|STROKE|ONSET")
_DATE_CELL = (
    r"(?i)\s*(\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d\d?\W?\pL{3,9}\W*\d\d+|\pL{3,9} \d\d?,? \d{4}|4\d{4}|20\d{6})\b.*"
)


def spare_columns(raw: RawTable, fields: Sequence[Field]) -> dict[int, str]:
    used = {field.position(raw) for field in fields}
    return {index: header for index, header in enumerate(raw.headers) if index not in used}


def header_fault(raw: RawTable, fields: Sequence[Field]) -> str | None:
    spare = [header.upper() for header in spare_columns(raw, fields).values()]
    absent = [field for field in fields if field.position(raw) is None]
    if missing := [field.headers[0] for field in absent if not field.optional]:
        close = [match for name in missing for match in difflib.get_close_matches(name, spare, n=1, cutoff=0.8)]
        remedy = f"Is {close[0]!r} misspelt?" if close else "Add it to the export, or correct the header."
        return f"{raw.name}: it has no column {listed(missing, most=20)}. {remedy}"
    for field in absent:
        if near := [header for header in spare if field.lookalikes and re.search(field.lookalikes, spelling(header))]:
            return would_not_be_read(raw, near[0], field)
    return None


def repeats_header(raw: RawTable, key: int, positions: Sequence[int]) -> str:
    """SQL for a row of files joined end to end. If their columns differ, it raises OTHER_HEADER."""
    cells = {i: f"upper({trimmed(f'c{i}')})" for i in positions if raw.headers[i] not in raw.partition}
    if key not in cells:
        return "false"
    names = [literal(header.strip().upper()) for header in raw.headers]
    known = f"[{', '.join(name for name in names if name != literal(''))}]"
    same = " AND ".join(f"{cell} = {names[i]}" for i, cell in cells.items())
    # Most ids are numbers, which the first test lets through cheaply. One that is a column's name makes no header.
    return f"""CASE WHEN coalesce(c{key} < 'A', true) THEN false
        WHEN NOT list_contains({known}, {cells[key]}) THEN false
        WHEN {same} THEN true WHEN len(list_intersect({known}, [{", ".join(cells.values())}])) < 2 THEN false
        ELSE error({literal(raw.name)} || ', row ' || row || ': {OTHER_HEADER}') END"""


def would_not_be_read(raw: RawTable, header: str, field: Field) -> str:
    return f"{raw.name}: {header!r} would not be read. Rename it to {field.headers[0]}, or to something unlike it."


def refuse_unread_dates(db: Db, raw: RawTable, fields: Sequence[Field]) -> None:
    """A file that lacks an optional date column may have it under another name."""
    absent = [field.headers[0] for field in fields if field.kind in DATES and field.position(raw) is None]
    spare = {
        i: name for i, name in spare_columns(raw, fields).items() if not _NO_EVENT_OF_THE_ROW.search(spelling(name))
    }
    if not absent or not spare:
        return
    counts = (
        f"count_if(NOT {blank(f'c{i}')}), count_if(regexp_full_match(c{i}::VARCHAR, '{_DATE_CELL}'))" for i in spare
    )
    (found,) = raw.scan(db, list(spare)).aggregate(", ".join(counts)).fetchall()
    dated = [
        repr(header)
        for header, filled, dates in zip(spare.values(), found[::2], found[1::2], strict=True)
        if filled and ((dates or 0) > filled / 2 or _DATE_WORDS.intersection(words(header)))
    ]
    if dated:
        raise CdssError(
            f"{raw.name}: it has no {' or '.join(absent)}, and the dates in {listed(dated)} would not be read. "
            f"Rename the column. If it means something else, add an empty {' and '.join(absent)}."
        )
