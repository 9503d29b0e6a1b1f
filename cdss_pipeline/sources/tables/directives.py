"""What exclusions and orders share. Each is a clinician's word on one patient for a period, and must not be lost."""

from cdss_pipeline.errors import CdssError
from cdss_pipeline.messages import listed
from cdss_pipeline.sources.cells import Kind
from cdss_pipeline.sources.findings import Findings
from cdss_pipeline.sources.loader import Loader, Rule, named
from cdss_pipeline.sources.rejections import reject
from cdss_pipeline.sources.tables.identities import settle_ids
from cdss_pipeline.warehouse.sql import Db, column

FROM = named("FROM_DATE", Kind.MOMENT, optional=True)
UNTIL = named("UNTIL_DATE", Kind.MOMENT, optional=True)
REASON = named("REASON", Kind.TEXT, optional=True)
PERIOD_RULES = (
    FROM.unreadable(),
    UNTIL.unreadable(),
    Rule(UNTIL, "until_date::DATE < from_date::DATE", "before FROM_DATE"),
)


def keep_planned(loader: Loader, noun: str, findings: Findings) -> None:
    """Leaves in `<noun>_rows` those of the patients who get plans."""
    db, rows = loader.db, f"{noun}_rows"
    where = f"SELECT file_name || ', row ' || row FROM {rows} JOIN files USING (file)"
    if nobody := column(db, f"{where} WHERE patient_id IS NULL ORDER BY file, row"):
        raise CdssError(f"{nobody[0]}: the {noun} names no patient, so anyone's plan could break it. Add the id.")
    settle_ids(loader, rows)
    unlisted = f"SELECT DISTINCT patient_id FROM {rows} ANTI JOIN listed_patients USING (patient_id) ORDER BY ALL"
    if unknown := column(db, unlisted):
        findings.add(f"{noun}s", "warning", f"{noun}s: left out those of {listed(unknown)}, not among the patients.")
    db.execute(f"DELETE FROM {rows} WHERE patient_id NOT IN (SELECT patient_id FROM planned)")


def reject_directives(db: Db, noun: str, findings: Findings) -> None:
    reject(db, findings, f"{noun}s", f"SELECT file, row, problems, patient_id, NULL AS affects_from FROM {noun}_rows")
