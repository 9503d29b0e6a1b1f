"""Were proposals followed? Each past week's proposal against what was really prescribed."""

from dataclasses import replace

from cdss_pipeline.assets.common.prescribed import reach, read_prescribed
from cdss_pipeline.assets.patient_weeks import patient_weeks
from cdss_pipeline.assets.weekly_recommendations import weekly_recommendations
from cdss_pipeline.engine.asset import publication_asset
from cdss_pipeline.engine.context import Context
from cdss_pipeline.warehouse.days import APPLYING_DAYS
from cdss_pipeline.warehouse.input_tables import PRESCRIPTIONS
from cdss_pipeline.warehouse.published_tables import REVISION
from cdss_pipeline.warehouse.schema import PLAN_KEY, WEEK, Column, Table
from cdss_pipeline.warehouse.sql import Db, literal
from cdss_pipeline.weeks import Weeks, now

COUNTS = (
    Column("proposed_protocols", "INTEGER", "Protocols proposed for the days when the plan applied"),
    Column("prescribed_protocols", "INTEGER", "Protocols really due on those days").of("prescriptions.protocol_id"),
    Column("shared_protocols", "INTEGER", "Protocols both proposed and prescribed"),
    Column("proposed_sessions", "INTEGER", "Protocol-days proposed, on the days when the plan applied"),
    Column("prescribed_sessions", "INTEGER", "Sessions really due on those days").of("prescriptions.weekday"),
    Column("shared_sessions", "INTEGER", "Protocol-days both proposed and prescribed"),
)
MINUTES = (
    Column("proposed_minutes", "DOUBLE", "Minutes proposed for those days").of(
        "weekly_recommendations.session_seconds"
    ),
    Column("prescribed_minutes", "DOUBLE", "Minutes prescribed, with `session_seconds` where no length is given").of(
        "prescriptions.session_seconds"
    ),
)
COLUMNS = (
    replace(REVISION, meaning="The last revision made before `plan_start`, or else the first with a plan"),
    Column("made_in_time", "BOOLEAN", "Whether it existed by the end of `plan_start`; a backfilled one did not"),
    *COUNTS,
    Column("followed", "BOOLEAN", "Whether exactly the proposed protocol-days were prescribed, at no other length"),
    *MINUTES,
)
SUPERSEDED = Table(
    "superseded_concordance",
    "a row of `concordance` that later input changed",
    (*PLAN_KEY, Column("superseded_at", "TIMESTAMP", "When it was replaced, in UTC")),
    COLUMNS,
)
COHORT_CONCORDANCE = Table(
    "cohort_concordance",
    "a past week's `concordance`, summed over the cohort",
    (WEEK,),
    (
        Column("patients", "INTEGER", "Patients with a proposal"),
        Column("followed", "INTEGER", "Patients who were prescribed exactly their proposal"),
        *COUNTS,
        *MINUTES,
    ),
)


@publication_asset(
    SUPERSEDED,
    row="a patient's past proposal, as it stood when its week began, against what was prescribed",
    key=PLAN_KEY,
    columns=COLUMNS,
    deps=[patient_weeks, weekly_recommendations, PRESCRIPTIONS],
    group="outputs",
    code_version="1",
    figures={"followed": "count_if(followed)"},
)
def concordance(db: Db, context: Context) -> None:
    """A week's rows are written once its plans have ended, by its own run or by the next week's.

    A patient who has left the input keeps their rows, since nothing is known any more of what they were prescribed.
    """
    weeks = reach(context)
    read_prescribed(context)
    db.execute(
        f"""CREATE OR REPLACE TEMP TABLE proposals AS {_proposals(context, weeks)};
        CREATE OR REPLACE TEMP TABLE judged ({concordance.definition});
        INSERT INTO judged BY NAME {_judged(weeks)};

        CREATE OR REPLACE TEMP TABLE outdated AS
        SELECT {concordance.names} FROM draft.concordance SEMI JOIN judged USING (week, patient_id) WHERE {weeks.sql}
        EXCEPT FROM judged;
        INSERT INTO draft.superseded_concordance BY NAME
        SELECT *, TIMESTAMP '{now().replace(tzinfo=None)}' AS superseded_at FROM outdated;
        DELETE FROM draft.concordance WHERE (week, patient_id) IN (SELECT week, patient_id FROM outdated);
        INSERT INTO draft.concordance BY NAME
        FROM judged ANTI JOIN (FROM draft.concordance WHERE {weeks.sql}) USING (week, patient_id)"""
    )


