"""What a session or a prescription is like as a rule. Each rule is SQL over one row."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Rule:
    name: str
    table: str
    examined: str
    odd: str
    limit: float
    """The share of the examined rows that may be odd."""
    seen: str
    """Follows "N% of"."""
    advice: str
    relative: bool = False
    """For a column that may be blank: the limit is the share that it may lose of the values that it used to have."""


def _stays_filled(table: str, name: str, examined: str, blank: str, rows: str, limit: float = 0.75) -> Rule:
    advice = f"The export has probably lost or renamed {name}. Export it with its values again."
    return Rule(f"{name} has values", table, examined, blank, limit, f"{rows} have no {name}", advice, relative=True)


_DATES_ADVICE = (
    "PRESCRIPTION_STARTING_DATE and PRESCRIPTION_ENDING_DATE, or days and months, are probably swapped. "
    "Correct the export, or set date_order in cdss.yaml."
)
RULES = (
    Rule(
        "ADHERENCE is near 1",
        "sessions",
        "closed AND adherence IS NOT NULL",
        "adherence NOT BETWEEN 0.75 AND 1.33",
        0.5,
        "CLOSED sessions have an ADHERENCE far from 1",
        "The column is probably in another unit, or holds another value. Export time played over time prescribed.",
    ),
    Rule(
        "ADHERENCE has values",
        "sessions",
        "closed AND prescription_id IS NOT NULL",
        "adherence IS NULL",
        0.5,
        "CLOSED sessions have no ADHERENCE",
        "The export has probably lost the time played or the time prescribed. Export it with its values again.",
    ),
    Rule(
        "sessions fall on their weekday",
        "sessions",
        "weekday IS NOT NULL",
        "isodow(session_date) - 1 <> weekday",
        0.25,
        "sessions are not on their prescription's weekday",
        "WEEKDAY_INDEX probably counts from another day than Monday = 0, or the dates are shifted. Correct the export, "
        "or set timezone or date_order in cdss.yaml.",
    ),
    Rule(
        "sessions follow their prescription",
        "sessions",
        "starts IS NOT NULL",
        "session_date::DATE < starts::DATE",
        0.25,
        "sessions are dated before their prescription starts",
        _DATES_ADVICE,
    ),
    Rule(
        "prescriptions do not end first",
        "prescriptions",
        "true",
        "ends < starts",
        0.25,
        "prescriptions end before they start",
        _DATES_ADVICE,
    ),
    # One that is cancelled at once does, so more of these are allowed.
    Rule(
        "prescriptions last",
        "prescriptions",
        "allowed",
        "ends = starts",
        0.5,
        "prescriptions end at the moment when they start",
        "One date was probably exported for both. Correct PRESCRIPTION_ENDING_DATE.",
    ),
    _stays_filled("sessions", "DM_VALUE", "closed AND game_adapts", "dm_value IS NULL", "CLOSED sessions"),
    _stays_filled("sessions", "prescription", "allowed", "starts IS NULL", "sessions"),
    _stays_filled("prescriptions", "WEEKDAY_INDEX", "allowed", "weekday IS NULL", "prescriptions", limit=0.5),
    _stays_filled(
        "prescriptions", "PRESCRIBED_SESSION_DURATION", "allowed", "session_seconds IS NULL", "prescriptions"
    ),
)
