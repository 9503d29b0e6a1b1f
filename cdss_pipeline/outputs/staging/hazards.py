"""Rows of the RGS database, whoever wrote them, that hold an excluded game or break an order."""

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING

import pyarrow as pa

from cdss_pipeline.engine.run import Run
from cdss_pipeline.messages import listed
from cdss_pipeline.outputs.rgs_rows import ROWS_TABLE
from cdss_pipeline.outputs.staging.reading import read_rows, read_target
from cdss_pipeline.outputs.staging.rows import REJECTED, Row
from cdss_pipeline.sources.rgs.connection import database_url, rgs_connection
from cdss_pipeline.warehouse.allowed import is_allowed
from cdss_pipeline.warehouse.days import in_force, ordered, touches_plan
from cdss_pipeline.warehouse.sql import column
from cdss_pipeline.weeks import WEEKDAYS, monday_of

if TYPE_CHECKING:
    from sqlalchemy import Connection

DAYS_AHEAD = 366  # How far a row with no end is followed.
_WEEKDAY_NUMBERS = {name.upper(): number for number, name in enumerate(WEEKDAYS)}


def staged_hazards(run: Run) -> list[str]:
    """A sentence for each patient. There are none without a database, or without the right to see its staged rows."""
    if not database_url():
        return []
    with rgs_connection() as rgs:
        return list(read_hazards(rgs, run).values()) if ROWS_TABLE in read_target(rgs).tables else []


def read_hazards(rgs: "Connection", run: Run, *, leaving_out: Collection[int] = ()) -> dict[str, str]:
    """By patient."""
    restricted = "SELECT patient_key FROM exclusions UNION SELECT patient_key FROM orders"
    patients = column(run.db, f"SELECT patient_id FROM patient_keys SEMI JOIN ({restricted}) USING (patient_key)")
    found = read_rows(rgs, patients, run.today)
    standing = {
        patient: [row for row in rows if row.status != REJECTED and row.row_id not in leaving_out]
        for patient, rows in found.items()
    }
    if not any(standing.values()):
        return {}
    with run.db.cursor() as db:
        db.register("staged", _as_table(standing))
        faults = db.execute(_faults(run)).fetchall()
    return {
        patient: f"Patient {patient}: the rows in {ROWS_TABLE} {listed(what)}. Have a clinician correct or reject "
        "them in RGS, and end any prescription that was made from them."
        for patient, what in faults
    }


def _as_table(rows: Mapping[str, Sequence[Row]]) -> pa.Table:
    return pa.Table.from_pylist(
        [
            {
                "patient_id": patient,
                "row_id": row.row_id,
                "pending": row.pending,
                "protocol_id": row.terms.protocol_id,
                "first_day": row.terms.span.first,
                "last_day": row.terms.span.last,
                "weekday": _WEEKDAY_NUMBERS.get(row.terms.weekday or "", -1),
                "seconds": row.terms.seconds or 0,
            }
            for patient, its_rows in rows.items()
            for row in its_rows
        ]
    )


def _faults(run: Run) -> str:
    today = f"DATE '{run.today}'"
    allowed = is_allowed(run.settings.for_week(monday_of(run.today)))

    def winner(number: str) -> str:
        it_lasts = ordered(f"CASE WHEN {number} IS NOT NULL THEN lasts END")
        return f"CASE WHEN {it_lasts} THEN {ordered(number)} END"

    return f"""
        WITH prescribed AS (  -- Once a row is approved, it is the prescription made from it that counts.
            SELECT row_id, max((ends - INTERVAL 86399 SECOND)::DATE) AS prescribed_until,
                   arg_max(session_seconds, ends) AS prescribed_seconds
            FROM staged JOIN patient_keys USING (patient_id)
            JOIN prescriptions USING (patient_key, protocol_id, weekday)
            WHERE NOT pending AND starts::DATE <= last_day AND (starts::DATE >= first_day OR ends::DATE > first_day)
            GROUP BY row_id
        ), live AS (
            SELECT row_id, patient_key, protocol_id, weekday, coalesce(prescribed_seconds, seconds) AS seconds,
                   first_day, least(last_day, prescribed_until, {today} + {DAYS_AHEAD}) AS until
            FROM staged JOIN patient_keys USING (patient_id) LEFT JOIN prescribed USING (row_id) WHERE until >= {today}
        ), days AS (
            SELECT patient_key, day, list(DISTINCT protocol_id) AS games,
                   count_if(weekday = isodow(day) - 1) AS sessions,
                   max(seconds) FILTER (weekday = isodow(day) - 1) AS longest, max(first_day) AS since
            FROM (SELECT *, until - unnest(range(until - greatest(first_day, {today} - 6) + 1))::INTEGER AS day
                  FROM live SEMI JOIN orders USING (patient_key))
            GROUP BY patient_key, day
        ), ordered AS (  -- An order that has run out cannot be broken any more, but on its days it still won.
            SELECT days.*, bool_or(pause AND lasts) AS paused,
                   bool_or(isodow(day) - 1 IN days_off AND lasts) AS day_off,
                   {winner("protocols_per_day")} AS per_day, {winner("protocols_per_week")} AS per_week,
                   {winner("session_seconds")} AS seconds, flatten(list(keep) FILTER (lasts)) AS kept
            FROM days JOIN (SELECT *, coalesce(until_date >= {today}, true) AS lasts FROM orders) USING (patient_key)
            WHERE {in_force("day")}
            GROUP BY ALL
        ), missing AS (  -- A kept game that may be given, while one that is not kept has a place.
            SELECT patient_key, protocol_id
            FROM (SELECT patient_key, since, games, unnest(kept) AS protocol_id FROM ordered
                  WHERE NOT list_has_all(kept, games)) wanted
            JOIN protocols USING (protocol_id)
            WHERE protocol_id NOT IN games AND {allowed} AND NOT EXISTS (
                FROM exclusions WHERE patient_key = wanted.patient_key AND protocol_id = wanted.protocol_id
                AND {touches_plan("since")})
        ), faults(patient_key, fault) AS (
            SELECT patient_key, 'hold the excluded protocol ' || protocol_id || coalesce(' (' || reason || ')', '')
            FROM live JOIN exclusions USING (patient_key, protocol_id)
            WHERE {in_force(f"greatest(first_day, {today})", "until")}
            UNION SELECT patient_key, 'lack protocol ' || protocol_id || ', which an order keeps' FROM missing
            UNION SELECT patient_key, unnest([
                CASE WHEN sessions > 0 AND paused THEN 'have sessions during an ordered pause' END,
                CASE WHEN sessions > 0 AND day_off THEN 'have sessions on an ordered day off' END,
                CASE WHEN sessions > per_day THEN 'have more protocols a day than the ' || per_day || ' ordered' END,
                CASE WHEN len(games) > per_week THEN 'have more protocols than the ' || per_week || ' ordered' END,
                CASE WHEN longest > seconds THEN 'have sessions longer than the ' || seconds || ' s ordered' END
            ]) FROM ordered
        )
        SELECT patient_id, list(fault ORDER BY fault) FROM faults JOIN patient_keys USING (patient_key)
        WHERE fault IS NOT NULL GROUP BY patient_key, patient_id ORDER BY patient_key"""
