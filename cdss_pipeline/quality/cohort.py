"""Invariants of keys, of who is accounted for, and of the tables that have no weeks."""

import numpy as np

from cdss_pipeline.arrays import repeated
from cdss_pipeline.quality.verdict import Invariant, Verdict, of_query, of_rows
from cdss_pipeline.steps.batch import Batch
from cdss_pipeline.steps.enrolment import anchor_offset
from cdss_pipeline.warehouse.schema import Table
from cdss_pipeline.weeks import monday_of

STALE_EXPORT_PATIENTS = 5


def unique_keys(table: Table) -> Invariant:
    def test(batch: Batch) -> Verdict:
        rows = batch.read(table)
        keys = (rows.plan.astype(np.int64) << 32) + rows.values.get("protocol_id", 0)
        return of_rows(batch, rows.values, (rows.plan >= 0) & ~np.isin(keys, repeated(keys)))

    key = ", ".join(column.name for column in table.key)
    return Invariant("keys_are_unique", f"No two rows share {key}, and each belongs to a patient who is due.", test)


def _mondays(batch: Batch) -> str:
    return f"SELECT DATE '{batch.weeks.first}' + 7 * i::INTEGER AS week FROM range({len(batch.weeks)}) t(i)"


def _accounted_for(batch: Batch) -> Verdict:
    return of_query(
        batch,
        f"""SELECT week, patient_key, expected.first_day = stored.plan_start AS holds FROM (
            SELECT week, patient_key, CASE WHEN start_date > anchor THEN start_date ELSE anchor END AS first_day
            FROM (SELECT *, week + {anchor_offset(batch.settings)} AS anchor FROM ({_mondays(batch)}), patients)
            WHERE {batch.scope} AND first_day - week < 7 AND coalesce(first_day <= end_date, true)
              AND (first_day <= DATE '{batch.today}' OR first_day = start_date)
        ) expected FULL JOIN (FROM due_patients WHERE {batch.scope} AND {batch.weeks.sql}) stored
            USING (week, patient_key)""",
    )


def _export_is_current(batch: Batch) -> Verdict:
    closed = [str(monday_of(day)) for day in batch.settings.closed_weeks]
    # Plans that start on any day of the week are judged by the latest seven days, for as long as their week runs.
    running = f"week = DATE '{monday_of(batch.today)}' AND {batch.settings.week_anchor == 'enrolment'}"
    return of_query(
        batch,
        f"""WITH silent AS (
            SELECT week, CASE WHEN {running} THEN DATE '{batch.today}' ELSE week END - 7 AS first_day
            FROM ({_mondays(batch)})
            WHERE coalesce(first_day > (SELECT day FROM newest_session), true) AND week <= DATE '{batch.today}'
              AND NOT list_has_any({closed}::DATE[], [week - 7, date_trunc('week', first_day + 6)::DATE])
        ), stale AS (
            SELECT week FROM silent, patients WHERE start_date <= first_day
                   AND coalesce(end_date >= first_day + 6, true)
            GROUP BY week HAVING count(*) >= {STALE_EXPORT_PATIENTS})
        SELECT week, patient_key, week NOT IN (SELECT week FROM stale) AS holds FROM due_patients""",
    )


EVERYONE_ACCOUNTED_FOR = Invariant(
    "enrolled_patients_accounted_for", "Exactly the enrolled patients are due, each on the right day.", _accounted_for
)
EXPORT_IS_CURRENT = Invariant(
    "export_is_current",
    f"When {STALE_EXPORT_PATIENTS} or more patients were enrolled for the whole prior week, the input has a session "
    "on or after its first day.",
    _export_is_current,
    "The export seems to have stopped arriving: bring it up to date. If the clinic really was closed, add a date of "
    "that prior week to `closed_weeks` in cdss.yaml.",
)
HISTORY_IN_RANGE = Invariant(
    "adherence_in_range",
    "Adherence is in [0, 1] or missing, and a session that was not performed has 0 or none, and no difficulty.",
    """SELECT *, coalesce(adherence BETWEEN 0 AND performed::INTEGER, true) AND (performed OR dm_value IS NULL) AS holds
    FROM session_history""",
)
DEFICITS_IN_RANGE = Invariant(
    "deficits_in_range",
    "Every measured deficit is in [0, 1].",
    "SELECT *, list_min(deficits) >= 0 AND list_max(deficits) <= 1 AS holds FROM deficit_profiles",
)
SIMILARITY_IS_SOUND = Invariant(
    "similarity_is_symmetric",
    "Similarity is in [0, 1], the same both ways, and 1 for a protocol and itself.",
    """SELECT a.*, a.similarity = b.similarity AND a.similarity BETWEEN (a.protocol_id = a.other_id)::INTEGER
        AND 1 AS holds
    FROM protocol_similarity a LEFT JOIN protocol_similarity b ON a.protocol_id = b.other_id
        AND a.other_id = b.protocol_id""",
)
