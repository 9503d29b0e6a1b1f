"""Whose plan starts in each week, with their deficits and exclusions on that day."""

from cdss_pipeline.assets.deficit_profiles import ASSESSED_ON, DEFICITS, deficit_profiles
from cdss_pipeline.engine.asset import weekly_query
from cdss_pipeline.engine.context import Context
from cdss_pipeline.warehouse.days import touches_plan
from cdss_pipeline.warehouse.input_tables import EXCLUSIONS, PATIENTS, PROTOCOLS, REJECTED_ROWS, START_DATE
from cdss_pipeline.warehouse.schema import PLAN_KEY, Column
from cdss_pipeline.warehouse.sql import Db

PLAN_START = Column("plan_start", "DATE", "The first day on which the plan applies")
PLAN_END = Column("plan_end", "DATE", "The last day on which the plan applies")
EXCLUDED = Column("excluded", "INTEGER[]", "The allowed protocols that are barred for this patient this week")


@weekly_query(
    row="a patient whose plan starts in the week",
    key=PLAN_KEY,
    columns=[
        START_DATE.of("patients.start_date"),
        PLAN_START.of("patients.start_date"),
        PLAN_END.of("patients.start_date", "patients.end_date"),
        EXCLUDED.of("exclusions.protocol_id", "protocols.allowed"),
        ASSESSED_ON.of("deficit_profiles.assessed_on"),
        DEFICITS.of("deficit_profiles.deficits"),
        Column("has_rejected_rows", "BOOLEAN", "Whether a session row that the plan would read was rejected").of(
            "rejected_rows.affects_from"
        ),
    ],
    deps=[PATIENTS, deficit_profiles, PROTOCOLS, EXCLUSIONS, REJECTED_ROWS],
    group="cohort",
    code_version="1",
    settings=["week_anchor"],
)
def due_patients(context: Context) -> str:
    """```
    plan_start = max(START_DATE, the week's anchor day)
    ```
    A plan whose day has not come waits for it, except a patient's first.
    """
    return f"""WITH due AS (FROM ({scheduled(context)}) WHERE NOT waiting),
        barred AS (
            SELECT week, patient_key, list_sort(list(DISTINCT protocol_id)) AS excluded
            FROM due JOIN exclusions USING (patient_key) SEMI JOIN allowed_protocols USING (protocol_id)
            WHERE {touches_plan()} GROUP BY ALL
        ), rejections AS (
            SELECT DISTINCT week, patient_key, true AS has_rejected_rows
            FROM due JOIN patient_keys USING (patient_key) JOIN rejected_rows USING (patient_id)
            WHERE input_table = 'sessions' AND coalesce(affects_from <= plan_start, true)
        ), profiles AS (
            SELECT *, coalesce(assessed_on, DATE '0001-01-01') AS since,
                   lead(assessed_on, 1, DATE 'infinity') OVER (PARTITION BY patient_key ORDER BY since) AS until
            FROM deficit_profiles
        ), assessed AS (
            SELECT week, patient_key, assessed_on, deficits
            FROM due JOIN profiles USING (patient_key) WHERE plan_start >= since AND plan_start < until
        )
        SELECT week, patient_key, start_date, plan_start, plan_end, coalesce(excluded, []) AS excluded, assessed_on,
               deficits, coalesce(has_rejected_rows, false) AS has_rejected_rows
        FROM due LEFT JOIN assessed USING (week, patient_key) LEFT JOIN barred USING (week, patient_key)
        LEFT JOIN rejections USING (week, patient_key) ORDER BY patient_key, week"""


def scheduled(context: Context, patients: str = "cohort") -> str:
    """A query for every plan that starts in these weeks, whether or not it is still `waiting` for its day."""
    first, offset = f"DATE '{context.weeks.first}'", context.anchor_offset
    return f"""
        SELECT week, patient_key, coalesce(start_date, week) AS start_date,
               greatest(start_date, week + {offset}) AS plan_start, least(week + {offset} + 6, end_date) AS plan_end,
               plan_start > DATE '{context.today}' AND plan_start IS DISTINCT FROM start_date
                   AND NOT {context.provisional} AS waiting
        FROM (SELECT *, {first} + unnest(range(
                  greatest(start_date - {first}, 0) // 7 * 7, least(end_date - {first} + 1, {len(context.weeks) * 7}), 7
              ))::INTEGER AS week FROM {patients})
        WHERE plan_start < week + 7 AND plan_start <= plan_end"""


@due_patients.sql_check
def enrolled_patients_accounted_for(context: Context) -> str:
    """Exactly the enrolled patients are due, each on the right day."""
    return f"""SELECT week, patient_key, expected.first_day = due_patients.plan_start AS holds FROM (
        SELECT week, patient_key, CASE WHEN start_date > anchor THEN start_date ELSE anchor END AS first_day
        FROM (SELECT *, week + {context.anchor_offset} AS anchor FROM ({context.mondays}), cohort)
        WHERE first_day - week < 7 AND coalesce(first_day <= end_date, true)
          AND (first_day <= DATE '{context.today}' OR first_day = start_date OR {context.provisional})
    ) expected FULL JOIN due_patients USING (week, patient_key)"""


@due_patients.at_publication()
def _note_who_still_waits(db: Db, context: Context) -> None:
    db.execute(
        f"""UPDATE draft.published_weeks SET next_due = first_day
        FROM (SELECT week AS its_week, min(plan_start) AS first_day
              FROM ({scheduled(context)}) WHERE waiting GROUP BY ALL)
        WHERE week = its_week"""
    )
