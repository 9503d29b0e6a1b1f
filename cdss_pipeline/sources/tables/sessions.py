"""Loading sessions and prescriptions, from one export or from two tables."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from functools import partial

from cdss_pipeline.errors import CdssError
from cdss_pipeline.sources.cells.fields import PATIENT_ID, PROTOCOL_ID, Field
from cdss_pipeline.sources.raw import RawTable
from cdss_pipeline.sources.rejections import reject
from cdss_pipeline.sources.tables.identities import MISSPELT
from cdss_pipeline.sources.tables.intake import Intake
from cdss_pipeline.sources.tables.owners import name_blank_patients, note_owners
from cdss_pipeline.sources.tables.precedence import require_known_order
from cdss_pipeline.sources.tables.repeats import VALUES, resolve_repeats
from cdss_pipeline.sources.tables.session_rows import export_shape
from cdss_pipeline.sources.tables.session_rules import ENDS, PRESCRIPTION_ID, SECONDS, SESSION_FIELDS, STARTS, WEEKDAY
from cdss_pipeline.sources.tables.session_survey import limit_history, survey
from cdss_pipeline.warehouse.sql import scalar
from cdss_pipeline.warehouse.work import attach_bulk

_OWNERS = (PATIENT_ID, PROTOCOL_ID)
_SCHEDULE = (STARTS, ENDS, WEEKDAY)
_OWN_SECONDS = replace(SECONDS, fallbacks=("SESSION_DURATION",), lookalikes="DURATION|SECONDS|MINUTES|LENGTH")
_OF_PRESCRIPTIONS = (
    PRESCRIPTION_ID,
    *_OWNERS,
    replace(STARTS, headers=(*STARTS.headers, "STARTING_DATE")),
    replace(ENDS, headers=(*ENDS.headers, "ENDING_DATE")),
    WEEKDAY,
    _OWN_SECONDS,
    *(field.unread() for field in SESSION_FIELDS),  # A prescription's own STATUS, say, is not a session's.
)


def load_sessions(intake: Intake, sessions: Sequence[RawTable], prescriptions: Sequence[RawTable]) -> date | None:
    """Returns the day of the newest performed session."""
    db = intake.db
    _stage(intake, sessions, prescriptions)
    newest = survey(intake)
    _leave_out_strangers(intake)
    name_blank_patients(db)
    for kind, values in VALUES.items():
        for raws in (sessions, prescriptions):
            rows = f"(FROM bulk.session_rows WHERE {kind}_ok IS NOT NULL)"
            require_known_order(intake.loader, raws, rows, f"{kind}_id", values)
    resolve_repeats(db, several_files=len(sessions) > 1)
    limit_history(intake)
    if scalar(db, "SELECT count(problems) FROM bulk.session_rows"):
        reject(db, intake.findings, "sessions", _judged_rows())
    return newest


def _stage(intake: Intake, sessions: Sequence[RawTable], prescriptions: Sequence[RawTable]) -> None:
    def all_have(*fields: Field) -> bool:
        return all(field.position(raw) is not None for field in fields for raw in sessions)

    if any(SECONDS.position(raw) is not None for raw in sessions) and (
        lacking := [raw.name for raw in prescriptions if _OWN_SECONDS.position(raw) is None]
    ):
        raise CdssError(
            f"{lacking[0]}: it has no SESSION_DURATION, and its rows stand in place of those in sessions, whose "
            "PRESCRIBED_SESSION_DURATION would be lost. Add the column."
        )
    attach_bulk(intake.db, rows=sum(raw.about_rows for raw in (*sessions, *prescriptions)))
    load = partial(intake.loader.load, "bulk.session_rows", temporary=False)
    shape = partial(export_shape, intake.settings)
    if not prescriptions or all_have(*_OWNERS, *_SCHEDULE):
        load(sessions, [PRESCRIPTION_ID, *_OWNERS, *_SCHEDULE, SECONDS, *SESSION_FIELDS], shape)
        load(prescriptions, _OF_PRESCRIPTIONS, shape)  # As the later files, these win.
        return
    # Part of a schedule would pass for the whole, so none of it is read from the sessions.
    load(prescriptions, _OF_PRESCRIPTIONS, shape)
    if borrow := not all_have(*_OWNERS):
        note_owners(intake.db)
    owners = (replace(field, optional=True) for field in _OWNERS)
    unread = (field.unread() for field in (*_SCHEDULE, SECONDS))
    load(sessions, [PRESCRIPTION_ID, *owners, *unread, *SESSION_FIELDS], partial(shape, borrow=borrow))


def _judged_rows() -> str:
    """A plan reads a session from the next day on, and a prescription from its start. A bad row also takes the place
    of an earlier file's with its id, which may be dated before it.
    """

    def displaced(kind: str, day: str) -> str:
        bad = f"SELECT {kind}_id FROM bulk.session_rows WHERE NOT {kind}_ok"
        return f"""LEFT JOIN (
            SELECT {kind}_id AS id, min({day}) AS day FROM bulk.session_rows
            WHERE stranger IS NULL AND {kind}_id IN ({bad}) GROUP BY id
        ) {kind}s ON {kind}s.id = CASE WHEN NOT {kind}_ok THEN {kind}_id END"""

    own = "CASE WHEN prescription_ok THEN coalesce(session_date, starts) ELSE least(starts, session_date) END"
    return f"""SELECT file, row, patient_id, least({own}, sessions.day, prescriptions.day)::DATE + 1 AS affects_from,
            CASE WHEN NOT session_ok OR NOT prescription_ok THEN problems END AS problems
        FROM bulk.session_rows LEFT JOIN planned USING (patient_key)
        {displaced("session", "session_date")} {displaced("prescription", "starts")} WHERE stranger IS NULL"""


def _leave_out_strangers(intake: Intake) -> None:
    """Rows under another spelling of a patient's id may be most of that patient's history, so they hold the patient."""
    db = intake.db
    if not (count := scalar(db, "SELECT count(stranger) FROM bulk.session_rows")):
        return
    if intake.identities.trace("SELECT DISTINCT stranger FROM bulk.session_rows"):
        count -= scalar(db, "SELECT count(*) FROM bulk.session_rows SEMI JOIN traced ON stranger = written")
        rows = f"""SELECT file, row, meant AS patient_id, least(starts, session_date)::DATE + 1 AS affects_from,
                CASE WHEN meant IS NOT NULL THEN {MISSPELT} END AS problems
            FROM bulk.session_rows LEFT JOIN traced ON stranger = written"""
        reject(db, intake.findings, "sessions", rows, input_table="patient_ids")
        db.execute("UPDATE bulk.session_rows SET stranger = '' FROM traced WHERE stranger = written AND meant IS NULL")
    intake.note_left_out("sessions", count)
