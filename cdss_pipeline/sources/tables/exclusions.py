"""Protocols barred for a patient."""

from collections.abc import Sequence

from cdss_pipeline.messages import listed
from cdss_pipeline.sources.findings import Findings
from cdss_pipeline.sources.loader import PATIENT_ID, PROTOCOL_ID, Loader, row_shape
from cdss_pipeline.sources.raw import RawTable
from cdss_pipeline.sources.tables.directives import FROM, PERIOD_RULES, REASON, UNTIL, keep_planned, reject_directives
from cdss_pipeline.warehouse.sql import column

_FIELDS = (PATIENT_ID, PROTOCOL_ID, FROM, UNTIL, REASON)
_RULES = (PROTOCOL_ID.missing(), PROTOCOL_ID.unreadable(), *PERIOD_RULES)


def load_exclusions(loader: Loader, raws: Sequence[RawTable], findings: Findings) -> None:
    db = loader.db
    loader.load("exclusion_rows", raws, _FIELDS, row_shape(_FIELDS, _RULES))
    keep_planned(loader, "exclusion", findings)
    db.execute(
        """DELETE FROM exclusion_rows earlier USING exclusion_rows later
        WHERE earlier.file < later.file AND earlier.patient_id = later.patient_id
          AND earlier.protocol_id = later.protocol_id
          AND (earlier.from_date IS NOT DISTINCT FROM later.from_date OR earlier.problems IS NOT NULL);
        INSERT INTO exclusions
        SELECT DISTINCT patient_key, protocol_id, from_date::DATE, until_date::DATE, reason
        FROM exclusion_rows JOIN planned USING (patient_id) WHERE problems IS NULL"""
    )
    reject_directives(db, "exclusion", findings)
    uncatalogued = "FROM exclusions ANTI JOIN protocols USING (protocol_id) WHERE EXISTS (FROM protocols)"
    if unknown := column(db, f"SELECT DISTINCT protocol_id {uncatalogued} ORDER BY ALL"):
        findings.add("exclusions", "warning", f"exclusions: protocol {listed(unknown)} is not in the catalogue.")
