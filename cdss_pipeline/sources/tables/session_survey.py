"""What is wrong with the export as a whole, though each row is well formed."""

from datetime import date

from cdss_pipeline.errors import CdssError
from cdss_pipeline.messages import counted
from cdss_pipeline.sources.tables.intake import Intake
from cdss_pipeline.sources.tables.session_rules import MAX_ADHERENCE
from cdss_pipeline.warehouse.sql import scalar

# A few bytes can prescribe for decades, and every week of that is a session to account for.
WEEKS_PER_ROW, SPARE_WEEKS = 20, 2_000_000


def survey(intake: Intake) -> date | None:
    """Returns the day of the newest performed session of a patient who gets plans."""
    files = intake.db.execute(
        f"""SELECT file_name, large, future, newest, file FROM (
            SELECT file, count(*) FILTER (adherence > {MAX_ADHERENCE}) AS large, count(*) FILTER (late) AS future,
                   max(session_date) FILTER (NOT late)::DATE AS newest
            FROM (SELECT *, session_date >= TIMESTAMP '{intake.today}' + INTERVAL 1 DAY AS late FROM bulk.session_rows)
            WHERE performed AND patient_key IS NOT NULL GROUP BY file
        ) JOIN files USING (file) ORDER BY file"""
    ).fetchall()
    for name, large, future, _, file in files:
        positive = (
            f"SELECT count(*) FROM bulk.session_rows WHERE file = {file} AND adherence > 0 AND patient_key IS NOT NULL"
        )
        if large > 1 and large > scalar(intake.db, positive) / 2:
            raise CdssError(
                f"{name}: ADHERENCE looks like 0 to 100 with no % sign, or like a duration. "
                "It is time played over time prescribed: write 0.85 or 85%, not 85."
            )
        if future:
            message = f"{name}: {counted(future, 'session')} dated after today. Check the dates."
            intake.findings.add("sessions", "warning", message)
    return max((newest for *_, newest, _ in files if newest), default=None)


def limit_history(intake: Intake) -> None:
    db = intake.db
    weeks, since, inverted = db.execute(
        f"""SELECT sum(greatest(date_diff('week', since, least(ends, end_date, DATE '{intake.today}')), 0)),
                   min(since)::DATE, count(*) FILTER (ends < starts)
        FROM (SELECT *, greatest(starts, start_date) AS since FROM prescriptions JOIN patients USING (patient_key)
              WHERE epoch_us(ends) - epoch_us(starts) NOT BETWEEN 0 AND {WEEKS_PER_ROW * 7 * 86_400_000_000})"""
    ).fetchall()[0]
    rows = scalar(db, "SELECT count(*) FROM bulk.session_rows")
    if (weeks or 0) > (limit := SPARE_WEEKS + WEEKS_PER_ROW * rows):
        raise CdssError(
            f"sessions: its prescriptions, some in force since {since}, imply {weeks:,} weekly sessions, over the "
            f"limit of {limit:,} for {counted(rows, 'row')}. Check START_DATE and the prescriptions' dates, and give "
            "patients who have finished an END_DATE."
        )
    _warn_of_prescriptions(intake, inverted)


def _warn_of_prescriptions(intake: Intake, inverted: int) -> None:
    db = intake.db
    if inverted:
        message = f"sessions: {counted(inverted, 'prescription')} with the end before the start, and so never due."
        intake.findings.add("sessions", "warning", f"{message} Check the dates.")
    catalogued = "FROM prescriptions WHERE protocol_id IN (SELECT protocol_id FROM protocols) LIMIT 1"
    if scalar(
        db, f"SELECT EXISTS (FROM protocols) AND EXISTS (FROM prescriptions LIMIT 1) AND NOT EXISTS ({catalogued})"
    ):
        message = "sessions: none of the prescribed protocols is in the catalogue."
        intake.findings.add("sessions", "warning", f"{message} Check that it is this clinic's catalogue.")