concordance.views[COHORT_CONCORDANCE] = f"""
    SELECT week, count(*)::INTEGER AS patients, sum(followed::INTEGER)::INTEGER AS followed,
           {", ".join(f"sum({column.name})::{column.type} AS {column.name}" for column in (*COUNTS, *MINUTES))}
    FROM concordance GROUP BY week"""


def _every_revision(table: Table, columns: str, weeks: Weeks) -> str:
    """The current revision's rows carry no number, and have 0 here."""
    return f"""SELECT week, patient_id, 0 AS stored_as, {columns} FROM draft.{table.name} WHERE {weeks.sql}
        UNION ALL SELECT week, patient_id, revision, {columns} FROM draft.superseded_{table.name} WHERE {weeks.sql}"""


def _proposals(context: Context, weeks: Weeks) -> str:
    return f"""
        WITH revisions AS (
            SELECT week, patient_id, revision, plan_id,
                   CASE WHEN revision = max(revision) OVER (PARTITION BY week, patient_id) THEN 0 ELSE revision END
                       AS stored_as,
                   timezone({literal(context.settings.timezone)}, timezone('UTC', made_at))::DATE AS made_on
            FROM draft.plan_revisions WHERE {weeks.sql}
        ), as_the_week_began AS (
            SELECT DISTINCT ON (week, patient_id) *
            FROM revisions JOIN ({_every_revision(patient_weeks, "plan_start, plan_end", weeks)})
                USING (week, patient_id, stored_as)
            WHERE made_on < plan_start OR plan_id IS NOT NULL
            ORDER BY CASE WHEN made_on < plan_start THEN -revision ELSE revision END
        )
        SELECT row_number() OVER ()::INTEGER AS proposal, * EXCLUDE (plan_id)
        FROM as_the_week_began JOIN patient_keys USING (patient_id) SEMI JOIN cohort USING (patient_key)
        WHERE plan_id IS NOT NULL AND plan_end < DATE '{context.today}'"""


def _judged(weeks: Weeks) -> str:
    return f"""
        WITH proposed AS (
            SELECT proposal, protocol_id, session_seconds, {APPLYING_DAYS} AS proposed_days
            FROM ({_every_revision(weekly_recommendations, "protocol_id, days, session_seconds", weeks)})
            JOIN proposals USING (week, patient_id, stored_as) WHERE len(proposed_days) > 0
        ), due AS (
            SELECT proposal, protocol_id, due_days_bits, due_sessions, due_seconds, shortest_due, longest_due
            FROM prescribed_protocols JOIN proposals USING (week, patient_key) WHERE due_days_bits > 0
        ), paired AS (
            SELECT *, CASE WHEN due_days_bits IS NULL OR proposed_days IS NULL THEN 0
                           WHEN proposed_days = weekdays THEN len(weekdays)
                           ELSE len([day FOR day IN proposed_days IF day IN weekdays]) END AS shared_days
            FROM proposed FULL JOIN due USING (proposal, protocol_id) LEFT JOIN day_sets ON bits = due_days_bits
        ), totals AS (
            SELECT proposal, count(proposed_days) AS proposed_protocols, count(weekdays) AS prescribed_protocols,
                   count_if(proposed_days IS NOT NULL AND weekdays IS NOT NULL) AS shared_protocols,
                   sum(len(proposed_days)) AS proposed_sessions, sum(due_sessions) AS prescribed_sessions,
                   sum(shared_days) AS shared_sessions,
                   sum(len(proposed_days) * session_seconds) / 60 AS proposed_minutes,
                   sum(due_seconds) / 60 AS prescribed_minutes,
                   bool_or(shortest_due <> session_seconds OR longest_due <> session_seconds) AS other_length
            FROM paired GROUP BY proposal
        )
        SELECT * EXCLUDE (other_length), proposed_sessions = shared_sessions AND prescribed_sessions = shared_sessions
                   AND other_length IS NOT TRUE AS followed
        FROM (SELECT week, patient_id, revision, made_on <= plan_start AS made_in_time, other_length,
                     {", ".join(f"coalesce({column.name}, 0) AS {column.name}" for column in (*COUNTS, *MINUTES))}
              FROM proposals LEFT JOIN totals USING (proposal))"""
