"""What the orders in force say on each of a plan's seven dates."""

from cdss_pipeline.assets.due_patients import due_patients
from cdss_pipeline.engine.asset import weekly_query
from cdss_pipeline.engine.context import Context
from cdss_pipeline.warehouse.days import in_force, ordered
from cdss_pipeline.warehouse.input_tables import ORDERS
from cdss_pipeline.warehouse.schema import PLAN_KEY, Column

_BY_WEEKDAY = "on each weekday, Monday first; NULL where none is ordered"


@weekly_query(
    row="a plan of a patient who has orders",
    key=PLAN_KEY,
    columns=[
        Column("protocols", "INTEGER[]", f"Protocols a week, {_BY_WEEKDAY}").of("orders.protocols_per_week"),
        Column("per_day", "INTEGER[]", f"Protocols a day, {_BY_WEEKDAY}").of("orders.protocols_per_day"),
        Column("seconds", "INTEGER[]", f"The length of a session, {_BY_WEEKDAY}").of("orders.session_seconds"),
        Column("off", "TINYINT[]", "1 for each weekday that is paused or a day off").of(
            "orders.pause", "orders.days_off"
        ),
        Column("kept", "INTEGER[]", "The protocols that an order keeps on any of the dates").of("orders.keep"),
    ],
    deps=[due_patients, ORDERS],
    group="dose",
    code_version="1",
)
def ordered_doses(context: Context) -> str:
    """Where orders in force on a date give one number differently, the later `FROM_DATE` wins, then the later row."""
    return f"""
        WITH dates AS (
            SELECT week, patient_key, plan_start + unnest(range(7))::INTEGER AS day, isodow(day) - 1 AS weekday
            FROM due_patients SEMI JOIN orders USING (patient_key)
        ), each_date AS (
            SELECT week, dates.patient_key, weekday, {ordered("protocols_per_week")} AS protocols,
                   {ordered("protocols_per_day")} AS per_day, {ordered("session_seconds")} AS seconds,
                   coalesce(bool_or(pause OR weekday IN days_off), false)::TINYINT AS off, flatten(list(keep)) AS kept
            FROM dates LEFT JOIN orders ON orders.patient_key = dates.patient_key
             AND {in_force("day")}
            GROUP BY ALL
        )
        SELECT week, patient_key, list(protocols ORDER BY weekday) AS protocols,
               list(per_day ORDER BY weekday) AS per_day, list(seconds ORDER BY weekday) AS seconds,
               list(off ORDER BY weekday) AS off, list_sort(list_distinct(flatten(list(kept)))) AS kept
        FROM each_date GROUP BY week, patient_key ORDER BY patient_key, week"""
