"""Changing the RGS tables. Rows are locked by their ids alone, so that work on any other row never waits."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from datetime import date
from typing import TYPE_CHECKING

from cdss_pipeline.errors import CdssError
from cdss_pipeline.messages import listed
from cdss_pipeline.outputs.rgs_rows import METRICS_TABLE, ROWS_TABLE
from cdss_pipeline.outputs.staging.reading import dated_in, in_chunks
from cdss_pipeline.sources.rgs.connection import rgs_connection
from cdss_pipeline.warehouse.sql import Db

if TYPE_CHECKING:
    from sqlalchemy import Connection

LOCK_WAIT_SECONDS = 600
_ROWS_PER_STATEMENT = 4_000  # Well within the smallest usual max_allowed_packet.


@contextmanager
def sole_writer() -> Iterator["Connection"]:
    with rgs_connection() as rgs:
        # Each statement sees the latest commits, and none locks the gaps between rows.
        rgs.execution_options(isolation_level="READ COMMITTED")
        rgs.exec_driver_sql("SET SESSION sql_mode = 'STRICT_ALL_TABLES'")
        # Row locks cannot keep two writers from both finding a week empty. This lock ends with the connection.
        if not rgs.exec_driver_sql(f"SELECT GET_LOCK(MD5(CONCAT('cdss:', DATABASE())), {LOCK_WAIT_SECONDS})").scalar():
            raise CdssError("Another writer has been staging for ten minutes. Run again when it has finished.")
        yield rgs


def lock_rows(rgs: "Connection", row_ids: Iterable[int]) -> None:
    for rows in _by_id(row_ids):
        rgs.exec_driver_sql(f"SELECT ids.id FROM {rows} FOR UPDATE")


def delete_rows(rgs: "Connection", row_ids: Iterable[int]) -> None:
    for rows in _by_id(row_ids):
        rgs.exec_driver_sql(f"DELETE {ROWS_TABLE} FROM {rows}")


def _by_id(row_ids: Iterable[int]) -> Iterator[str]:
    """Joins that look each row up. For `IN`, the server may scan the table, and so wait for every row's lock."""
    for chunk in in_chunks(sorted(row_ids)):
        ids = " UNION ALL ".join(f"SELECT {row_id} AS id" for row_id in chunk)
        yield f"({ids}) ids STRAIGHT_JOIN {ROWS_TABLE} FORCE INDEX (PRIMARY) ON PRESCRIPTION_STAGING_ID = ids.id"


def delete_metrics(rgs: "Connection", week: date, patient: str, recommendation_ids: Iterable[str]) -> None:
    rgs.exec_driver_sql(
        f"""DELETE FROM {METRICS_TABLE}
        WHERE PATIENT_ID = %s AND {dated_in(week)} AND CAST(RECOMMENDATION_ID AS CHAR) IN %s""",
        (patient, tuple(recommendation_ids)),
    )


def insert(rgs: "Connection", db: Db, table: str, query: str, patients: Collection[str]) -> dict[str, int]:
    """Writes these patients' rows of the query, and reads them back. Returns the id of each patient's first."""
    rows = db.sql(query)
    # DuckDB spells out the rows, since the driver spends its time per cell. The only free text, the patient's id, is
    # quoted by the driver.
    cells = ", ".join(f"""'''' || {name} || ''''""" for name in rows.columns[1:])
    spelled = rows.aggregate(f"PATIENT_ID, RECOMMENDATION_ID::VARCHAR, list(concat_ws(',', {cells}))")
    plans = {(patient, plan): values for patient, plan, values in spelled.fetchall() if patient in patients}
    quote = rgs.connection.dbapi_connection.escape  # type: ignore[union-attr]
    tuples = [f"({who},{row})" for plan in sorted(plans) for who in [quote(plan[0])] for row in plans[plan]]

    row_id = "PRESCRIPTION_STAGING_ID" if table == ROWS_TABLE else "RECSYS_METRICS_ID"
    last_before = rgs.exec_driver_sql(f"SELECT COALESCE(MAX({row_id}), 0) FROM {table}").scalar()
    for start in range(0, len(tuples), _ROWS_PER_STATEMENT):
        values = ",".join(tuples[start : start + _ROWS_PER_STATEMENT])
        statement = f"INSERT INTO {table} ({', '.join(rows.columns)}) VALUES {values}"
        rgs.exec_driver_sql(statement, execution_options={"no_parameters": True})

    stored = rgs.exec_driver_sql(
        f"""SELECT PATIENT_ID, RECOMMENDATION_ID, COUNT(*), MIN({row_id}) FROM {table} WHERE {row_id} > {last_before}
        GROUP BY PATIENT_ID, RECOMMENDATION_ID"""
    ).all()
    counts = Counter({(str(patient), str(plan)): count for patient, plan, count, _ in stored})
    if wrong := [plan[0] for plan, values in plans.items() if counts[plan] != len(values)]:
        raise not_kept(table, wrong)
    return {str(patient): first_id for patient, plan, _, first_id in stored if (str(patient), str(plan)) in plans}


def not_kept(table: str, patients: Iterable[str]) -> CdssError:
    return CdssError(
        f"{table} did not keep what was written for patient {listed(patients)}, so nothing was staged. If someone "
        "was adding rows for them, run again. Otherwise check its triggers, and that its columns can hold the values."
    )
