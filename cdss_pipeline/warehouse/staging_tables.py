"""The audit trail of `cdss stage`, and the number that stands for a plan in the RGS database."""

from cdss_pipeline.warehouse.schema import PATIENT, PLAN_KEY, Column, Table

STAGING = Column("staging", "INTEGER", "1 for the home's first staging, then 2 and so on")
_REVISION = Column("revision", "INTEGER", "The patient's result of that week, as in `plan_revisions`")
_PLAN_ID = Column("plan_id", "VARCHAR", "That result's plan; NULL with no plan")

STAGINGS = Table(
    "stagings",
    "what a staging did for a patient, or found, unless the one before found the same",
    (STAGING, *PLAN_KEY),
    (
        Column("staged_at", "TIMESTAMP", "When, in UTC"),
        Column("staged_by", "VARCHAR", "The account that ran it"),
        Column("rgs_database", "VARCHAR", "The server's own name and port, and the database"),
        _REVISION,
        _PLAN_ID,
        Column("action", "VARCHAR", "`written`, `replaced`, `withdrawn`, `unchanged`, `left` or `refused`"),
        Column("overridden", "BOOLEAN", "Whether `--replace` set aside what someone else had done"),
        Column("note", "VARCHAR", "Why the plan was not staged, and how it differs from the rows that stay"),
        Column("first_metric_id", "BIGINT", "The first `RECSYS_METRICS_ID` that it wrote for the patient"),
        Column("committed", "BOOLEAN", "Whether the database took it; NULL until the next staging, if it was cut off"),
    ),
)
STAGED_ROWS = Table(
    "staged_rows",
    "a row of `prescription_staging` that a staging wrote, or a copy of one that it removed",
    (STAGING, PATIENT, Column("row_id", "BIGINT", "Its `PRESCRIPTION_STAGING_ID`")),
    (
        Column("removed", "BOOLEAN", "Whether the staging removed it"),
        Column("protocol_id", "BIGINT", "Its `PROTOCOL_ID`"),
        Column("starting_date", "TIMESTAMP", "Its `STARTING_DATE`"),
        Column("ending_date", "TIMESTAMP", "Its `ENDING_DATE`"),
        Column("weekday", "VARCHAR", "Its `WEEKDAY`, in capitals"),
        Column("session_duration", "DOUBLE", "Its `SESSION_DURATION`, in seconds"),
        Column("recommendation_id", "VARCHAR", "Its `RECOMMENDATION_ID`"),
        Column("weeks_since_start", "BIGINT", "Its `WEEKS_SINCE_START`"),
        Column("status", "VARCHAR", "Its `STATUS`, in capitals"),
        Column("other_columns", "VARCHAR", "Whatever else it held, as JSON"),
    ),
)
STAGING_TABLES = (STAGINGS, STAGED_ROWS)

# From 1 to the greatest signed 32-bit integer. Staged rows depend on this recipe.
PLAN_NUMBER = "(('0x' || plan_id[1:8])::BIGINT % 2147483647 + 1)::INTEGER"
RECOMMENDATION_IDS = Table(
    "recommendation_ids",
    "a revision that has a plan, with the number that stands for it in the RGS database",
    (*PLAN_KEY, _REVISION),
    (
        Column("plan_id", "VARCHAR", "The plan's UUID"),
        Column("recommendation_id", "INTEGER", "Derived from `plan_id`; two plans may share one, so join by patient"),
    ),
)
STAGING_VIEWS = {
    RECOMMENDATION_IDS: f"""SELECT week, patient_id, revision, plan_id, {PLAN_NUMBER} AS recommendation_id
    FROM plan_revisions WHERE plan_id IS NOT NULL"""
}
