"""The RGS database's tables, read in one snapshot into the form that files have."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import pyarrow as pa

from cdss_pipeline.errors import CdssError
from cdss_pipeline.settings import Settings
from cdss_pipeline.sources.cells import Calendar, Kind, blank, typed
from cdss_pipeline.sources.raw import RawTable, from_arrow
from cdss_pipeline.sources.rgs.connection import rgs_connection
from cdss_pipeline.warehouse.sql import Db, column, connect, scalar

if TYPE_CHECKING:
    from sqlalchemy import Connection

_TRIAL_COLUMNS = ("PATIENT_ID", "STUDY_ID", "START_DATE", "END_DATE", "RECOMMEND", "CLINICAL_SCORES")
_PRESCRIPTION_COLUMNS = ("PRESCRIPTION_ID", "PATIENT_ID", "PROTOCOL_ID", "STARTING_DATE", "ENDING_DATE", "WEEKDAY")
_SESSION_COLUMNS = ("SESSION_ID", "PRESCRIPTION_ID", "STARTING_DATE", "STATUS")
_IDS_PER_BUNDLE = 128
_BUNDLES_AT_ONCE = 500
_MAX_IDS_LISTED = 20_000

_QUERIES = {
    "prescriptions": "SELECT PRESCRIPTION_ID AS row, * FROM prescriptions",
    "sessions": """
        SELECT SESSION_ID AS row, SESSION_ID, PRESCRIPTION_ID, PATIENT_ID, PROTOCOL_ID,
               sessions.STARTING_DATE AS SESSION_DATE, STATUS,
               coalesce(played.text, (played.number / nullif(try_cast(SESSION_DURATION AS DOUBLE), 0))::VARCHAR)
                   AS ADHERENCE,
               coalesce(difficulty.text, difficulty.number::VARCHAR) AS DM_VALUE
        FROM sessions JOIN prescriptions USING (PRESCRIPTION_ID)
        LEFT JOIN played USING (SESSION_ID) LEFT JOIN difficulty USING (SESSION_ID)""",
}


def read_rgs(settings: Settings, *, patients_only: bool = False) -> tuple[dict[str, RawTable], str]:
    """The tables by name, and a fingerprint of their rows."""
    with connect() as db:
        with rgs_connection() as rgs:
            rgs.exec_driver_sql("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")
            cells = ", ".join(f"CAST({name} AS CHAR)" for name in _TRIAL_COLUMNS)
            rows = rgs.exec_driver_sql(f"SELECT {cells} FROM clinical_trials ORDER BY PATIENT_ID").all()
            trials = {name: pa.array([row[i] for row in rows], pa.string()) for i, name in enumerate(_TRIAL_COLUMNS)}
            tables = {"clinical_trials": pa.table(trials)}
            if not patients_only:
                db.register("trials", tables["clinical_trials"])
                _copy_history(rgs, db, settings)
        if not patients_only:
            tables |= {name: db.sql(query).to_arrow_table() for name, query in _QUERIES.items()}
        fingerprint = hashlib.sha256(repr([_digest(db, table) for table in tables.values()]).encode()).hexdigest()
    names = {"prescriptions": f"prescription_{settings.rgs_mode}", "sessions": f"session_{settings.rgs_mode}"}
    return {name: _raw(names.get(name, name), table) for name, table in tables.items()}, fingerprint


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
    mode = settings.rgs_mode
    db.execute(
        """CREATE TABLE patients AS SELECT try_cast(PATIENT_ID AS BIGINT) AS PATIENT_ID FROM trials
        WHERE coalesce(STUDY_ID = ?, true)""",
        [next(iter(settings.study_id), None)],
    )
    enrolled = _among(db, "patients", "PATIENT_ID")
    columns = (*_PRESCRIPTION_COLUMNS, "SESSION_DURATION")
    keep = "SELECT DISTINCT * FROM fetched SEMI JOIN patients USING (PATIENT_ID)"
    _copy(rgs, db, "prescriptions", columns, f"prescription_{mode} WHERE {enrolled}", keep)

    performed = f"STATUS IN ('CLOSED', 'ABORTED') AND {_among(db, 'prescriptions', 'PRESCRIPTION_ID')}"
    _copy(rgs, db, "sessions", _SESSION_COLUMNS, f"session_{mode} WHERE {performed}", "SELECT DISTINCT * FROM fetched")

    played = _among(db, "sessions", "SESSION_ID")
    duration = f"recording_{mode} WHERE RECORDING_KEY = 'sessionDuration(seconds)' AND {played}"
    _copy(rgs, db, "played", ("SESSION_ID", "RECORDING_VALUE"), duration, _per_session("max(n)", "RECORDING_VALUE"))
    # Decimals add up alike in any order.
    mean = _per_session("avg(n::DECIMAL(30, 15))", "PARAMETER_VALUE")
    _copy(
        rgs, db, "difficulty", ("SESSION_ID", "PARAMETER_VALUE"), f"difficulty_modulators_{mode} WHERE {played}", mean
    )


def _among(db: Db, table: str, key: str) -> str:
    """A condition that holds for at least these ids. For many or dense ones, a range is much the fastest."""
    count, least, greatest = db.execute(f"SELECT count({key}), min({key}), max({key}) FROM {table}").fetchall()[0]
    if count > _MAX_IDS_LISTED or (count and count * 2 > greatest - least):
        return f"{key} BETWEEN {least} AND {greatest}"
    ids = column(db, f"SELECT DISTINCT {key} FROM {table} WHERE {key} IS NOT NULL")
    return f"{key} IN ({', '.join(map(str, ids)) or 'NULL'})"


def _per_session(aggregate: str, value: str) -> str:
    """Any text among a session's values comes along, so that the session is rejected for it."""
    return f"""SELECT SESSION_ID, {aggregate} AS number,
            max(CASE WHEN n IS NULL THEN CASE WHEN NOT {blank(value)} THEN {value} END END) AS text
        FROM (SELECT *, {typed(Kind.NUMBER, value, "VARCHAR", Calendar("UTC"))} AS n FROM fetched)
        GROUP BY SESSION_ID"""


