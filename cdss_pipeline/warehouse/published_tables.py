"""What `cdss.duckdb` holds. Changing a stored table here changes the home's format."""

from dataclasses import replace

from cdss_pipeline.warehouse import input_tables as inputs
from cdss_pipeline.warehouse import weekly_tables as weekly
from cdss_pipeline.warehouse.schema import PROTOCOL, SUBSCALE, WEEK, Column, Table
from cdss_pipeline.warehouse.weekly_tables import PAIR_KEY, PLAN_ID, PLAN_KEY

REVISION = Column("revision", "INTEGER", "1 for the patient's first result of the week, then 2 and so on")
RUN_ID = Column("run_id", "VARCHAR", "The Dagster run")
MADE_AT = Column("made_at", "TIMESTAMP", "When it was published, in UTC")
PROVENANCE = (
    Column("software_version", "VARCHAR", "The release of cdss_pipeline"),
    Column("settings", "VARCHAR", "The settings that decide results, as JSON"),
    Column("input_fingerprint", "VARCHAR", "SHA-256 of the input"),
)
AGREEMENT = (
    Column("proposed_protocols", "INTEGER", "Protocols proposed"),
    Column("prescribed_protocols", "INTEGER", "Protocols really prescribed").of("prescriptions.protocol_id"),
    Column("shared_protocols", "INTEGER", "Protocols both proposed and prescribed"),
    Column("proposed_sessions", "INTEGER", "Protocol-days proposed, on the days when the plan applied"),
    Column("prescribed_sessions", "INTEGER", "Protocol-days really prescribed").of("prescriptions.weekday"),
    Column("shared_sessions", "INTEGER", "Protocol-days both proposed and prescribed"),
)

# A patient's result for a week is their rows of these four tables, and is revised as a whole.
RESULT_TABLES = (weekly.PATIENT_WEEKS, weekly.SCORES, weekly.SWAP_DECISIONS, weekly.WEEKLY_RECOMMENDATIONS)
SUPERSEDED = {
    table: Table(
        f"superseded_{table.name}",
        f"a row of `{table.name}` in an earlier revision",
        (*table.key, REVISION),
        table.values,
    )
    for table in RESULT_TABLES
}
# These describe the latest input, and are replaced by each run.
LATEST_TABLES = (inputs.EXCLUSIONS, inputs.REJECTED_ROWS, inputs.PROTOCOL_SIMILARITY)

PLAN_REVISIONS = Table(
    "plan_revisions",
    "a published result of a patient's week, current or superseded",
    (*PLAN_KEY, REVISION),
    (PLAN_ID, RUN_ID, MADE_AT, *PROVENANCE),
)
PUBLISHED_WEEKS = Table(
    "published_weeks",
    "a published week, and what it was last computed from",
    (WEEK,),
    (
        *PROVENANCE,
        Column("next_due", "DATE", "The first `plan_start` that was still waiting for its day; NULL if none was"),
    ),
)
WEEK_ATTRIBUTES = Table(
    "week_attributes",
    "an allowed protocol's attribute, as a week's PPF used it",
    (WEEK, PROTOCOL, SUBSCALE),
    (inputs.POSITION, inputs.ATTRIBUTE),
)
PROTOCOLS = replace(inputs.PROTOCOLS, row="a protocol that is or was in the catalogue")
CONCORDANCE = Table(
    "concordance",
    "a patient's past proposal, as it stood when its week began, against what was prescribed",
    PLAN_KEY,
    (
        replace(REVISION, meaning="The last revision made before `plan_start`, or else the first"),
        Column("made_in_time", "BOOLEAN", "Whether it existed by the end of `plan_start`; a backfilled one did not"),
        *AGREEMENT,
        Column("followed", "BOOLEAN", "Whether exactly the proposed protocol-days were prescribed"),
    ),
)
STORED_TABLES = (
    *RESULT_TABLES,
    CONCORDANCE,
    PLAN_REVISIONS,
    *SUPERSEDED.values(),
    PUBLISHED_WEEKS,
    PROTOCOLS,
    WEEK_ATTRIBUTES,
    *LATEST_TABLES,
)

PATIENT_DEFICITS = Table(
    "patient_deficits",
    "a patient's measured subscale in a week",
    (*PLAN_KEY, SUBSCALE),
    (Column("deficit", "DOUBLE", "0 is none, 1 the greatest"),),
)
PPF_CONTRIBUTIONS = Table(
    "ppf_contributions",
    "a measured subscale's share of a PPF",
    (*PAIR_KEY, SUBSCALE),
    (Column("contribution", "DOUBLE", "The product of the two unit vectors' entries; they sum to PPF"),),
)
COHORT_CONCORDANCE = Table(
    "cohort_concordance",
    "a past week's `concordance`, summed over the cohort",
    (WEEK,),
    (
        Column("patients", "INTEGER", "Patients with a proposal"),
        Column("followed", "INTEGER", "Patients who were prescribed exactly their proposal"),
        *AGREEMENT,
    ),
)

# Views keep to SQL that DuckDB 1.0 reads.
VIEWS = {
    **{table: f"SELECT {table.names} FROM scores" for table in (weekly.RECENT_ADHERENCE, weekly.DELTA_DM, weekly.PPF)},
    PATIENT_DEFICITS: """
        SELECT week, patient_id, subscale, list_extract(deficits, position) AS deficit
        FROM patient_weeks JOIN (SELECT DISTINCT week, subscale, position FROM week_attributes) subscales USING (week)
        WHERE list_extract(deficits, position) IS NOT NULL""",
    PPF_CONTRIBUTIONS: """
        SELECT week, patient_id, protocol_id, subscale,
               coalesce(deficit * attribute / nullif(sqrt(
                   sum(deficit * deficit) OVER pair * sum(attribute * attribute) OVER pair), 0), 0) AS contribution
        FROM scores
        JOIN patient_deficits USING (week, patient_id)
        JOIN week_attributes USING (week, protocol_id, subscale)
        WINDOW pair AS (PARTITION BY week, patient_id, protocol_id)""",
    COHORT_CONCORDANCE: f"""
        SELECT week, count(*)::INTEGER AS patients, sum(followed::INTEGER)::INTEGER AS followed,
               {", ".join(f"sum({column.name})::INTEGER AS {column.name}" for column in AGREEMENT)}
        FROM concordance GROUP BY week""",
}
PUBLISHED_TABLES = (*STORED_TABLES, *VIEWS)
