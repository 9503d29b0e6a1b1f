"""What the home knows of each patient's week: the plan, its earlier revisions, and what was staged."""

from collections import defaultdict
from datetime import date

from cdss_pipeline.outputs.rgs_rows import ROWS_TABLE, rgs_queries
from cdss_pipeline.outputs.staging.decision import Case
from cdss_pipeline.outputs.staging.rows import Terms
from cdss_pipeline.outputs.staging.trail import read_writes
from cdss_pipeline.warehouse.results import Results
from cdss_pipeline.warehouse.sql import column
from cdss_pipeline.warehouse.staging_tables import PLAN_NUMBER
from cdss_pipeline.weeks import Weeks


def read_cases(published: Results, week: date, database: str) -> dict[str, Case]:
    """For everyone who has or had a result that week. Leaves the latest revisions chosen."""
    weeks, db = Weeks(week, week), published.db
    cases = {
        patient: Case(week, revision, plan_id, own_ids=set(ids))
        for patient, revision, plan_id, ids in db.execute(
            f"""SELECT patient_id, max(revision), last(plan_id ORDER BY revision),
                       list_distinct(list(plan_id) || list({PLAN_NUMBER}::VARCHAR))
            FROM plan_revisions WHERE {weeks.sql} GROUP BY patient_id ORDER BY length(patient_id), patient_id"""
        ).fetchall()
    }
    of_first_release = f"FROM plan_revisions WHERE {weeks.sql} AND code_versions IS NULL AND plan_id IS NOT NULL"
    for revision in column(db, f"SELECT DISTINCT revision {of_first_release}"):
        patients = f"SELECT patient_id {of_first_release} AND revision = {revision}"
        published.choose(weeks, revision=revision, patients=patients)
        for (patient, plan_id), plan in _chosen_plans(published).items():
            cases[patient].unrecorded[plan_id] = plan
    published.choose(weeks)
    for (patient, _), plan in _chosen_plans(published).items():
        cases[patient].plan = plan
    for patient, writes in read_writes(db, week, database).items():
        cases[patient].writes = writes
    return cases


def _chosen_plans(published: Results) -> dict[tuple[str, str], list[Terms]]:
    plans = defaultdict(list)
    for patient, plan_id, *terms in published.db.execute(
        f"""SELECT PATIENT_ID, RECOMMENDATION_ID, PROTOCOL_ID, STARTING_DATE, ENDING_DATE, WEEKDAY, SESSION_DURATION
        FROM ({rgs_queries(holds_uuid=[ROWS_TABLE])[ROWS_TABLE]})"""
    ).fetchall():
        plans[patient, plan_id].append(Terms(*terms))
    return plans
