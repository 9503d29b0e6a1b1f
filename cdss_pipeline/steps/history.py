"""The session history: what was performed, and what was due and not performed."""

from datetime import date

from cdss_pipeline.warehouse.sql import Db, scalar


def build_history(db: Db, today: date) -> None:
    """No plan can read today or a later day yet, so the history ends yesterday."""
    by_label = "session_label NULLS FIRST," if scalar(db, "SELECT count(session_label) FROM sessions") else ""
    day_number = "(day - DATE '1970-01-05')"  # A Monday.
    db.execute(
        f"""CREATE TABLE session_history AS
        WITH in_force AS (
            -- The days on which a prescription is in force at 23:59:59.
            SELECT prescription_id, patient_key, protocol_id, recorded_on,
                   greatest(make_timestamp(epoch_us(starts) + 999_999)::DATE, start_date) AS day,
                   day + ((weekday + 7 - {day_number} % 7) % 7)::INTEGER AS first_due,
                   least(make_timestamp(epoch_us(ends) - 86_399_000_000)::DATE, end_date, DATE '{today}' - 1)
                       AS last_day
            FROM prescriptions JOIN patients USING (patient_key) WHERE weekday IS NOT NULL AND start_date IS NOT NULL
        ), due AS (
            SELECT prescription_id, patient_key, protocol_id,
                   first_due + unnest(range(0, last_day - first_due + 1, 7))::INTEGER AS day
            FROM in_force
            -- Most are due once, and played that day. Leaving them out here spares the join below.
            WHERE recorded_on IS DISTINCT FROM first_due OR last_day >= first_due + 7
        ), dated AS NOT MATERIALIZED (
            SELECT *, session_date::DATE AS day FROM sessions
        ), recorded AS NOT MATERIALIZED (
            SELECT * FROM dated JOIN patients USING (patient_key) WHERE day >= start_date AND day < DATE '{today}'
        ), not_performed AS (
            SELECT patient_key, protocol_id, day FROM due ANTI JOIN dated USING (prescription_id, day)
            UNION ALL
            SELECT patient_key, protocol_id, day FROM recorded WHERE NOT performed
        ), active_days AS (
            -- A bit for each day on which the patient performed anything.
            SELECT patient_key AS active_patient, {day_number} >> 5 AS stretch,
                   bit_or(1::BIGINT << ({day_number} & 31)) AS bits
            FROM dated WHERE performed GROUP BY ALL
        )
        SELECT patient_key, protocol_id, session_date::DATE AS day, performed, adherence, dm_value FROM (
            SELECT patient_key, protocol_id, performed, session_date, session_label, session_id, dm_value,
                   CASE WHEN adherence > 1 THEN 1 ELSE adherence END AS adherence
            FROM recorded WHERE performed
            UNION ALL
            SELECT patient_key, protocol_id, false, day + TIME '23:59:59.999999', NULL, 0, NULL,
                   CASE WHEN bits >> ({day_number} & 31) & 1 = 1 THEN 0 END
            FROM not_performed LEFT JOIN active_days ON active_patient = patient_key AND stretch = {day_number} >> 5
        ) ORDER BY patient_key, protocol_id, session_date, {by_label} session_id;

        CREATE TABLE history_horizon AS SELECT DATE '{today}' AS day;
        CREATE TABLE history_patients AS FROM patient_keys SEMI JOIN patients USING (patient_key)"""
    )
