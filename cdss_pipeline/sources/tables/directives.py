"""What exclusions and orders share. Each is a clinician's word on one patient for a period, and must not be lost."""

import difflib
from collections.abc import Sequence

from cdss_pipeline.errors import CdssError
from cdss_pipeline.messages import listed
from cdss_pipeline.sources.cells.fields import Field, Rule, all_blank, named, row_shape
from cdss_pipeline.sources.cells.headers import refuse_unread_dates, spare_columns, would_not_be_read
from cdss_pipeline.sources.cells.kinds import Kind
from cdss_pipeline.sources.cells.moments import OPEN_END
from cdss_pipeline.sources.raw import RawTable
from cdss_pipeline.sources.tables.intake import Intake
from cdss_pipeline.sources.tables.precedence import same_day
from cdss_pipeline.spelling import spelling
from cdss_pipeline.warehouse.sql import column

FROM = named("FROM_DATE", Kind.MOMENT, optional=True)
UNTIL = named("UNTIL_DATE", Kind.END, optional=True)
REASON = named("REASON", Kind.TEXT, optional=True)
PERIOD = f"from_date::DATE AS from_date, nullif(until_date, {OPEN_END})::DATE AS until_date"
# A later file's row is known by its start, or by its end if the earlier one's start may be what was wrong.
SAME_PERIOD = f"""({same_day(FROM)}
    OR ({same_day(UNTIL)} AND ({FROM.unknown("earlier")} OR earlier.until_date::DATE < earlier.from_date::DATE)))"""
_PERIOD_RULES = (
    FROM.unreadable(),
    UNTIL.unreadable(),
    Rule(UNTIL, "until_date::DATE < from_date::DATE", "before FROM_DATE"),
)


def stage_directives(
    intake: Intake, noun: str, raws: Sequence[RawTable], fields: Sequence[Field], rules: Sequence[Rule], *more: str
) -> None:
    """Fills `<noun>_rows` with those of the patients who get plans."""
    db, rows = intake.db, f"{noun}_rows"
    shape = row_shape(fields, [*rules, *_PERIOD_RULES], f"{all_blank(fields[1:])} AS only_id", *more)
    intake.loader.load(rows, raws, fields, shape)
    for raw in raws:
        refuse_unread_dates(db, raw, fields)
        _refuse_misspelt_columns(raw, fields)
    where = f"SELECT file_name || ', row ' || row FROM {rows} JOIN files USING (file)"
    if nobody := column(db, f"{where} WHERE patient_id IS NULL ORDER BY file, row LIMIT 1"):
        raise CdssError(f"{nobody[0]}: the {noun} names no patient, so anyone's plan could break it. Add the id.")
    intake.skip_lone_ids(rows)
    intake.identities.settle(rows, typed_by_hand=True)
    unlisted = f"SELECT DISTINCT patient_id FROM {rows} ANTI JOIN listed_patients USING (patient_id) ORDER BY ALL"
    if unknown := column(db, unlisted):
        message = f"{noun}s: left out those of {listed(unknown)}, not among the patients."
        intake.findings.add(f"{noun}s", "warning", message)
    db.execute(f"DELETE FROM {rows} WHERE patient_id NOT IN (SELECT patient_id FROM planned)")


def _refuse_misspelt_columns(raw: RawTable, fields: Sequence[Field]) -> None:
    absent = {
        spelling(field.headers[0]): field
        for field in fields
        if field.position(raw) is None and field.kind is not Kind.TEXT
    }
    for header in spare_columns(raw, fields).values():
        for name in difflib.get_close_matches(spelling(header), absent, n=1, cutoff=0.8):
            raise CdssError(would_not_be_read(raw, header, absent[name]))
