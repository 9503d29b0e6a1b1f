"""A session that two files both have, and that has no id in one of them or in either. The later file's counts."""

from cdss_pipeline.sources.tables.bulk import update_rows
from cdss_pipeline.warehouse.sql import Db


def supersede_sessions_without_ids(db: Db) -> None:
    """It is known by its time. A NOT_PERFORMED row also gives way to any session of its prescription on that day."""
    # With bare dates, an abort and its retry have the same time.
    same_time = """(earlier.session_date = later.session_date
        AND (later.session_date > later.session_date::DATE OR coalesce(earlier.closed = later.closed, true)))"""
    update_rows(
        db,
        "session_ok = NULL",
        f"""{_same_day()} AND {_has_no_id("earlier")} AND ({same_time} OR NOT earlier.performed)
        UNION {_same_day()} AND {_has_no_id("later")} AND {same_time} AND later.performed""",
    )


def _same_day() -> str:
    return """SELECT earlier.rowid FROM bulk.session_rows earlier JOIN bulk.session_rows later
          ON earlier.patient_key = later.patient_key AND earlier.session_date::DATE = later.session_date::DATE
          AND earlier.prescription_id IS NOT DISTINCT FROM later.prescription_id
        WHERE earlier.session_ok IS NOT NULL AND later.session_id IS NOT NULL AND earlier.file < later.file
          AND (earlier.prescription_id IS NOT NULL OR earlier.protocol_id = later.protocol_id)"""


def _has_no_id(row: str) -> str:
    return f"{row}.session_id < 0 AND {row}.session_label IS NULL"
