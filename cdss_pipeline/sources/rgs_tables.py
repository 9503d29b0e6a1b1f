"""The RGS database's tables, read in one snapshot into the form that files have."""

import hashlib
from typing import TYPE_CHECKING

import pyarrow as pa

from cdss_pipeline.settings import Settings
from cdss_pipeline.sources.cells import BLANKS
from cdss_pipeline.sources.raw import RawTable, from_arrow
from cdss_pipeline.sources.rgs_database import rgs_connection
from cdss_pipeline.warehouse.sql import Db, connect, scalar

if TYPE_CHECKING:
    from sqlalchemy import Connection

_TRIAL_COLUMNS = ("PATIENT_ID", "STUDY_ID", "START_DATE", "END_DATE", "RECOMMEND", "CLINICAL_SCORES")
_PRESCRIPTION_COLUMNS = ("PRESCRIPTION_ID", "PATIENT_ID", "PROTOCOL_ID", "STARTING_DATE", "ENDING_DATE", "WEEKDAY")
_NUMBER = "^ *[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)? *$"
_ROWS_AT_ONCE = 100_000


def read_rgs(settings: Settings, *, patients_only: bool = False) -> tuple[dict[str, RawTable], str]:
    """The tables by name, and a fingerprint of their rows."""
    mode = settings.rgs_mode
    queries = {"clinical_trials": "FROM trials ORDER BY ALL"}
    with connect() as db:
        with rgs_connection() as rgs:
            rgs.exec_driver_sql("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")
            _copy(rgs, db, "trials", {name: name for name in _TRIAL_COLUMNS}, "clinical_trials")
            if not patients_only:
                _copy_history(rgs, db, settings)
                queries |= {"prescriptions": _PRESCRIPTIONS, "sessions": _SESSIONS}
        tables = {name: db.sql(query).to_arrow_table() for name, query in queries.items()}
        fingerprint = hashlib.sha256(repr([_digest(db, table) for table in tables.values()]).encode()).hexdigest()
    names = {
        "clinical_trials": "clinical_trials",
        "prescriptions": f"prescription_{mode}",
        "sessions": f"session_{mode}",
    }
    return {name: _raw(names[name], table) for name, table in tables.items()}, fingerprint


def rgs_signature(settings: Settings, today: str) -> str:
    """Leaves out today's sessions and prescriptions, which no plan reads yet and which arrive all day long."""
    with rgs_connection() as rgs:
        counts = [
            rgs.exec_driver_sql(
                f"SELECT COUNT(*), MAX({key}) FROM {table} WHERE STARTING_DATE < %s {condition}", (today,)
            ).one()
            for table, key, condition in (
                (f"session_{settings.rgs_mode}", "SESSION_ID", "AND STATUS IN ('CLOSED', 'ABORTED')"),
                (f"prescription_{settings.rgs_mode}", "PRESCRIPTION_ID", ""),
            )
        ]
    return read_rgs(settings, patients_only=True)[1] + repr(counts)


def _copy_history(rgs: "Connection", db: Db, settings: Settings) -> None:
    mode, study = settings.rgs_mode, settings.study_id
    enrolled = "PATIENT_ID IN (SELECT PATIENT_ID FROM clinical_trials" + (
        " WHERE STUDY_ID = %(study)s)" if study else ")"
    )
    prescribed = f"PRESCRIPTION_ID IN (SELECT PRESCRIPTION_ID FROM prescription_{mode} WHERE {enrolled})"
    played = f"SESSION_ID IN (SELECT SESSION_ID FROM session_{mode} WHERE {prescribed})"

    def summary(aggregate: str, value: str) -> dict[str, str]:
        # MySQL would count text as 0, so any that there is comes along, to be rejected.
        number, text = (
            f"{aggregate}(REPLACE({value}, ',', '.') + 0e0)",
            f"MAX(IF({value} REGEXP '{_NUMBER}', NULL, {value}))",
        )
        return {"SESSION_ID": "SESSION_ID", "number": number, "text": text}

    for name, columns, source in (
        (
            "prescriptions",
            {name: name for name in (*_PRESCRIPTION_COLUMNS, "SESSION_DURATION")},
            f"prescription_{mode} WHERE {enrolled}",
        ),
        (
            "sessions",
            {name: name for name in ("SESSION_ID", "PRESCRIPTION_ID", "STARTING_DATE", "STATUS")},
            f"session_{mode} WHERE STATUS IN ('CLOSED', 'ABORTED') AND {prescribed}",
        ),
        (
            "played",
            summary("MAX", "RECORDING_VALUE"),
            f"""recording_{mode} WHERE RECORDING_KEY = 'sessionDuration(seconds)' AND RECORDING_VALUE NOT IN %(blanks)s
            AND {played} GROUP BY SESSION_ID""",
        ),
        (
            "difficulty",
            summary("AVG", "PARAMETER_VALUE"),
            f"difficulty_modulators_{mode} WHERE PARAMETER_VALUE NOT IN %(blanks)s AND {enrolled} GROUP BY SESSION_ID",
        ),
    ):
        _copy(rgs, db, name, columns, source, study=study, blanks=BLANKS)


def _copy(rgs: "Connection", db: Db, name: str, columns: dict[str, str], source: str, **parameters: object) -> None:
    """Each row travels as one JSON value, because the driver spends its time per cell."""
    cells = ", ".join(f"CAST({expression} AS CHAR)" for expression in columns.values())
    result = rgs.exec_driver_sql(f"SELECT JSON_ARRAY({cells}) FROM {source}", parameters, {"stream_results": True})
    chunks = [pa.array(rows, pa.string()) for rows in result.scalars().partitions(_ROWS_AT_ONCE)]
    db.register("packed", pa.table({"packed": pa.chunked_array(chunks, pa.string())}))
    unpacked = ", ".join(f"cells[{index}] AS {column}" for index, column in enumerate(columns, start=1))
    db.execute(
        f"""CREATE TABLE {name} AS SELECT {unpacked} FROM (SELECT from_json(packed, '["VARCHAR"]') AS cells FROM packed)"""
    )


_PRESCRIPTIONS = (
    f"SELECT DISTINCT try_cast(PRESCRIPTION_ID AS BIGINT) AS row, {', '.join(_PRESCRIPTION_COLUMNS)} FROM prescriptions"
)
_SESSIONS = """
    SELECT DISTINCT try_cast(SESSION_ID AS BIGINT) AS row, SESSION_ID, PRESCRIPTION_ID, PATIENT_ID, PROTOCOL_ID,
           sessions.STARTING_DATE AS SESSION_DATE, STATUS,
           coalesce(played.text, (played.number::DOUBLE / nullif(try_cast(SESSION_DURATION AS DOUBLE), 0))::VARCHAR) AS ADHERENCE,
           coalesce(difficulty.text, difficulty.number) AS DM_VALUE
    FROM sessions JOIN prescriptions USING (PRESCRIPTION_ID)
    LEFT JOIN played USING (SESSION_ID) LEFT JOIN difficulty USING (SESSION_ID)"""


def _digest(db: Db, table: pa.Table) -> int | None:
    db.register("rows", table)
    digest: int | None = scalar(db, "SELECT sum(md5_number_lower(rows::VARCHAR)) FROM rows")
    return digest


def _raw(name: str, table: pa.Table) -> RawTable:
    """A rejected row is named by its id, where it has a number for one."""
    numbered = "row" in table.column_names and not table["row"].null_count
    return from_arrow(name, table, table["row"] if numbered else None)
