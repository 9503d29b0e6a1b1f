"""The prescriptions and sessions of the studies' patients, with each session's adherence and difficulty."""

from typing import TYPE_CHECKING

from cdss_pipeline.messages import counted, listed
from cdss_pipeline.settings import Settings
from cdss_pipeline.sources.cells.kinds import Kind, blank, typed, without_codes
from cdss_pipeline.sources.findings import Findings
from cdss_pipeline.sources.rgs.bundles import among, copy_rows
from cdss_pipeline.warehouse.sql import Db, column, scalar

if TYPE_CHECKING:
    from sqlalchemy import Connection

DURATION_KEY = "sessionDuration(seconds)"
PRESCRIPTION_COLUMNS = (
    *("PRESCRIPTION_ID", "PATIENT_ID", "PROTOCOL_ID"),
    *("STARTING_DATE", "ENDING_DATE", "WEEKDAY", "SESSION_DURATION"),
)
SESSION_COLUMNS = ("SESSION_ID", "PRESCRIPTION_ID", "STARTING_DATE", "STATUS")
# These are no sessions yet. Any other status but CLOSED and ABORTED is rejected, as it is in a file.
_UNFINISHED = ("", "OPEN", "OPENED", "PENDING", "CREATED", "STARTED", "RUNNING", "INPROGRESS", "NOTPERFORMED")

QUERIES = {
    "prescriptions": "SELECT PRESCRIPTION_ID AS row, * FROM prescriptions",
    "sessions": """
        SELECT SESSION_ID AS row, SESSION_ID, PRESCRIPTION_ID, PATIENT_ID, PROTOCOL_ID,
               sessions.STARTING_DATE AS SESSION_DATE, STATUS,
               coalesce(played.text, (played.number / nullif(try_cast(SESSION_DURATION AS DOUBLE), 0))::VARCHAR)
                   AS ADHERENCE,
               coalesce(difficulty.text, difficulty.number::VARCHAR) AS DM_VALUE
        FROM sessions JOIN prescriptions USING (PRESCRIPTION_ID)
        LEFT JOIN played USING (SESSION_ID) LEFT JOIN difficulty USING (SESSION_ID)""",
}


def copy_history(rgs: "Connection", db: Db, settings: Settings, findings: Findings) -> None:
    """Fills the tables that QUERIES read, for the patients of `trials`."""
    mode = settings.rgs_mode
    db.execute(
        """CREATE TABLE patients AS SELECT try_cast(PATIENT_ID AS BIGINT) AS PATIENT_ID FROM trials
        WHERE len($1::VARCHAR[]) = 0 OR STUDY_ID IS NULL OR list_contains($1::VARCHAR[], STUDY_ID)""",
        [list(settings.study_id)],
    )
    source = f"prescription_{mode} WHERE {among(db, 'patients', 'PATIENT_ID')}"
    keep = "SELECT DISTINCT * FROM fetched SEMI JOIN patients USING (PATIENT_ID)"
    copy_rows(rgs, db, "prescriptions", PRESCRIPTION_COLUMNS, source, keep)

    source = f"session_{mode} WHERE {among(db, 'prescriptions', 'PRESCRIPTION_ID')}"
    copy_rows(rgs, db, "sessions", SESSION_COLUMNS, source, "SELECT DISTINCT * FROM fetched")
    db.execute(
        "DELETE FROM sessions WHERE NOT EXISTS (FROM prescriptions WHERE PRESCRIPTION_ID = sessions.PRESCRIPTION_ID)"
    )
    _leave_out_unfinished(db, f"session_{mode}", findings)

    ours = among(db, "sessions", "SESSION_ID")
    source = f"recording_{mode} WHERE RECORDING_KEY = '{DURATION_KEY}' AND {ours}"
    longest = _per_session("max(n)", "RECORDING_VALUE", settings)
    copy_rows(rgs, db, "played", ("SESSION_ID", "RECORDING_VALUE"), source, longest)
    _notice_missing_durations(rgs, db, f"recording_{mode}", findings)

    source = f"difficulty_modulators_{mode} WHERE {ours}"
    mean = _per_session("avg(n::DECIMAL(30, 15))", "PARAMETER_VALUE", settings)  # Decimals add up alike in any order.
    copy_rows(rgs, db, "difficulty", ("SESSION_ID", "PARAMETER_VALUE"), source, mean)


def _per_session(aggregate: str, name: str, settings: Settings) -> str:
    """Any text among a session's values comes along, so that the session is rejected for it."""
    return f"""SELECT SESSION_ID, {aggregate} AS number,
            max(CASE WHEN n IS NULL THEN CASE WHEN NOT {blank("cell")} THEN cell END END) AS text
        FROM (SELECT *, {typed(Kind.NUMBER, "cell")} AS n
              FROM (SELECT SESSION_ID, {without_codes(name, "VARCHAR", settings.missing_values)} AS cell FROM fetched))
        GROUP BY SESSION_ID"""


def _leave_out_unfinished(db: Db, table: str, findings: Findings) -> None:
    unfinished = f"""FROM sessions WHERE CASE WHEN STATUS IN ('CLOSED', 'ABORTED') THEN false
        ELSE regexp_replace(upper(coalesce(STATUS, '')), '[ _-]', '', 'g') IN {_UNFINISHED} END"""
    if statuses := column(db, f"SELECT DISTINCT coalesce(nullif(STATUS, ''), 'blank') {unfinished} ORDER BY ALL"):
        count = scalar(db, f"DELETE {unfinished}")
        message = f"{table}: left out {counted(count, 'session')} whose STATUS is {listed(statuses)}."
        many = count > scalar(db, "SELECT count(*) FROM sessions") / 20
        findings.add("sessions", "warning" if many else "note", f"{message} Only CLOSED and ABORTED count.")


def _notice_missing_durations(rgs: "Connection", db: Db, table: str, findings: Findings) -> None:
    """A key that is renamed leaves adherence blank, which a score counts as 0."""
    closed = "FROM sessions WHERE upper(STATUS) = 'CLOSED'"
    lacking = f"{closed} AND SESSION_ID NOT IN (SELECT SESSION_ID FROM played)"
    if not (count := scalar(db, f"SELECT count(*) {lacking}")):
        return
    newest = ", ".join(map(str, column(db, f"SELECT SESSION_ID {lacking} ORDER BY ALL DESC LIMIT 1000")))
    query = f"SELECT DISTINCT RECORDING_KEY FROM {table} WHERE SESSION_ID IN ({newest})"
    keys = sorted(map(str, rgs.exec_driver_sql(query).scalars()), key=lambda key: ("duration" not in key.lower(), key))
    message = f"{table}: the key {DURATION_KEY} is missing for {counted(count, 'closed session')}, so adherence is too."
    if keys:
        message += f" They have {listed(keys)}. If the key was renamed, restore its name."
    is_renamed = keys and count > scalar(db, f"SELECT count(*) {closed}") / 2
    findings.add("sessions", "error" if is_renamed else "warning", message)
