"""The tables that describe the input as a whole, whichever weeks are computed."""

from dataclasses import dataclass

from cdss_pipeline.warehouse.schema import PATIENT, PROTOCOL, SUBSCALE, Column, Table

PRESCRIPTION = Column("prescription_id", "BIGINT", "The prescription; a negative number stands for a text id")
PERFORMED = Column("performed", "BOOLEAN", "Whether it was `CLOSED` or `ABORTED`")
DM_VALUE = Column("dm_value", "DOUBLE", "The difficulty that the game adapted to")
POSITION = Column("position", "INTEGER", "The subscale's place in `deficits`, from 1, in alphabetical order")
ATTRIBUTE = Column("attribute", "DOUBLE", "The mean of the protocol's features mapped to the subscale; 0 if all blank")
START_DATE = Column("start_date", "DATE", "The first day of enrolment")
FROM_DATE = Column("from_date", "DATE", "The first day; NULL is from the start")
UNTIL_DATE = Column("until_date", "DATE", "The last day; NULL is open")
REASON = Column("reason", "VARCHAR", "As the clinic wrote it")


@dataclass(frozen=True, eq=False, kw_only=True)
class InputTable(Table):
    reader: str
    """The module that reads it."""
    group: str = "inputs"
    code_version: str = "1"
    """Raise it when the same files would give other rows."""


PATIENTS = InputTable(
    "patients",
    "a patient who gets plans",
    (PATIENT,),
    (
        START_DATE,
        Column("end_date", "DATE", "The last day of enrolment; NULL is open"),
        Column("site", "VARCHAR", "Where the patient is treated, if the input says"),
        Column("clinician", "VARCHAR", "Who reviews the patient's plans, if the input says"),
        Column("study_id", "VARCHAR", "The study, if the input says; of several, the first by name"),
    ),
    reader="cdss_pipeline.sources.tables.patients",
    code_version="2",
)
SESSIONS = InputTable(
    "sessions",
    "a session on record",
    (Column("session_id", "BIGINT", "The session; a negative number stands for a text id or none"),),
    (
        Column("session_label", "VARCHAR", "The session's id, if it is text"),
        PATIENT,
        PROTOCOL,
        PRESCRIPTION,
        Column("session_date", "TIMESTAMP", "When it began, in the clinic's time"),
        PERFORMED,
        Column("closed", "BOOLEAN", "Whether it was `CLOSED`"),
        Column("adherence", "DOUBLE", "Time played over time prescribed, not clipped"),
        DM_VALUE,
    ),
    reader="cdss_pipeline.sources.tables.sessions",
    code_version="2",
)
PRESCRIPTIONS = InputTable(
    "prescriptions",
    "a protocol prescribed for one weekday",
    (PRESCRIPTION,),
    (
        PATIENT,
        PROTOCOL,
        Column("starts", "TIMESTAMP", "When it comes into force"),
        Column("ends", "TIMESTAMP", "When it ends; 2100-01-01 is open"),
        Column("weekday", "TINYINT", "0 is Monday; NULL is never due"),
        Column("session_seconds", "INTEGER", "The prescribed length of a session; NULL if blank or 0"),
        Column("recorded_on", "DATE", "The day of the session on the same row of the export, if there is one"),
    ),
    reader="cdss_pipeline.sources.tables.sessions",
    code_version="2",
)
CLINICAL_SCORES = InputTable(
    "clinical_scores",
    "a patient's score on one subscale on one date",
    (PATIENT, Column("evaluation_date", "DATE", "The date of the assessment; NULL is the earliest"), SUBSCALE),
    (Column("score", "DOUBLE", "Points on the instrument"),),
    reader="cdss_pipeline.sources.tables.assessments",
)
SUBSCALES = InputTable(
    "subscales",
    "a mapped subscale",
    (SUBSCALE,),
    (
        POSITION,
        Column("maximum", "DOUBLE", "The highest possible score"),
        Column("higher_is_worse", "BOOLEAN", "Whether a higher score is a larger deficit"),
    ),
    reader="cdss_pipeline.sources.tables.scales",
)
PROTOCOLS = InputTable(
    "protocols",
    "a protocol of the catalogue",
    (PROTOCOL,),
    (
        Column("protocol_name", "VARCHAR", "Its name, if the catalogue has one"),
        Column("allowed", "BOOLEAN", "Whether the whitelist lets it be proposed"),
    ),
    reader="cdss_pipeline.sources.tables.catalogue",
)
PROTOCOL_ATTRIBUTES = InputTable(
    "protocol_attributes",
    "how much a protocol trains one subscale",
    (PROTOCOL, SUBSCALE),
    (ATTRIBUTE,),
    reader="cdss_pipeline.sources.tables.catalogue",
)
EXCLUSIONS = InputTable(
    "exclusions",
    "a protocol barred for a patient",
    (),
    (PATIENT, PROTOCOL, FROM_DATE, UNTIL_DATE, REASON),
    reader="cdss_pipeline.sources.tables.exclusions",
    code_version="2",
)
ORDERS = InputTable(
    "orders",
    "a clinician's order",
    (PATIENT, Column("place", "INTEGER", "Its place among the patient's orders, from 1; the later wins a tie")),
    (
        FROM_DATE,
        UNTIL_DATE,
        Column("pause", "BOOLEAN", "Whether it stops all therapy"),
        Column("days_off", "INTEGER[]", "Weekdays with no therapy, sorted; 0 is Monday"),
        Column("protocols_per_day", "INTEGER", "Protocols on each therapy day; NULL says nothing"),
        Column("protocols_per_week", "INTEGER", "Protocols in a plan; NULL says nothing"),
        Column("session_seconds", "INTEGER", "The length of every session; NULL says nothing"),
        Column("keep", "INTEGER[]", "Protocols that must stay in the plan, sorted"),
        REASON,
        Column("ordered_by", "VARCHAR", "Who gave it"),
    ),
    reader="cdss_pipeline.sources.tables.orders",
    code_version="2",
)
REJECTED_ROWS = InputTable(
    "rejected_rows",
    "a value of the latest input that made its row unusable",
    (),
    (
        Column("file", "VARCHAR", "The file, or the database table"),
        Column("row", "BIGINT", "The row as a spreadsheet numbers it; in Parquet, the record from 1"),
        Column("column", "VARCHAR", "The column"),
        Column("value", "VARCHAR", "What it held"),
        Column("reason", "VARCHAR", "What is wrong with it"),
        Column("input_table", "VARCHAR", "The input table"),
        Column("patient_id", "VARCHAR", "The patient who is held or flagged for it"),
        Column("affects_from", "DATE", "It affects plans that start on this day or later; NULL is all"),
    ),
    reader="cdss_pipeline.sources.rejections",
    code_version="2",
)
INPUT_TABLES = (
    PATIENTS,
    SESSIONS,
    PRESCRIPTIONS,
    CLINICAL_SCORES,
    SUBSCALES,
    PROTOCOLS,
    PROTOCOL_ATTRIBUTES,
    EXCLUSIONS,
    ORDERS,
    REJECTED_ROWS,
)
