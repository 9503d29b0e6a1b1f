"""The session history: what was performed, and what was due and not performed."""

from datetime import date

from cdss_pipeline.warehouse.sql import Db, scalar


def build_history(db: Db, today: date) -> None:
    """No plan can read today or a later day yet, so the history ends yesterday."""
    by_label = "session_label NULLS FIRST," if scalar(db, "SELECT count(session_label) FROM sessions") else ""
    db.execute(
        f"""CREATE TABLE session_history AS
        WITH in_force AS (
            -- The days on which a prescription is in force at 23:59:59.
            SELECT prescription_id, patient_key, protocol_id, weekday,
                   greatest((starts + INTERVAL 999999 MICROSECONDS)::DATE, start_date) AS first_day,
                   least((ends - INTERVAL 86399 SECONDS)::DATE, end_date, DATE '{today}' - 1) AS last_day
            FROM prescriptions JOIN patients USING (patient_key) WHERE weekday IS NOT NULL AND start_date IS NOT NULL
        ), due AS (
            SELECT prescription_id, patient_key, protocol_id,
                   first_due + unnest(range(0, last_day - first_due + 1, 7))::INTEGER AS day
            FROM (SELECT *, first_day + ((weekday + 7 - (first_day - DATE '1970-01-05') % 7) % 7)::INTEGER AS first_due
                  FROM in_force)
        ), recorded AS NOT MATERIALIZED (
            SELECT *, session_date::DATE AS day FROM sessions JOIN patients USING (patient_key)
            WHERE day >= start_date AND day < DATE '{today}'
        ), not_performed AS (
            SELECT patient_key, protocol_id, day FROM due ANTI JOIN recorded USING (prescription_id, day)
            UNION ALL
            SELECT patient_key, protocol_id, day FROM recorded WHERE NOT performed
        ), active_days AS (
            SELECT DISTINCT patient_key, day, 0::DOUBLE AS adherence FROM recorded WHERE performed
        )
        SELECT patient_key, protocol_id, day, performed, adherence, dm_value FROM (
            SELECT patient_key, protocol_id, day, performed, CASE WHEN adherence > 1 THEN 1 ELSE adherence END AS adherence,
                   dm_value, session_date, session_label, session_id
            FROM recorded WHERE performed
            UNION ALL
            SELECT patient_key, protocol_id, day, false, adherence, NULL, day + TIME '23:59:59.999999', NULL, NULL
            FROM not_performed LEFT JOIN active_days USING (patient_key, day)
        ) ORDER BY patient_key, protocol_id, session_date, {by_label} session_id;

        CREATE TABLE history_horizon AS SELECT DATE '{today}' AS day;
        CREATE TABLE history_patients AS FROM patient_keys SEMI JOIN patients USING (patient_key)"""
    )
