"""Protocols barred for a patient."""

from collections.abc import Sequence

from cdss_pipeline.errors import CdssError
from cdss_pipeline.messages import listed
from cdss_pipeline.sources.cells import Kind
from cdss_pipeline.sources.findings import Findings
from cdss_pipeline.sources.loader import PATIENT_ID, PROTOCOL_ID, Loader, Rule, named, row_shape
from cdss_pipeline.sources.raw import RawTable
from cdss_pipeline.sources.rejections import claim_lookalikes, reject
from cdss_pipeline.warehouse.sql import column

FROM = named("FROM_DATE", Kind.MOMENT, optional=True)
UNTIL = named("UNTIL_DATE", Kind.MOMENT, optional=True)
_FIELDS = (PATIENT_ID, PROTOCOL_ID, FROM, UNTIL, named("REASON", Kind.TEXT, optional=True))
_RULES = (
    PROTOCOL_ID.missing(),
    PROTOCOL_ID.unreadable(),
    FROM.unreadable(),
    UNTIL.unreadable(),
    Rule(UNTIL, "until_date::DATE < from_date::DATE", "before FROM_DATE"),
)


def load_exclusions(loader: Loader, raws: Sequence[RawTable], findings: Findings) -> None:
    db = loader.db
    loader.load("exclusion_rows", raws, _FIELDS, row_shape(_FIELDS, _RULES))
    where = "SELECT file_name || ', row ' || row FROM exclusion_rows JOIN files USING (file)"
    if nobody := column(db, f"{where} WHERE patient_id IS NULL AND protocol_id IS NOT NULL ORDER BY file, row"):
        raise CdssError(f"{nobody[0]}: the exclusion names no patient, so anyone's plan could break it. Add the id.")

    claim_lookalikes(db, "exclusion_rows")
    strangers = "FROM exclusion_rows WHERE patient_id IS NULL OR patient_id NOT IN (SELECT patient_id FROM planned)"
    unlisted = "FROM exclusion_rows ANTI JOIN listed_patients USING (patient_id)"
    if unknown := column(db, f"SELECT DISTINCT coalesce(patient_id, '(blank)') {unlisted} ORDER BY ALL"):
        findings.add(
            "exclusions", "warning", f"exclusions: left out those of {listed(unknown)}, not among the patients."
        )
    db.execute(
        f"""DELETE {strangers};
        DELETE FROM exclusion_rows earlier USING exclusion_rows later
        WHERE earlier.file < later.file AND earlier.patient_id = later.patient_id
          AND earlier.protocol_id = later.protocol_id
          AND (earlier.from_date IS NOT DISTINCT FROM later.from_date OR earlier.problems IS NOT NULL);
        INSERT INTO exclusions
        SELECT DISTINCT patient_key, protocol_id, from_date::DATE, until_date::DATE, reason
        FROM exclusion_rows JOIN planned USING (patient_id) WHERE problems IS NULL"""
    )
    reject(
        db, findings, "exclusions", "SELECT file, row, problems, patient_id, NULL AS affects_from FROM exclusion_rows"
    )
    uncatalogued = "FROM exclusions ANTI JOIN protocols USING (protocol_id) WHERE EXISTS (FROM protocols)"
    if unknown := column(db, f"SELECT DISTINCT protocol_id {uncatalogued} ORDER BY ALL"):
        findings.add("exclusions", "warning", f"exclusions: protocol {listed(unknown)} is not in the catalogue.")
