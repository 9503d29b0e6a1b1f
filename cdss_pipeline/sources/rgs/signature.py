"""Checksums of what a run would read. The server adds them up, so no row travels."""

from collections.abc import Iterable
from datetime import date

from cdss_pipeline.settings import Settings
from cdss_pipeline.sources.rgs.connection import rgs_connection
from cdss_pipeline.sources.rgs.history import DURATION_KEY, PRESCRIPTION_COLUMNS, SESSION_COLUMNS
from cdss_pipeline.sources.rgs.snapshot import TRIAL_COLUMNS


def rgs_signature(settings: Settings, today: date) -> str:
    """Leaves out today's sessions and prescriptions, which no plan reads yet and which arrive all day long."""
    mode = settings.rgs_mode
    enrolled = "p.PATIENT_ID IN (SELECT PATIENT_ID FROM clinical_trials)"
    sessions = f"""session_{mode} s JOIN prescription_{mode} p ON p.PRESCRIPTION_ID = s.PRESCRIPTION_ID
        AND {enrolled} AND s.STARTING_DATE < '{today}'"""
    queries = (
        _checksum("t", TRIAL_COLUMNS, "clinical_trials t"),
        _checksum("p", PRESCRIPTION_COLUMNS, f"prescription_{mode} p WHERE {enrolled} AND STARTING_DATE < '{today}'"),
        _checksum("s", SESSION_COLUMNS, sessions),
        _checksum(
            "r",
            ("SESSION_ID", "RECORDING_VALUE"),
            f"{sessions} JOIN recording_{mode} r ON r.SESSION_ID = s.SESSION_ID AND RECORDING_KEY = '{DURATION_KEY}'",
        ),
        _checksum(
            "d",
            ("SESSION_ID", "PARAMETER_VALUE"),
            f"{sessions} JOIN difficulty_modulators_{mode} d ON d.SESSION_ID = s.SESSION_ID",
        ),
    )
    with rgs_connection() as rgs:
        return " ".join(map(str, rgs.exec_driver_sql(" UNION ALL ".join(queries)).scalars()))


def _checksum(alias: str, columns: Iterable[str], source: str) -> str:
    cells = ", ".join(f"QUOTE({alias}.{name})" for name in columns)
    return f"SELECT COALESCE(SUM(CRC32(CONCAT({cells}))), 0) FROM {source}"
