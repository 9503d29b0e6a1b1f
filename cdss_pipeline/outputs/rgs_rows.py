"""The chosen plans as rows of the RGS tables `prescription_staging` and `recsys_metrics`."""

from collections.abc import Collection

from cdss_pipeline.assets.scores import METRICS
from cdss_pipeline.warehouse.staging_tables import PLAN_NUMBER
from cdss_pipeline.weeks import WEEKDAYS

PENDING = "PENDING"
ROWS_TABLE, METRICS_TABLE = "prescription_staging", "recsys_metrics"
_COUNTS = {"total_usage": "usage", "usage_week": "usage_week", "total_prescribed_sessions": "total_sessions"}


def rgs_queries(holds_uuid: Collection[str] = ()) -> dict[str, str]:
    """By table, after `Results.choose`. A table that cannot hold a plan's UUID gets its number."""
    ids = {table: "plan_id" if table in holds_uuid else PLAN_NUMBER for table in (ROWS_TABLE, METRICS_TABLE)}
    return {ROWS_TABLE: _rows(ids[ROWS_TABLE]), METRICS_TABLE: _metrics(ids[METRICS_TABLE])}


def _rows(recommendation_id: str) -> str:
    """The whole weekly pattern is staged; its dates keep the days that do not apply from falling due."""
    return f"""
        SELECT patient_id AS PATIENT_ID, protocol_id AS PROTOCOL_ID, plan_start::TIMESTAMP AS STARTING_DATE,
               (plan_end + 1)::TIMESTAMP AS ENDING_DATE, {[name.upper() for name in WEEKDAYS]}[day + 1] AS WEEKDAY,
               seconds AS SESSION_DURATION, {recommendation_id} AS RECOMMENDATION_ID,
               (week + 6 - start_date) // 7 AS WEEKS_SINCE_START, '{PENDING}' AS STATUS
        FROM (SELECT week, patient_id, protocol_id, session_seconds AS seconds, unnest(days) AS day
              FROM chosen_weekly_recommendations)
        JOIN chosen_patient_weeks USING (week, patient_id) ORDER BY week, patient_id, protocol_id, day"""


def _metrics(recommendation_id: str) -> str:
    """Each as the score counted it, so none is NULL."""
    counted = {
        metric.name: f"""coalesce({metric.name}, CASE WHEN by_median
            THEN median({metric.name}) OVER (PARTITION BY week, patient_id) END, 0)"""
        for metric in METRICS
    }
    values = {"score": "score", **counted, **_COUNTS}
    return f"""
        SELECT patient_id AS PATIENT_ID, protocol_id AS PROTOCOL_ID, recommendation_id AS RECOMMENDATION_ID,
               plan_start AS METRIC_DATE, unnest({list(values)}) AS METRIC_KEY, unnest(metrics) AS METRIC_VALUE
        FROM (SELECT week, patient_id, protocol_id, [{", ".join(values.values())}] AS metrics FROM chosen_scores
              JOIN (SELECT week, patient_id, (settings ->> 'missing_metrics') = 'patient_median' AS by_median
                    FROM chosen) USING (week, patient_id))
        JOIN (SELECT week, patient_id, plan_start, {recommendation_id} AS recommendation_id FROM chosen_patient_weeks)
            USING (week, patient_id)
        ORDER BY week, patient_id, protocol_id, METRIC_KEY"""
