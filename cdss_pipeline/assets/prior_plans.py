"""What was prescribed in the seven days before each plan."""

from cdss_pipeline.assets.common.prescribed import read_prescribed
from cdss_pipeline.assets.due_patients import due_patients
from cdss_pipeline.engine.asset import weekly_query
from cdss_pipeline.engine.context import Context
from cdss_pipeline.warehouse.input_tables import PRESCRIPTIONS
from cdss_pipeline.warehouse.schema import PAIR_KEY, Column, weekdays

PRIOR_DAYS = weekdays("prior_days", "The weekdays prescribed in the prior week")
PRIOR_SECONDS = Column("prior_seconds", "INTEGER", "Its shortest standing prescription in the prior week, in seconds")
STILL_PRESCRIBED = Column("still_prescribed", "BOOLEAN", "Whether a prescription of it runs on past `plan_start`")


@weekly_query(
    row="a protocol prescribed in a patient's prior week",
    key=PAIR_KEY,
    columns=[
        PRIOR_DAYS.of("prescriptions.weekday"),
        Column("stopped", "BOOLEAN", "Whether none of its prescriptions is standing").of("prescriptions.ends"),
        PRIOR_SECONDS.of("prescriptions.session_seconds"),
        STILL_PRESCRIBED.of("prescriptions.ends"),
    ],
    deps=[due_patients, PRESCRIPTIONS],
    group="dose",
    code_version="1",
    settings=["dose"],
)
def prior_plans(context: Context) -> str:
    """The protocols with a prescription that overlaps the seven days before `plan_start`, cut at `START_DATE`.

    With `dose: prescribed`, the weekdays are those of the standing prescriptions alone.
    """
    read_prescribed(context)
    days = "standing_days_bits" if context.settings.dose == "prescribed" else "days_bits"
    return f"""
        SELECT week, patient_key, protocol_id, CASE WHEN allowed THEN {days} ELSE days_bits END AS prior_days_bits,
               NOT standing AS stopped, shortest AS prior_seconds, runs_on AS still_prescribed
        FROM (SELECT * REPLACE (week + 7 AS week) FROM prescribed_protocols)
        SEMI JOIN due_patients USING (week, patient_key)"""
