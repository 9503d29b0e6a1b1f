"""Protocols barred for a patient."""

from collections.abc import Sequence

from cdss_pipeline.messages import listed
from cdss_pipeline.sources.cells.fields import PATIENT_ID, PROTOCOL_ID
from cdss_pipeline.sources.raw import RawTable
from cdss_pipeline.sources.tables.directives import FROM, PERIOD, REASON, SAME_PERIOD, UNTIL, stage_directives
from cdss_pipeline.sources.tables.intake import Intake
from cdss_pipeline.sources.tables.orders import refuse_orders_in
from cdss_pipeline.sources.tables.precedence import require_known_order
from cdss_pipeline.warehouse.sql import column

_FIELDS = (PATIENT_ID, PROTOCOL_ID, FROM, UNTIL, REASON)


def load_exclusions(intake: Intake, raws: Sequence[RawTable]) -> None:
    db = intake.db
    for raw in raws:
        refuse_orders_in(raw, _FIELDS)
    stage_directives(intake, "exclusion", raws, _FIELDS, (PROTOCOL_ID.missing(), PROTOCOL_ID.unreadable()))
    require_known_order(intake.loader, raws, "exclusion_rows", "patient_id, protocol_id")
    db.execute(
        f"""DELETE FROM exclusion_rows earlier USING exclusion_rows later
        WHERE earlier.file < later.file AND earlier.patient_id = later.patient_id
          AND earlier.protocol_id = later.protocol_id AND {SAME_PERIOD};
        INSERT INTO exclusions
        SELECT DISTINCT patient_key, protocol_id, {PERIOD}, reason
        FROM exclusion_rows JOIN planned USING (patient_id) WHERE problems IS NULL"""
    )
    intake.reject("exclusions", "exclusion_rows")
    uncatalogued = "FROM exclusions ANTI JOIN protocols USING (protocol_id) WHERE EXISTS (FROM protocols)"
    if unknown := column(db, f"SELECT DISTINCT protocol_id {uncatalogued} ORDER BY ALL"):
        message = f"exclusions: protocol {listed(unknown)} is not in the catalogue."
        intake.findings.add("exclusions", "warning", message)
