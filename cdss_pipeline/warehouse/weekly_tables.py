"""The tables that are computed week by week."""

from cdss_pipeline.planning.outcomes import FLAGS, Branch, Outcome, Reason
from cdss_pipeline.warehouse.input_tables import ASSESSED_ON, DEFICITS, START_DATE
from cdss_pipeline.warehouse.schema import PATIENT, PROTOCOL, WEEK, Column, Table, choice, weekdays

PLAN_KEY = (WEEK, PATIENT)
PAIR_KEY = (WEEK, PATIENT, PROTOCOL)

PLAN_START = Column("plan_start", "DATE", "The first day on which the plan applies")
PLAN_END = Column("plan_end", "DATE", "The last day on which the plan applies")
PLAN_ID = Column(
    "plan_id", "VARCHAR", "A UUID derived from the patient, dates, protocols, days and length; NULL if held"
)
HELD_REASON = Column("reason", "VARCHAR", "Why the patient is held")
EXCLUDED = Column("excluded", "INTEGER[]", "The allowed protocols that are barred for this patient this week")
ADHERENCE = Column("recent_adherence", "DOUBLE", "The recency-weighted mean adherence, 0 to 1; NULL if never measured")
TREND = Column("delta_dm", "DOUBLE", "The trend of difficulty, in DM per session; NULL if never measured")
FIT = Column("ppf", "DOUBLE", "Patient–protocol fit, 0 to 1")
SCORE = Column("score", "DOUBLE", "The weighted sum of the three metrics")
THRESHOLD = Column("threshold", "DOUBLE", "θ, the mean score of the patient's available protocols").of("scores.score")
PRIOR_DAYS = weekdays("prior_days", "The weekdays prescribed in the prior week")

DUE_PATIENTS = Table(
    "due_patients",
    "a patient whose plan starts in the week",
    PLAN_KEY,
    (
        START_DATE.of("patients.start_date"),
        PLAN_START.of("patients.start_date"),
        PLAN_END.of("patients.start_date", "patients.end_date"),
        EXCLUDED.of("exclusions.protocol_id", "protocols.allowed"),
        ASSESSED_ON.of("deficit_profiles.assessed_on"),
        DEFICITS.of("deficit_profiles.deficits"),
        HELD_REASON.of("rejected_rows.reason", "deficit_profiles.deficits", "exclusions.protocol_id"),
        Column("has_rejected_rows", "BOOLEAN", "Whether a session row that the plan would read was rejected").of(
            "rejected_rows.affects_from"
        ),
    ),
)
PRIOR_PLANS = Table(
    "prior_plans",
    "a protocol prescribed in a patient's prior week",
    PAIR_KEY,
    (
        PRIOR_DAYS.of("prescriptions.weekday"),
        Column("stopped", "BOOLEAN", "Whether it ended over 24 hours before the patient's latest prescription").of(
            "prescriptions.ends"
        ),
    ),
)
_MEASURED = "a patient's available protocol in a week"
RECENT_ADHERENCE = Table("recent_adherence", _MEASURED, PAIR_KEY, (ADHERENCE.of("session_history.adherence"),))
DELTA_DM = Table("delta_dm", _MEASURED, PAIR_KEY, (TREND.of("session_history.dm_value"),))
PPF = Table("ppf", _MEASURED, PAIR_KEY, (FIT.of("due_patients.deficits", "protocol_attributes.attribute"),))
SCORES = Table(
    "scores",
    _MEASURED,
    PAIR_KEY,
    (
        ADHERENCE.of("recent_adherence.recent_adherence"),
        TREND.of("delta_dm.delta_dm"),
        FIT.of("ppf.ppf"),
        SCORE.of("recent_adherence.recent_adherence", "delta_dm.delta_dm", "ppf.ppf"),
        Column("usage", "INTEGER", "Sessions performed before `plan_start`").of("session_history.performed"),
        Column("usage_week", "INTEGER", "Sessions performed in the prior week").of("session_history.performed"),
        Column("total_sessions", "INTEGER", "Sessions before `plan_start`, performed or not").of("session_history.day"),
    ),
)
SWAP_DECISIONS = Table(
    "swap_decisions",
    "what becomes of a protocol prescribed in the prior week",
    PAIR_KEY,
    (
        SCORE.of("scores.score"),
        THRESHOLD,
        Column("below_threshold", "BOOLEAN", "Whether the score is strictly below θ").of("scores.score"),
        choice("outcome", Outcome, "One of").of("scores.score", "scores.usage_week", "prior_plans.stopped"),
        choice("reason", Reason, "Why it was a target for a swap, or stayed although it was").of("scores.score"),
        Column("substitute", "INTEGER", "The protocol that takes its place").of(
            "protocol_similarity.similarity", "scores.usage"
        ),
        Column("similarity", "DOUBLE", "How similar the substitute is, 0 to 1").of("protocol_similarity.similarity"),
        PRIOR_DAYS.of("prior_plans.prior_days"),
    ),
)
WEEKLY_RECOMMENDATIONS = Table(
    "weekly_recommendations",
    "a protocol of a patient's proposed plan",
    PAIR_KEY,
    (
        weekdays("days", "Its weekdays").of("swap_decisions.prior_days", "scores.score"),
        Column("replaces", "INTEGER", "The protocol that was swapped out for it").of("swap_decisions.substitute"),
    ),
)
PATIENT_WEEKS = Table(
    "patient_weeks",
    "a patient's week: a plan, or the reason for none",
    PLAN_KEY,
    (
        PLAN_START.of("due_patients.plan_start"),
        PLAN_END.of("due_patients.plan_end"),
        choice("branch", Branch, "How the plan was made").of("swap_decisions.outcome", "scores.usage_week"),
        THRESHOLD,
        HELD_REASON.of("due_patients.reason"),
        Column("flags", "VARCHAR[]", "For the reviewer: " + ", ".join(f"`{flag}`" for flag in FLAGS)).of(
            "due_patients.deficits", "due_patients.has_rejected_rows", "weekly_recommendations.days"
        ),
        Column("prior_sessions", "INTEGER", "Sessions a week in the prior plan").of("swap_decisions.prior_days"),
        Column("planned_sessions", "INTEGER", "Sessions a week in this plan").of("weekly_recommendations.days"),
        Column("session_seconds", "INTEGER", "The prescribed length of a session"),
        PLAN_ID.of("weekly_recommendations.protocol_id", "weekly_recommendations.days"),
        START_DATE.of("due_patients.start_date"),
        EXCLUDED.of("due_patients.excluded"),
        ASSESSED_ON.of("due_patients.assessed_on"),
        DEFICITS.of("due_patients.deficits"),
    ),
)
WEEKLY_TABLES = (
    DUE_PATIENTS,
    PRIOR_PLANS,
    RECENT_ADHERENCE,
    DELTA_DM,
    PPF,
    SCORES,
    SWAP_DECISIONS,
    WEEKLY_RECOMMENDATIONS,
    PATIENT_WEEKS,
)
