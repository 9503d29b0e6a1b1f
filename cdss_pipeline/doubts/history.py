"""The sessions, prescriptions and assessments that the home believed are still in the input, with their values."""

from collections.abc import Iterator

from cdss_pipeline.doubts.believed import Believed
from cdss_pipeline.doubts.coverage import late_export
from cdss_pipeline.doubts.doubt import Doubt, many
from cdss_pipeline.engine.context import Context
from cdss_pipeline.warehouse.input_tables import CLINICAL_SCORES, PRESCRIPTIONS, SESSIONS
from cdss_pipeline.warehouse.kept_tables import KEPT
from cdss_pipeline.warehouse.schema import Table
from cdss_pipeline.warehouse.sql import scalar

FEWEST_ROWS = 3
ROUNDING = 0.0051  # Another export may give two decimals.


def lost_sessions(context: Context, believed: Believed) -> Iterator[Doubt]:
    """Ids may be renumbered, and a blank may be filled. A session not performed may turn out to have been."""
    if not believed.find_differences(SESSIONS):
        return
    # Another timezone moves the times, which leaves only the id to know a session by.
    known_by = "session_id" if believed.had_another_timezone else "session_date"
    values = (
        f"coalesce(abs(now.{name} - was.{name}) <= {ROUNDING}, was.{name} IS NULL)"
        for name in ("adherence", "dm_value")
    )
    same = " AND ".join([f"now.{known_by} = was.{known_by}", "now.performed", *values])
    yield from _lost(context, believed, SESSIONS, "performed", same)
    # An export of the latest days loses too little at a time to be doubted above.
    if scalar(context.db, "SELECT min(oldest) < (SELECT min(session_date)::DATE FROM sessions) FROM lost"):
        yield from late_export(context)


def lost_prescriptions(context: Context, believed: Believed) -> Iterator[Doubt]:
    """One may be ended, one of the latest may be extended, and one that had not begun may be rewritten."""
    if not believed.find_differences(PRESCRIPTIONS):
        return
    same = """now.weekday IS NOT DISTINCT FROM was.weekday
        AND (was.session_seconds IS NULL OR now.session_seconds = was.session_seconds) AND """
    if believed.had_another_timezone:
        same += "now.prescription_id = was.prescription_id"
    else:
        same += "now.starts = was.starts AND (now.ends <= was.ends OR was.ends >= was.latest_start)"
    yield from _lost(context, believed, PRESCRIPTIONS, "starts < read_on", same)


def _lost(context: Context, believed: Believed, table: Table, earlier: str, same: str) -> Iterator[Doubt]:
    """Fills `lost`, with a row for each patient who has lost any of the `earlier` rows."""
    db, day = context.db, KEPT[table.name].day
    db.execute(
        f"""CREATE OR REPLACE TEMP TABLE lost AS
        WITH was AS (
            SELECT *, {day} AS day, max({day}) OVER (PARTITION BY patient_key) AS latest_start
            FROM ({believed.rows(table, "differences", from_first_day=True)}) WHERE {earlier}
        ), now AS (
            FROM {table.name} JOIN differences USING (patient_key) WHERE {day} >= first_day - 2
        )
        SELECT patient_id, count(*) AS lost, min(day) AS oldest
        FROM was ANTI JOIN now ON now.patient_key = was.patient_key AND now.protocol_id = was.protocol_id AND {same}
        GROUP BY ALL"""
    )
    several = f"(FROM lost WHERE lost >= {FEWEST_ROWS})"
    if not scalar(db, f"SELECT count(*) FROM {several}"):
        return
    for patient, input_id, lost, had in db.execute(
        f"""SELECT patient_id, input_id, lost, count(*) AS had
        FROM ({believed.rows(table, several)}) JOIN lost USING (patient_id)
        WHERE {earlier} GROUP BY patient_id, input_id, lost HAVING 10 * lost > had ORDER BY patient_id"""
    ).fetchall():
        yield Doubt(
            kind="past",
            input_table=table.name,
            subject="rows are gone or changed",
            patient_id=patient,
            size=lost,
            believed_input_id=input_id,
            seen=f"{lost:,} of {had:,} earlier {table.name} are gone or have other values",
            advice="The export is probably cut short, limited to recent days, or has its columns mixed up. Export "
            "every session and prescription since each patient's START_DATE.",
        )


def lost_assessments(context: Context, believed: Believed) -> Iterator[Doubt]:
    """A corrected date or score is ordinary. A subscale that is no longer mapped is not read, so it is not missed."""
    if not believed.find_differences(CLINICAL_SCORES):
        return
    changed = context.db.execute(
        f"""WITH was AS (
            FROM ({believed.rows(CLINICAL_SCORES, "differences")}) SEMI JOIN subscales USING (subscale)
        ), counts AS (
            SELECT patient_key, count(DISTINCT [evaluation_date]) AS has FROM clinical_scores GROUP BY ALL
        )
        SELECT patient_id, input_id, count(DISTINCT [was.evaluation_date]), coalesce(any_value(has), 0)
        FROM was LEFT JOIN counts USING (patient_key) LEFT JOIN clinical_scores now
            ON now.patient_key = was.patient_key AND now.subscale = was.subscale AND now.score = was.score
            AND now.evaluation_date IS NOT DISTINCT FROM was.evaluation_date
        GROUP BY patient_id, input_id HAVING count(now.score) < count(*) ORDER BY patient_id"""
    ).fetchall()
    advice = "The export of clinical_scores is probably cut short, or has its columns mixed up. Restore the scores."
    for patient, input_id, had, has in changed:
        if has < had:
            yield Doubt(
                kind="past",
                input_table=CLINICAL_SCORES.name,
                subject="assessments are gone",
                patient_id=patient,
                size=had - has,
                believed_input_id=input_id,
                seen=f"assessments are gone from clinical_scores ({had:,} before, {has:,} now)",
                advice=advice,
            )
    others = sum(has >= had for *_, had, has in changed)
    if many(others, assessed := scalar(context.db, "SELECT count(DISTINCT patient_key) FROM clinical_scores")):
        yield Doubt(
            kind="past",
            input_table=CLINICAL_SCORES.name,
            subject="assessments have other values",
            size=others,
            seen=f"the earlier clinical_scores of {others:,} of {assessed:,} patients are blank or have other values",
            advice=advice,
        )
