"""Sessions and prescriptions: what each row of the export holds, and what makes it bad."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from cdss_pipeline.errors import CdssError
from cdss_pipeline.sources.cells import Calendar, Kind, typed
from cdss_pipeline.sources.findings import Findings
from cdss_pipeline.sources.raw import RawTable
from cdss_pipeline.sources.rejections import note_left_out, reject
from cdss_pipeline.sources.repeats import resolve_repeats
from cdss_pipeline.sources.session_store import PACKED, create_views, flag, packed
from cdss_pipeline.sources.staging import PATIENT_ID, PROTOCOL_ID, Field, Rule, Staging, any_broken, named, problems
from cdss_pipeline.warehouse.sql import Db, scalar
from cdss_pipeline.wording import counted

OPEN_END = "TIMESTAMP '2100-01-01'"
# Playing over the prescribed time is common, but most values are not five times it.
PERCENT_SCALE_ABOVE = 5

PRESCRIPTION_ID = named("PRESCRIPTION_ID", Kind.INTEGER)
STARTS = Field("starts", Kind.MOMENT, ("PRESCRIPTION_STARTING_DATE",))
ENDS = Field("ends", Kind.MOMENT, ("PRESCRIPTION_ENDING_DATE",))
WEEKDAY = Field("weekday", Kind.WEEKDAY, ("WEEKDAY_INDEX",))
SESSION_ID = named("SESSION_ID", Kind.INTEGER)
DATE = named("SESSION_DATE", Kind.MOMENT)
STATUS = Field("performed", Kind.PERFORMED, ("STATUS",))
ADHERENCE = named("ADHERENCE", Kind.FRACTION)
DM_VALUE = named("DM_VALUE", Kind.FRACTION)
_SCHEDULE = (STARTS, ENDS, WEEKDAY)
_SESSION = (SESSION_ID, DATE, STATUS, ADHERENCE, DM_VALUE)

_PRESCRIBES = f"NOT ({STARTS.blank} AND {ENDS.blank} AND {WEEKDAY.blank})"
_ROW_RULES = (
    PROTOCOL_ID.missing(),
    PROTOCOL_ID.unreadable(),
    Rule(PRESCRIPTION_ID, "prescription_id IS NULL AND NOT has_session", "blank"),
    STARTS.missing("has_prescription"),
    STARTS.unreadable("has_prescription"),
    ENDS.unreadable("has_prescription"),
    WEEKDAY.unreadable("has_prescription"),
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


def load_sessions(
    stage: Staging, sessions: Sequence[RawTable], prescriptions: Sequence[RawTable], findings: Findings, today: date
) -> date | None:
    """Returns the day of the newest performed session, whoever's it is."""
    db = stage.db
    owners = (PATIENT_ID, PROTOCOL_ID)
    schedule = _SCHEDULE
    if prescriptions:
        plain = [
            replace(STARTS, headers=(*STARTS.headers, "STARTING_DATE")),
            replace(ENDS, headers=(*ENDS.headers, "ENDING_DATE")),
        ]
        fields = [PRESCRIPTION_ID, *owners, *plain, _weekday(prescriptions), *map(_absent, _SESSION)]
        stage.load(PACKED, prescriptions, fields, _shape, kind="TABLE")
        create_views(db)
        schedule = (_optional(STARTS), _optional(ENDS), _optional(WEEKDAY))
    else:
        schedule = (STARTS, ENDS, _weekday(sessions))
    # Beside a prescriptions table, a session may name only its prescription.
    borrow = bool(prescriptions) and any(field.position(raw) is None for field in owners for raw in sessions)
    fields = [PRESCRIPTION_ID, *(map(_optional, owners) if borrow else owners), *schedule, *_SESSION]
    stage.load(
        PACKED,
        sessions,
        fields,
        lambda types: _shape(types, borrow=borrow),
        append=bool(prescriptions),
        kind="TABLE",
    )

    create_views(db)
    newest = _survey(db, findings, today)
    others = scalar(db, f"DELETE FROM {PACKED} WHERE patient_key IS NULL AND NOT {flag('nobody')}")
    note_left_out(findings, "sessions", others)
    resolve_repeats(db)
    if scalar(db, "SELECT count(problems) FROM session_rows"):
        # A plan reads a session from the next day on, and a prescription from its start.
        reject(
            db,
            findings,
            "sessions",
            """SELECT file, row, patient_id,
                CASE WHEN has_session OR (bad_row AND has_prescription) THEN problems END AS problems,
                CASE WHEN session_date IS NULL THEN starts::DATE
                     WHEN bad_row THEN least(starts, session_date)::DATE ELSE session_date::DATE END + 1 AS affects_from
            FROM session_rows LEFT JOIN planned USING (patient_key)""",
        )
    return newest


