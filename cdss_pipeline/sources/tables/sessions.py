"""Loading sessions and prescriptions, from one export or from two tables."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from functools import partial

from cdss_pipeline.errors import CdssError
from cdss_pipeline.messages import counted, listed
from cdss_pipeline.sources.findings import Findings
from cdss_pipeline.sources.loader import PATIENT_ID, PROTOCOL_ID, Field, Loader
from cdss_pipeline.sources.raw import RawTable
from cdss_pipeline.sources.rejections import note_left_out, reject
from cdss_pipeline.sources.tables.repeats import resolve_repeats
from cdss_pipeline.sources.tables.session_rules import (
    ENDS,
    PRESCRIPTION_ID,
    SECONDS,
    SESSION_FIELDS,
    STARTS,
    WEEKDAY,
    export_shape,
)
from cdss_pipeline.sources.tables.session_store import PACKED, create_views, flag
from cdss_pipeline.warehouse.sql import Db, column, scalar

# Playing over the prescribed time is common, but most values are not five times it.
PERCENT_SCALE_ABOVE = 5
_OWNERS = (PATIENT_ID, PROTOCOL_ID)


def load_sessions(
    loader: Loader, sessions: Sequence[RawTable], prescriptions: Sequence[RawTable], findings: Findings, today: date
) -> date | None:
    """Returns the day of the newest performed session, whoever's it is."""
    db = loader.db
    _stage(loader, sessions, prescriptions)
    create_views(db)
    newest = _survey(db, findings, today)
    others = scalar(db, f"DELETE FROM {PACKED} WHERE patient_key IS NULL AND NOT {flag('nobody')}")
    note_left_out(findings, "sessions", others)
    resolve_repeats(db, several_files=len(sessions) > 1)
    _point_out_oddities(db, findings, newest, some_left_out=bool(others))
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


def _stage(loader: Loader, sessions: Sequence[RawTable], prescriptions: Sequence[RawTable]) -> None:
    def all_have(*fields: Field) -> bool:
        return all(field.position(raw) is not None for field in fields for raw in sessions)

    load = partial(loader.load, PACKED, kind="TABLE")
    schedule = (STARTS, ENDS, _weekday(sessions))
    dates = (replace(f, headers=(*f.headers, f.headers[0].removeprefix("PRESCRIPTION_"))) for f in (STARTS, ENDS))
    seconds = replace(SECONDS, headers=(*SECONDS.headers, "SESSION_DURATION"))
    prescribed = [PRESCRIPTION_ID, *_OWNERS, *dates, _weekday(prescriptions), seconds, *map(_absent, SESSION_FIELDS)]
    if not prescriptions or all_have(*_OWNERS, *schedule):
        load(sessions, [PRESCRIPTION_ID, *_OWNERS, *schedule, SECONDS, *SESSION_FIELDS], export_shape)
        load(prescriptions, prescribed, export_shape, append=True)  # As the later files, these win.
    else:
        # Part of a schedule would pass for the whole, so none of it is read from the sessions.
        load(prescriptions, prescribed, export_shape)
        create_views(loader.db)
        played = [PRESCRIPTION_ID, *map(_optional, _OWNERS), *map(_absent, (*schedule, SECONDS)), *SESSION_FIELDS]
        load(sessions, played, partial(export_shape, borrow=not all_have(*_OWNERS)), append=True)


def _optional(field: Field) -> Field:
    return replace(field, optional=True)


def _absent(field: Field) -> Field:
    """A prescription's own STATUS column, say, is not a session's."""
    return replace(field, headers=(f"{field.headers[0]} of the other table",), optional=True)


def _weekday(raws: Sequence[RawTable]) -> Field:
    """Some exports have both the index and the name, so the name is looked for only without the index."""
    indexed = all(WEEKDAY.position(raw) is not None for raw in raws)
    return WEEKDAY if indexed else replace(WEEKDAY, headers=(*WEEKDAY.headers, "WEEKDAY"))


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


def _point_out_oddities(db: Db, findings: Findings, newest: date | None, *, some_left_out: bool) -> None:
    def warn(message: str) -> None:
        findings.add("sessions", "warning", f"sessions: {message}")

    if inverted := scalar(db, "SELECT count(*) FROM prescriptions WHERE ends < starts"):
        warn(f"{counted(inverted, 'prescription')} with the end before the start, and so never due. Check the dates.")
    if some_left_out and newest:
        absent = f"""SELECT patient_id FROM planned JOIN patients USING (patient_key) ANTI JOIN session_rows
            USING (patient_key)
            WHERE start_date < DATE '{newest}' - 7 ORDER BY ALL"""
        if patients := column(db, absent):
            warn(
                f"no rows for {listed(patients)}, while rows of other ids were left out. Check how the ids are spelled."
            )
    catalogued = "FROM prescriptions WHERE protocol_id IN (SELECT protocol_id FROM protocols) LIMIT 1"
    if scalar(
        db, f"SELECT EXISTS (FROM protocols) AND EXISTS (FROM prescriptions LIMIT 1) AND NOT EXISTS ({catalogued})"
    ):
        warn("none of the prescribed protocols is in the catalogue. Check that it is this clinic's catalogue.")