def _copy(rgs: "Connection", db: Db, name: str, columns: Sequence[str], source: str, keep: str) -> None:
    """Make `keep`, a query over the `fetched` rows, the table `name`. Rows that share their first column come together.

    Rows travel in bundles of JSON, because the driver spends its time per row and cell.
    """
    cells = (f"cells[{i}]{'::BIGINT' * c.endswith('_ID')} AS {c}" for i, c in enumerate(columns, start=1))
    query = f"""WITH fetched AS (
        SELECT {", ".join(cells)} FROM (SELECT unnest(from_json(bundle, '[["VARCHAR"]]')) AS cells FROM bundles)
    ) {keep}"""

    def unpack(bundles: list[str], statement: str) -> None:
        db.register("bundles", pa.table({"bundle": pa.array(bundles, pa.large_string())}))
        db.execute(f"{statement} {query}")

    unpack([], f"CREATE TABLE {name} AS")
    rgs.exec_driver_sql("SET SESSION group_concat_max_len = 1073741824")
    result = rgs.exec_driver_sql(
        f"""SELECT CONCAT('[', GROUP_CONCAT(JSON_ARRAY({", ".join(columns)})), ']') FROM {source}
        GROUP BY {columns[0]} DIV {_IDS_PER_BUNDLE}""",
        execution_options={"stream_results": True},
    )
    with ThreadPoolExecutor(1) as background:  # Unpacks while the server is sending more.
        parts = [
            background.submit(unpack, list(p), f"INSERT INTO {name}")
            for p in result.scalars().partitions(_BUNDLES_AT_ONCE)
        ]
    # The server only warns when it cuts a value short, or cannot take an id for a number.
    if warnings := rgs.exec_driver_sql("SHOW WARNINGS LIMIT 1").all():
        raise CdssError(
            f"{source.split()[0]} was not read whole: {warnings[0][2]}. "
            "Check that its ids are integers, or raise the server's max_allowed_packet."
        )
    for part in parts:
        part.result()


def _digest(db: Db, table: pa.Table) -> int | None:
    db.register("rows", table)
    digest: int | None = scalar(db, "SELECT sum(hash(hash(*COLUMNS(*)))) FROM rows")
    return digest


def _raw(name: str, table: pa.Table) -> RawTable:
    """A rejected prescription or session is named by its id."""
    numbered = "row" in table.column_names and not table["row"].null_count
    return from_arrow(name, table, table["row"] if numbered else None)