def _optional(field: Field) -> Field:
    return replace(field, optional=True)


def _absent(field: Field) -> Field:
    """A prescription's own STATUS column, say, is not a session's."""
    return replace(field, headers=(f"{field.headers[0]} of a session",), optional=True)


def _weekday(raws: Sequence[RawTable]) -> Field:
    """Some exports have both the index and the name, so the name is looked for only without the index."""
    indexed = all(WEEKDAY.position(raw) is not None for raw in raws)
    return WEEKDAY if indexed else replace(WEEKDAY, headers=(*WEEKDAY.headers, "WEEKDAY"))


def _shape(types: dict[str, str], *, borrow: bool = False) -> str:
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
    if borrow:
        owned = f"""
            SELECT named.* REPLACE (coalesce(named.protocol_id, owner.protocol_id) AS protocol_id),
                   owner.patient_key, owner.prescription_id IS NULL AS nobody
            FROM ({identified}) named LEFT JOIN (
                SELECT DISTINCT ON (prescription_id) prescription_id, patient_key, protocol_id
                FROM session_rows WHERE has_prescription ORDER BY file DESC
            ) owner ON owner.prescription_id = named.prescription_id"""
    else:
        # Text costs more to make and to match than a number does.
        match = "try_cast(planned.patient_id AS BIGINT) AS id FROM planned WHERE id::VARCHAR = planned.patient_id"
        whole = types["patient_id"] in ("BIGINT", "INTEGER")
        cell = "patient_id_raw" if whole else "named.patient_id"
        owned = f"""
            SELECT named.*, patient_key, {cell} IS NULL AS nobody FROM ({identified}) named
            LEFT JOIN (SELECT patient_key, {match if whole else "patient_id AS id FROM planned"}) ON id = {cell}"""
    rows = f"""
        SELECT file, row, patient_key, nobody, protocol_id, prescription_id, prescription_label, starts,
               least(ends, {OPEN_END}) AS ends, weekday, session_label, session_date, performed,
               -- Without an id, a session is known by its values.
               CASE WHEN session_id IS NOT NULL THEN session_id
                    WHEN session_label IS NOT NULL THEN {numbered("session_label")}
                    WHEN has_session THEN {
        numbered("patient_key, protocol_id, prescription_id, session_date, performed, adherence, dm_value")
    } END AS session_id,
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


def _survey(db: Db, findings: Findings, today: date) -> date | None:
    files = db.execute(
        f"""SELECT file_name, positive, large, future, newest FROM (
            SELECT file, count_if(adherence > 0) AS positive, count_if(adherence > {PERCENT_SCALE_ABOVE}) AS large,
                   count_if(late AND patient_key IS NOT NULL) AS future,
                   max(session_date) FILTER (NOT late)::DATE AS newest
            FROM (SELECT *, session_date >= DATE '{today}' + 1 AS late FROM session_rows WHERE performed) GROUP BY file
        ) JOIN files USING (file) ORDER BY file"""
    ).fetchall()
    for name, positive, large, future, _ in files:
        if large and large > positive / 2:
            raise CdssError(f"{name}: ADHERENCE looks like 0 to 100 with no % sign. Write 0.85 or 85%, not 85.")
        if future:
            findings.add(
                "sessions", "warning", f"{name}: {counted(future, 'session')} dated after today. Check the dates."
            )
    return max((newest for *_, newest in files if newest), default=None)
