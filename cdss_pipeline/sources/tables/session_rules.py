"""What a row of the export holds, a session or a prescription or both, and what makes it bad."""

from cdss_pipeline.settings import Settings
from cdss_pipeline.sources.cells.fields import (
    PATIENT_ID,
    PROTOCOL_ID,
    Field,
    Rule,
    named,
)
from cdss_pipeline.sources.cells.kinds import Kind

# Playing over the prescribed time is common, but not for five times as long.
MAX_ADHERENCE = 5
LONGEST_SESSION = 86_400

PRESCRIPTION_ID = named("PRESCRIPTION_ID", Kind.INTEGER)
STARTS = Field("starts", Kind.MOMENT, ("PRESCRIPTION_STARTING_DATE",))
ENDS = Field("ends", Kind.END, ("PRESCRIPTION_ENDING_DATE",))
WEEKDAY = Field("weekday", Kind.WEEKDAY, ("WEEKDAY_INDEX",), fallbacks=("WEEKDAY",))
SECONDS = Field(
    "session_seconds",
    Kind.SECONDS,
    ("PRESCRIBED_SESSION_DURATION",),
    optional=True,
    lookalikes="^(PRESC|PLANNED).*(DUR|SECONDS|MINUTES|LENGTH)|(DURATION|SECONDS|MINUTES)PRESC|^SESSIONSECONDS$",
)
SESSION_ID = named("SESSION_ID", Kind.INTEGER)
DATE = named("SESSION_DATE", Kind.MOMENT)
STATUS = named("STATUS", Kind.STATUS)
ADHERENCE = named("ADHERENCE", Kind.FRACTION)
DM_VALUE = named("DM_VALUE", Kind.FRACTION)
SESSION_FIELDS = (SESSION_ID, DATE, STATUS, ADHERENCE, DM_VALUE)

# These reject the whole row, and those of `session_rules` only its session.
ROW_RULES = (
    PROTOCOL_ID.missing(),
    PROTOCOL_ID.unreadable(),
    Rule(PRESCRIPTION_ID, "prescription_id IS NULL AND NOT has_session", "blank"),
    STARTS.missing("has_prescription"),
    STARTS.unreadable("has_prescription"),
    ENDS.unreadable("has_prescription"),
    WEEKDAY.unreadable("has_prescription"),
    SECONDS.unreadable("has_prescription"),
    Rule(SECONDS, f"has_prescription AND session_seconds NOT BETWEEN 0 AND {LONGEST_SESSION}", "outside 0 to a day"),
    Rule(PATIENT_ID, "patient_key IS NULL AND stranger IS NULL", "blank"),
)


def session_rules(settings: Settings) -> tuple[Rule, ...]:
    least, greatest = settings.dm_range
    return (
        DATE.missing("has_session"),
        DATE.unreadable("has_session"),
        STATUS.missing("has_session"),
        STATUS.unreadable("has_session"),
        ADHERENCE.unreadable("performed"),
        Rule(ADHERENCE, f"performed AND adherence NOT BETWEEN 0 AND {MAX_ADHERENCE}", f"outside 0 to {MAX_ADHERENCE}"),
        DM_VALUE.unreadable("performed"),
        Rule(
            DM_VALUE,
            f"performed AND dm_value NOT BETWEEN {least!r}::DOUBLE AND {greatest!r}::DOUBLE",
            f"outside the setting dm_range, {least:g} to {greatest:g}",
        ),
    )
