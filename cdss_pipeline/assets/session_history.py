"""The session history: what was performed, and what was due and not performed."""

import pyarrow as pa

from cdss_pipeline.engine.asset import whole_asset
from cdss_pipeline.engine.context import Context
from cdss_pipeline.warehouse.days import due_days
from cdss_pipeline.warehouse.input_tables import DM_VALUE, PATIENTS, PERFORMED, PRESCRIPTIONS, SESSIONS
from cdss_pipeline.warehouse.schema import PATIENT, PROTOCOL, Column
from cdss_pipeline.warehouse.sql import scalar


@whole_asset(
    row="a session that was performed, or was due and not performed, in history order",
    key=[],
    columns=[
        PATIENT,
        PROTOCOL,
        Column("day", "DATE", "Its day").of("sessions.session_date", "prescriptions.weekday", "patients.start_date"),
        PERFORMED.of("sessions.performed"),
        Column("adherence", "DOUBLE", "0 to 1. Not performed is 0, or NULL if nothing was performed that day").of(
            "sessions.adherence", "sessions.performed"
        ),
        DM_VALUE.of("sessions.dm_value"),
    ],
    deps=[PATIENTS, SESSIONS, PRESCRIPTIONS],
    group="metrics",
    code_version="2",
    bulky=True,
)
def session_history(context: Context) -> pa.Table:
    """The sessions of patients who have not left, from `START_DATE` up to the run's last plan.

    A prescription is due on each date with its weekday on which it is in force at 23:59:59. A due date before today
    with no session of it becomes a session that was not performed.
    """
    last_anchor = f"DATE '{context.weeks.last}' + {context.anchor_offset}"
    today = f"DATE '{context.today}'"
    spans = f"""SELECT patient_key, start_date,
               least({last_anchor}, {today} + {int(context.provisional)}) AS seen_before,
               least({last_anchor}, {today}, end_date + 1) AS due_before
        FROM cohort WHERE coalesce(end_date >= DATE '{context.weeks.first}', true)"""
    text_ids = bool(scalar(context.db, "SELECT count(session_label) FROM sessions"))
    return pa.concat_tables(
        context.fetch(history_query(f"{spans} AND {share}", text_ids=text_ids)) for share in context.shares
    )


def history_query(spans: str, *, text_ids: bool = True) -> str:
    """Over `sessions` and `prescriptions`. `spans` is a query for each `patient_key` and `start_date`, with the
    dates before which sessions are seen (`seen_before`) and fall due (`due_before`).
    """
    # Most are due once, and played that day. Leaving them out spares the join that finds what was not performed.
    not_played_once = "recorded_on IS DISTINCT FROM first_due OR until >= first_due + 7"
    due = due_days(
        "prescriptions JOIN spans USING (patient_key)", "start_date", "due_before - 1", where=not_played_once
    )
    return f"""
        WITH spans AS MATERIALIZED ({spans}),
        due AS (
            SELECT prescription_id, patient_key, protocol_id, day FROM ({due})
        ), recorded AS NOT MATERIALIZED (
            SELECT *, session_date::DATE AS day FROM sessions JOIN spans USING (patient_key)
            WHERE day >= start_date AND day < seen_before
        ), not_performed AS (
            SELECT patient_key, protocol_id, day FROM due ANTI JOIN recorded USING (patient_key, prescription_id, day)
            UNION ALL
            SELECT patient_key, protocol_id, day FROM recorded WHERE NOT performed
        ), active_days AS (
            SELECT DISTINCT patient_key, day, 0 AS adherence FROM recorded WHERE performed
        )
        SELECT patient_key, protocol_id, session_date::DATE AS day, performed, adherence, dm_value FROM (
            SELECT patient_key, protocol_id, performed, session_date, session_label, session_id, dm_value,
                   CASE WHEN adherence > 1 THEN 1 ELSE adherence END AS adherence
            FROM recorded WHERE performed
            UNION ALL
            SELECT patient_key, protocol_id, false, day + TIME '23:59:59.999999', NULL, 0, NULL, adherence
            FROM not_performed LEFT JOIN active_days USING (patient_key, day)
        ) ORDER BY patient_key, protocol_id, session_date, {"session_label NULLS FIRST," * text_ids} session_id"""


@session_history.sql_check
def adherence_in_range(context: Context) -> str:
    """Adherence is in [0, 1] or missing, and a session that was not performed has 0 or none, and no difficulty."""
    return """SELECT patient_key, protocol_id,
        coalesce(adherence BETWEEN 0 AND performed::INTEGER, true) AND (performed OR dm_value IS NULL) AS holds
    FROM session_history"""
