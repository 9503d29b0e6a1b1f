"""Protocols that a clinician stopped, and whether they still rest."""

from cdss_pipeline.assets.common.prescribed import read_prescribed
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
    group="dose",
    code_version="1",
    published=True,
    settings=["rest_weeks"],
    figures={"resting": "count_if(resting)"},
)
def stopped_protocols(context: Context) -> str:
    """A protocol was stopped in a week in which it has prescriptions, but no standing one.

    While it rests it is scored, and is proposed only if an order keeps it.
    """
    read_prescribed(context)
    return f"""
        SELECT due.week, patient_key, protocol_id,
               stops.week + {context.anchor_offset} + 7 - days_early::INTEGER AS stopped_on,
               due.week - stops.week <= {7 * context.settings.rest_weeks} AS resting
        FROM due_patients due JOIN stops USING (patient_key)
        WHERE due.week > stops.week AND due.week <= coalesce(prescribed_again, due.week)"""
