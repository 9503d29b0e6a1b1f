"""Doubts and rejected rows that hold or lose many patients are a doubt about the whole input."""

from collections.abc import Iterator

from cdss_pipeline.doubts.doubt import Doubt, many
from cdss_pipeline.engine.context import Context
from cdss_pipeline.sources.rejections import DESCRIBED

BY_A_DOUBT = "doubted"


def concerned(context: Context, doubts: str) -> str:
    """A query for the standing doubts about single patients, once for each `week` that they concern."""
    return f"""
        SELECT weeks.week, doubt.* EXCLUDE (week)
        FROM {doubts} doubt JOIN ({context.mondays}) weeks ON coalesce(doubt.week = weeks.week, true)
        WHERE patient_id IS NOT NULL AND NOT accepted AND NOT only_warns AND kind <> 'cohort'
          AND coalesce(since <= weeks.week, true) AND coalesce(until >= weeks.week, true)"""


def many_patients_lost(context: Context) -> Iterator[Doubt]:
    """Reads `enrolled` and `raised`. Each patient is a doubt, so that accepting these does not accept the next."""
    lost = context.db.execute(
        f"""WITH weeks AS ({context.mondays}), concerned AS ({concerned(context, "raised")}), rejections AS (
            SELECT *, 'a row was rejected: ' || {DESCRIBED} AS cause,
                   concat_ws(' ', 'rejected', "column", value) AS subject
            FROM rejected_rows WHERE input_table <> 'sessions'
        ), lost AS (
            SELECT week, patient_id, input_table, subject, cause, false AS unlisted
            FROM rejections JOIN enrolled USING (patient_id) WHERE coalesce(affects_from <= plan_start, true)
            UNION ALL
            SELECT DISTINCT ON (week, file, row) week, NULL, input_table, subject, cause, true
            FROM rejections, weeks WHERE input_table = 'patients' AND patient_id IS NULL
            UNION ALL
            SELECT week, patient_id, input_table, '{BY_A_DOUBT}', NULL, enrolled.patient_key IS NULL AS unlisted
            FROM concerned LEFT JOIN enrolled USING (week, patient_id) WHERE NOT unlisted OR input_table = 'patients'
        ), sizes AS (
            SELECT week, count(DISTINCT patient_id) + count(*) - count(patient_id) AS patients,
                   count(*) - count(patient_id) AS nameless,
                   count(*) FILTER (unlisted)
                       + (SELECT count(*) FROM enrolled WHERE enrolled.week = lost.week) AS cohort
            FROM lost GROUP BY week
        )
        SELECT week, patient_id, input_table, subject, min(cause), patients, nameless, cohort
        FROM lost JOIN sizes USING (week) GROUP BY ALL ORDER BY week, patient_id, input_table, subject"""
    ).fetchall()
    for week, patient, table, subject, cause, patients, nameless, cohort in lost:
        if many(patients, cohort):
            yield Doubt(
                kind="cohort",
                input_table=table,
                subject=subject,
                patient_id=patient,
                week=week,
                size=0 if patient else nameless,
                seen=cause or f"held or lost by a doubt about {table}",
                advice=f"Doubts and rejected rows hold or lose {patients:,} of the {cohort:,} patients, which is too "
                "many to go on without them. One fault of the export may be behind them all. Correct it.",
            )
