"""Protocols that a clinician stopped, and whether they still rest."""

from cdss_pipeline.assets.common.prescribed import prescribed_weeks
from cdss_pipeline.assets.due_patients import due_patients
from cdss_pipeline.engine.asset import weekly_query
from cdss_pipeline.engine.context import Context
from cdss_pipeline.warehouse.input_tables import PRESCRIPTIONS
from cdss_pipeline.warehouse.schema import PAIR_KEY, Column


@weekly_query(
    row="an allowed protocol that was stopped when it was last prescribed for the patient",
    key=PAIR_KEY,
    columns=[
        Column("stopped_on", "DATE", "The day on which its last prescription ended").of("prescriptions.ends"),
        Column("resting", "BOOLEAN", "Whether that was within the latest `rest_weeks` weeks").of("prescriptions.ends"),
    ],
    deps=[due_patients, PRESCRIPTIONS],
    group="prescribed",
    code_version="1",
    published=True,
    settings=["rest_weeks"],
    figures={"resting": "count_if(resting)"},
)
def stopped_protocols(context: Context) -> str:
    """A protocol was stopped in a week in which it has prescriptions, but no standing one.

    While it rests it is scored, and is proposed only if an order keeps it.
    """
    prescribed = prescribed_weeks(context)
    return f"""
        WITH stops AS (
            SELECT stop.patient_key, stop.protocol_id, stop.week AS stopped_in, stop.ended_on AS stopped_on,
                   min(later.week) AS prescribed_again
            FROM (FROM {prescribed} WHERE allowed AND NOT standing) stop LEFT JOIN {prescribed} later
              ON later.patient_key = stop.patient_key AND later.protocol_id = stop.protocol_id
             AND later.week > stop.week
            GROUP BY ALL
        )
        SELECT week, patient_key, protocol_id, stopped_on,
               week - stopped_in <= {7 * context.settings.rest_weeks} AS resting
        FROM due_patients JOIN stops USING (patient_key)
        WHERE week > stopped_in AND week <= coalesce(prescribed_again, week) ORDER BY patient_key, week, protocol_id"""
