"""Were proposals followed? Each past week's proposal against what was really prescribed."""

from cdss_pipeline.steps.context import Context
from cdss_pipeline.steps.prescribed import reach
from cdss_pipeline.warehouse.publish import synchronise
from cdss_pipeline.warehouse.published_tables import AGREEMENT, CONCORDANCE
from cdss_pipeline.warehouse.sql import Db, column, literal
from cdss_pipeline.weeks import Weeks


def write_concordance(db: Db, context: Context, prescribed: str) -> None:
    """For the plans within the run's reach that have ended."""
    over = f"plan_end < DATE '{context.today}'"
    begun = f"{reach(context).sql} AND week < DATE '{context.today}'"
    if not (past := column(db, f"SELECT DISTINCT week FROM draft.plan_revisions WHERE {begun}")):
        return
    weeks = Weeks(min(past), max(past))

    def every_revision(table: str, columns: str) -> str:
        return f"""SELECT week, patient_id, NULL AS revision, {columns} FROM draft.{table} WHERE {weeks.sql}
            UNION ALL SELECT week, patient_id, revision, {columns} FROM draft.superseded_{table} WHERE {weeks.sql}"""

    db.execute(
        f"""CREATE TEMP TABLE proposals AS
        WITH revisions AS (
            SELECT week, patient_id, revision, plan_id, max(revision) OVER (PARTITION BY week, patient_id) AS latest,
                   timezone({literal(context.settings.timezone)}, timezone('UTC', made_at))::DATE AS made_on
            FROM draft.plan_revisions WHERE {weeks.sql}
        ), dated AS (
            SELECT revisions.*, plan_start, plan_end, coalesce(results.revision, 0) AS stored_as
            FROM revisions JOIN ({every_revision("patient_weeks", "plan_start, plan_end")}) results
              ON results.week = revisions.week AND results.patient_id = revisions.patient_id
             -- The current revision's rows carry no number.
             AND coalesce(results.revision, 0) = coalesce(nullif(revisions.revision, latest), 0)
            WHERE plan_id IS NOT NULL
        )
        SELECT row_number() OVER ()::INTEGER AS proposal, *,
               -- The weekdays from plan_start to plan_end, as bits.
               (((1 << (plan_end - plan_start + 1)) - 1) * 129 << (isodow(plan_start) - 1) >> 7) & 127 AS applying
        FROM (SELECT DISTINCT ON (week, patient_id) * FROM dated
              ORDER BY CASE WHEN made_on < plan_start THEN -revision ELSE revision END)
        JOIN patient_keys USING (patient_id) SEMI JOIN patients USING (patient_key) WHERE {over}"""
    )
    rows = f"""
        WITH proposed AS (
            SELECT proposal, protocol_id, list_sum([1 << day FOR day IN days])::INTEGER & applying AS proposed
            FROM (SELECT *, coalesce(revision, 0) AS stored_as
                  FROM ({every_revision("weekly_recommendations", "protocol_id, days")}))
            JOIN proposals USING (week, patient_id, stored_as)
        ), actual AS (
            SELECT proposal, protocol_id, days_bits & applying AS actual
            FROM {prescribed} JOIN proposals USING (week, patient_key)
        ), counts AS (
            SELECT proposal, count(proposed) AS proposed_protocols, count(actual) AS prescribed_protocols,
                   count(proposed & actual) AS shared_protocols, sum(bit_count(proposed)) AS proposed_sessions,
                   sum(bit_count(actual)) AS prescribed_sessions, sum(bit_count(proposed & actual)) AS shared_sessions
            FROM proposed FULL JOIN actual USING (proposal, protocol_id) GROUP BY proposal
        )
        SELECT *, proposed_sessions = shared_sessions AND prescribed_sessions = shared_sessions FROM (
            SELECT week, patient_id, revision, made_on <= plan_start,
                   {", ".join(f"coalesce({count.name}, 0) AS {count.name}" for count in AGREEMENT)}
            FROM proposals LEFT JOIN counts USING (proposal))"""
    # A patient who has left the input keeps their rows: nothing is known any more of what they were prescribed.
    present = "patient_id IN (SELECT patient_id FROM patient_keys SEMI JOIN patients USING (patient_key))"
    synchronise(db, CONCORDANCE, rows, f"{weeks.sql} AND {present}")
