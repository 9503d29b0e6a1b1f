"""Who is held by a doubt, and whether each week's input can be believed."""

from cdss_pipeline.assets.doubts import doubt_check, doubts
from cdss_pipeline.assets.due_patients import due_patients
from cdss_pipeline.doubts.cohort import concerned
from cdss_pipeline.engine.asset import weekly_query
from cdss_pipeline.engine.context import Context
from cdss_pipeline.warehouse.schema import PLAN_KEY, Column


@weekly_query(
    row="a due patient whose input is doubted",
    key=PLAN_KEY,
    columns=[Column("reason", "VARCHAR", "What was seen").of("doubts.seen")],
    deps=[doubts, due_patients],
    group="doubts",
    code_version="1",
    published=True,
    figures={"doubted": "count(*)"},
)
def doubted_patients(context: Context) -> str:
    """A doubt about a patient or their site holds them in every week that it concerns."""
    return f"""
        SELECT week, patient_key, concat(min(seen), ' (and ' || nullif(count(*) - 1, 0) || ' more)') AS reason
        FROM ({concerned(context, "doubts")}) JOIN patient_keys USING (patient_id)
        JOIN due_patients USING (week, patient_key) GROUP BY week, patient_key"""


doubted_patients.checks.extend(
    [
        doubt_check("feed_is_alive", "feed", "Sessions still arrive, for the cohort and for each site.", weekly=True),
        doubt_check(
            "prior_week_is_plausible",
            "values",
            "The prior week's sessions and prescriptions are plausible as a rule.",
            weekly=True,
        ),
        doubt_check(
            "few_patients_are_lost",
            "cohort",
            "Doubts and rejected rows hold or lose under three patients, or at most a fifth of the cohort.",
            weekly=True,
        ),
    ]
)
