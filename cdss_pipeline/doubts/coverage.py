"""Each table covers the cohort: it has most patients, from their start, and up to today at the latest."""

from collections.abc import Iterator
from datetime import date

from cdss_pipeline.doubts.doubt import Doubt
from cdss_pipeline.doubts.feed import PAUSES
from cdss_pipeline.engine.context import Context
from cdss_pipeline.warehouse.sql import scalar

FEWEST_PATIENTS = 3
LATE_DAYS = 14
# The rows that a patient should have, the days after their start by which they should, and whether they need to.
_EXPECTED = {
    # Without an assessment, or while paused, a patient has had no plan.
    "sessions": ("session or prescription", "treated", 7, "was_assessed AND NOT was_paused"),
    "clinical_scores": ("clinical score", "assessed", 14, "treated OR NOT EXISTS (FROM clinical_scores)"),
}


def missing_patients(context: Context) -> Iterator[Doubt]:
    """Reads `enrolled`."""
    day = f"DATE '{min(context.weeks.last, context.today)}'"
    context.db.execute(
        f"""CREATE OR REPLACE TEMP TABLE covered AS
        SELECT {day} - start_date AS days_enrolled,
               patient_key IN (SELECT DISTINCT patient_key FROM sessions
                               UNION SELECT DISTINCT patient_key FROM prescriptions) AS treated,
               patient_key IN (SELECT patient_key FROM clinical_scores) AS assessed,
               patient_key IN (SELECT patient_key FROM clinical_scores
                               WHERE coalesce(evaluation_date <= {day} - 7, true)) AS was_assessed,
               patient_key IN (SELECT patient_key FROM orders WHERE {PAUSES}) AS was_paused
        FROM patients SEMI JOIN enrolled USING (patient_key)"""
    )
    for table, (noun, has_rows, days, needs_them) in _EXPECTED.items():
        begun, without = context.db.execute(
            f"""SELECT count(*), count(*) FILTER (NOT {has_rows} AND ({needs_them}))
            FROM covered WHERE days_enrolled >= {days}"""
        ).fetchall()[0]
        if most(without, begun):
            yield Doubt(
                kind="values",
                input_table=table,
                subject="most patients have rows",
                size=without / begun,
                seen=f"{without:,} of the {begun:,} patients enrolled for {days} days or more have no {noun} at all",
                advice=f"The export of {table} is probably cut short, or has other patient ids. Export it again.",
            )


def late_export(context: Context) -> Iterator[Doubt]:
    """The export begins when a tenth of its patients have a session, so that a stray old row hides nothing."""
    begins, patients, earlier = context.db.execute(
        f"""WITH firsts AS (SELECT patient_key, min(session_date)::DATE AS first_day FROM sessions GROUP BY ALL)
        SELECT any_value(begins), count(*), count(*) FILTER (start_date + {LATE_DAYS} <= begins)
        FROM firsts JOIN patients USING (patient_key), (SELECT quantile_disc(first_day, 0.1) AS begins FROM firsts)"""
    ).fetchall()[0]
    if most(earlier, patients):
        yield Doubt(
            kind="past",
            input_table="sessions",
            subject="the export begins late",
            size=(begins - date(1970, 1, 1)).days,
            seen=f"the sessions begin around {begins}, two weeks or more after {earlier:,} "
            f"of their {patients:,} patients did",
            advice="The export probably holds only recent days. Export every session since each patient's START_DATE.",
        )


def future_assessments(context: Context) -> Iterator[Doubt]:
    assessments, later, patients = context.db.execute(
        f"""SELECT count(*), count(*) FILTER (later), count(DISTINCT patient_key) FILTER (later)
        FROM (SELECT DISTINCT patient_key, evaluation_date, evaluation_date > DATE '{context.today}' AS later
              FROM clinical_scores)"""
    ).fetchall()[0]
    if patients >= FEWEST_PATIENTS and 4 * later > assessments:
        yield Doubt(
            kind="values",
            input_table="clinical_scores",
            subject="assessments are not after today",
            size=later / assessments,
            seen=f"{later:,} of the {assessments:,} assessments in clinical_scores are dated after today",
            advice="EVALUATION_DATE probably has the wrong year, or days and months swapped. Correct it, set "
            "date_order in cdss.yaml, or correct this machine's clock.",
        )


def blank_catalogue(context: Context) -> Iterator[Doubt]:
    if not scalar(context.db, "SELECT bool_or(attribute > 0) FROM protocol_attributes"):
        yield Doubt(
            kind="values",
            input_table="protocol_attributes",
            subject="mapped features have values",
            seen="every mapped feature in protocol_attributes is blank or 0, so no game fits any patient",
            advice="The catalogue has probably lost its values. Restore them.",
        )


def most(some: int, patients: int) -> bool:
    return some >= FEWEST_PATIENTS and 2 * some > patients
