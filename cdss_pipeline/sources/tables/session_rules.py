"""What a row of the export holds, a session or a prescription or both, and what makes it bad."""

from cdss_pipeline.sources.cells import Calendar, Kind, typed
from cdss_pipeline.sources.loader import PATIENT_ID, PROTOCOL_ID, Field, Rule, any_broken, named, problems
from cdss_pipeline.sources.tables.session_store import packed

OPEN_END = "TIMESTAMP '2100-01-01'"

PRESCRIPTION_ID = named("PRESCRIPTION_ID", Kind.INTEGER)
STARTS = Field("starts", Kind.MOMENT, ("PRESCRIPTION_STARTING_DATE",))
ENDS = Field("ends", Kind.MOMENT, ("PRESCRIPTION_ENDING_DATE",))
WEEKDAY = Field("weekday", Kind.WEEKDAY, ("WEEKDAY_INDEX",))
SECONDS = Field("session_seconds", Kind.NUMBER, ("PRESCRIBED_SESSION_DURATION",), optional=True)
SESSION_ID = named("SESSION_ID", Kind.INTEGER)
DATE = named("SESSION_DATE", Kind.MOMENT)
STATUS = Field("performed", Kind.PERFORMED, ("STATUS",))
ADHERENCE = named("ADHERENCE", Kind.FRACTION)
DM_VALUE = named("DM_VALUE", Kind.FRACTION)
CLOSED = Field("closed", Kind.CLOSED, ("STATUS",))
SESSION_FIELDS = (SESSION_ID, DATE, STATUS, CLOSED, ADHERENCE, DM_VALUE)

_PRESCRIBES = f"NOT ({STARTS.blank} AND {ENDS.blank} AND {WEEKDAY.blank})"
_ROW_RULES = (
    PROTOCOL_ID.missing(),
    PROTOCOL_ID.unreadable(),
    Rule(PRESCRIPTION_ID, "prescription_id IS NULL AND NOT has_session", "blank"),
    STARTS.missing("has_prescription"),
    STARTS.unreadable("has_prescription"),
    ENDS.unreadable("has_prescription"),
    WEEKDAY.unreadable("has_prescription"),
    SECONDS.unreadable("has_prescription"),
    Rule(SECONDS, "has_prescription AND session_seconds NOT BETWEEN 0 AND 86400", "outside 0 to 86,400 seconds"),
    Rule(PATIENT_ID, "nobody", "blank"),
)
_SESSION_RULES = (
    DATE.missing("has_session"),
    DATE.unreadable("has_session"),
    STATUS.missing("has_session"),
    STATUS.unreadable("has_session"),
    ADHERENCE.unreadable("performed"),
    Rule(ADHERENCE, "performed AND adherence < 0", "negative"),
    DM_VALUE.unreadable("performed"),
)


def export_shape(types: dict[str, str], *, borrow: bool = False) -> str:
    """With `borrow`, a session takes a patient or protocol that it does not name from its stored prescription."""

    def label(field: Field) -> str:
        text = typed(Kind.LABEL, f"{field.name}_raw", types[field.name], Calendar("UTC"))
        return f"CASE WHEN {field.name} IS NULL AND {field.name}_raw IS NOT NULL THEN {text} END"

    def numbered(text: str) -> str:
        return f"-1 - (hash({text}) >> 1)::BIGINT"

    identified = f"""
        SELECT * REPLACE (
            CASE WHEN prescription_label IS NULL THEN prescription_id ELSE {numbered("prescription_label")} END
                AS prescription_id)
        FROM (SELECT *, {label(PRESCRIPTION_ID)} AS prescription_label, {label(SESSION_ID)} AS session_label
              FROM typed)"""
    # Text costs more to make and to match than a number does.
    match = "try_cast(planned.patient_id AS BIGINT) AS id FROM planned WHERE id::VARCHAR = planned.patient_id"
    whole = types["patient_id"] in ("BIGINT", "INTEGER")
    cell = "patient_id_raw" if whole else "named.patient_id"
    owned = f"""
        SELECT named.*, patient_key, {cell} IS NULL AS nobody FROM ({identified}) named
        LEFT JOIN (SELECT patient_key, {match if whole else "patient_id AS id FROM planned"}) ON id = {cell}"""
    if borrow:
        owned = f"""
            SELECT own.* REPLACE (
                coalesce(own.protocol_id, owner.protocol_id) AS protocol_id,
                CASE WHEN nobody THEN owner.patient_key ELSE own.patient_key END AS patient_key,
                nobody AND owner.prescription_id IS NULL AS nobody)
            FROM ({owned}) own LEFT JOIN (
                SELECT DISTINCT ON (prescription_id) prescription_id, patient_key, protocol_id
                FROM session_rows WHERE has_prescription ORDER BY file DESC
            ) owner ON owner.prescription_id = own.prescription_id"""
    by_values = numbered("patient_key, protocol_id, prescription_id, session_date, performed, adherence, dm_value")
    rows = f"""
        SELECT file, row, patient_key, nobody, protocol_id, prescription_id, prescription_label, starts,
               least(ends, {OPEN_END}) AS ends, weekday, session_label, session_date, performed, closed,
               nullif(try_cast(session_seconds AS INTEGER), 0) AS session_seconds,
               -- Without an id, a session is known by its values.
               CASE WHEN session_id IS NOT NULL THEN session_id
                    WHEN session_label IS NOT NULL THEN {numbered("session_label")}
                    WHEN has_session THEN {by_values} END AS session_id,
               CASE WHEN performed THEN adherence END AS adherence, CASE WHEN performed THEN dm_value END AS dm_value,
               has_prescription, has_session, bad_row, bad_session,
               CASE WHEN bad_row OR bad_session THEN {problems(_ROW_RULES + _SESSION_RULES)} END AS problems
        FROM (SELECT *, {any_broken(_ROW_RULES)} AS bad_row, {any_broken(_SESSION_RULES)} AS bad_session FROM (
            SELECT *, CASE WHEN prescription_id IS NULL THEN NOT has_session AND {_PRESCRIBES}
                           WHEN starts IS NOT NULL THEN true
                           ELSE {_PRESCRIBES} OR (NOT has_session AND performed IS NULL) END AS has_prescription
            FROM (
                SELECT *, CASE WHEN performed THEN true WHEN NOT performed THEN NOT {DATE.blank}
                               ELSE NOT ({SESSION_ID.blank} AND {DATE.blank} AND {STATUS.blank}) END AS has_session
                FROM ({owned}))))"""
    return packed(rows)
