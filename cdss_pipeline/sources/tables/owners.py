"""Whose a row of the export is, when it does not say."""

from cdss_pipeline.errors import CdssError
from cdss_pipeline.messages import listed
from cdss_pipeline.sources.tables.bulk import update_rows
from cdss_pipeline.warehouse.sql import Db, column, scalar


def note_owners(db: Db) -> None:
    """Fills `owners` from the prescriptions loaded so far, for sessions that name only their prescription."""
    if places := column(
        db,
        """SELECT DISTINCT ON (patient_key, stranger) file_name || ', row ' || row
        FROM bulk.session_rows JOIN files USING (file) WHERE prescription_id = (
            SELECT min(prescription_id) FROM bulk.session_rows WHERE stranger IS NOT NULL
                AND prescription_id IN (SELECT prescription_id FROM bulk.session_rows WHERE patient_key IS NOT NULL)
        ) ORDER BY file, row""",
    ):
        raise CdssError(
            f"One PRESCRIPTION_ID names different patients, so its sessions could be anyone's: {listed(places)}. "
            "Remove the wrong row, or give the sessions a PATIENT_ID and a PROTOCOL_ID."
        )
    db.execute(
        """CREATE TEMP TABLE owners AS SELECT DISTINCT ON (prescription_id) prescription_id, patient_key, stranger,
        protocol_id FROM bulk.session_rows ORDER BY file DESC, prescription_ok DESC, row"""
    )


def name_blank_patients(db: Db) -> None:
    """Such a row stays rejected. It is the patient's whom another row with its id names, so that they are flagged."""
    blank = "problems IS NOT NULL AND patient_key IS NULL"
    for key in ("session_id", "prescription_id"):
        if scalar(db, f"SELECT EXISTS (FROM bulk.session_rows WHERE {blank})"):
            db.execute(
                f"""CREATE OR REPLACE TEMP TABLE named AS
                SELECT {key} AS id, min(patient_key) AS owner FROM bulk.session_rows
                WHERE {key} IN (SELECT {key} FROM bulk.session_rows WHERE {blank}) GROUP BY id"""
            )
            update_rows(
                db,
                f"patient_key = (SELECT owner FROM named WHERE id = {key})",
                f"SELECT session_rows.rowid FROM bulk.session_rows JOIN named ON id = {key} WHERE {blank}",
            )
