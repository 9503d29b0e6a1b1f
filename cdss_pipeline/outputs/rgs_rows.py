"""A week's plans as rows of the RGS tables `prescription_staging` and `recsys_metrics`."""

from datetime import date

from cdss_pipeline.weeks import WEEKDAYS

PENDING = "PENDING"
_METRIC_COLUMNS = {
    "score": "score",
    "ppf": "ppf",
    "delta_dm": "delta_dm",
    "recent_adherence": "recent_adherence",
    "total_usage": "usage",
    "usage_week": "usage_week",
    "total_prescribed_sessions": "total_sessions",
}


def rgs_queries(week: date) -> dict[str, str]:
    """By table. The whole weekly pattern is staged; its dates keep the days that do not apply from falling due."""
    plans = f"""(FROM weekly_recommendations WHERE week = DATE '{week}')
        JOIN (SELECT * EXCLUDE (session_seconds) FROM patient_weeks WHERE week = DATE '{week}') USING (week, patient_id)"""
    return {
        "prescription_staging": f"""
            SELECT patient_id AS PATIENT_ID, protocol_id AS PROTOCOL_ID, plan_start::TIMESTAMP AS STARTING_DATE,
                   (plan_end + 1)::TIMESTAMP AS ENDING_DATE, {[name.upper() for name in WEEKDAYS]}[day + 1] AS WEEKDAY,
                   session_seconds AS SESSION_DURATION, plan_id AS RECOMMENDATION_ID,
                   (week + 6 - start_date) // 7 AS WEEKS_SINCE_START, '{PENDING}' AS STATUS
            FROM (SELECT *, unnest(days) AS day FROM {plans}) ORDER BY patient_id, protocol_id, day""",
        "recsys_metrics": f"""
            SELECT patient_id AS PATIENT_ID, protocol_id AS PROTOCOL_ID, plan_id AS RECOMMENDATION_ID,
                   plan_start AS METRIC_DATE, unnest({list(_METRIC_COLUMNS)}) AS METRIC_KEY,
                   unnest([{", ".join(_METRIC_COLUMNS.values())}]) AS METRIC_VALUE
            FROM {plans} JOIN (FROM scores WHERE week = DATE '{week}') USING (week, patient_id, protocol_id)
            ORDER BY patient_id, protocol_id, METRIC_KEY""",
    }
