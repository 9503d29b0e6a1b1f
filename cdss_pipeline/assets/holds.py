"""Who gets no plan, and why."""

from cdss_pipeline.arrays import Mask
from cdss_pipeline.assets.doubted_patients import doubted_patients
from cdss_pipeline.assets.due_patients import due_patients
from cdss_pipeline.assets.stopped_protocols import stopped_protocols
from cdss_pipeline.assets.weekly_doses import weekly_doses
from cdss_pipeline.engine.asset import weekly_query
from cdss_pipeline.engine.batch import Batch
from cdss_pipeline.engine.context import Context
from cdss_pipeline.sources.rejections import DESCRIBED
from cdss_pipeline.warehouse.input_tables import REJECTED_ROWS, SUBSCALES
from cdss_pipeline.warehouse.schema import PLAN_KEY, Column

REASON = Column("reason", "VARCHAR", "Why the patient is held or paused")


@weekly_query(
    row="a due patient who gets no plan",
    key=PLAN_KEY,
    columns=[
        Column("paused", "BOOLEAN", "Whether an order pauses them; otherwise they are held").of(
            "weekly_doses.days_off"
        ),
        REASON.of(
            "rejected_rows.reason",
            "doubted_patients.reason",
            "due_patients.deficits",
            "due_patients.excluded",
            "weekly_doses.protocols",
        ),
    ],
    deps=[due_patients, doubted_patients, weekly_doses, stopped_protocols, REJECTED_ROWS, SUBSCALES],
    group="dose",
    code_version="1",
    figures={"held": "count_if(NOT paused)", "paused": "count_if(paused)"},
)
def holds(context: Context) -> str:
    """A patient is paused when orders leave no day for therapy.

    They are held with a rejected row, by a doubt, with no protocol that could be proposed, with no therapy day, or
    with fewer than two subscales measured.
    """
    allowed = len(context.protocols)
    return f"""
        WITH rejections AS (
            SELECT week, patient_key, min({DESCRIBED}) AS rejection
            FROM due_patients JOIN patient_keys USING (patient_key) JOIN rejected_rows USING (patient_id)
            WHERE input_table <> 'sessions' AND coalesce(affects_from <= plan_start, true) GROUP BY week, patient_key
        ), rests AS (
            SELECT week, patient_key, count(*) AS resting
            FROM stopped_protocols JOIN due_patients USING (week, patient_key)
            JOIN weekly_doses USING (week, patient_key)
            WHERE resting AND protocol_id NOT IN excluded AND protocol_id NOT IN pinned GROUP BY ALL
        ), judged AS (
            SELECT week, patient_key, protocols = 0 AND days_off <> [] AS paused,
                   CASE WHEN paused THEN 'an order leaves no day for therapy'
                        WHEN rejection IS NOT NULL THEN 'a row was rejected: ' || rejection
                        WHEN doubt IS NOT NULL THEN 'the input is doubted: ' || doubt
                        WHEN len(excluded) = {allowed} THEN 'every protocol is excluded'
                        WHEN len(excluded) + resting = {allowed}
                            THEN 'every available protocol rests, having been stopped'
                        WHEN deficits IS NULL THEN 'no clinical scores yet'
                        WHEN list_count(deficits) < (SELECT least(count(*), 2) FROM subscales)
                            THEN 'only one mapped subscale is measured yet, and a fit needs two'
                        WHEN protocols = 0 THEN 'none of the prescribed weekdays is within days_per_week'
                   END AS reason
            FROM due_patients JOIN weekly_doses USING (week, patient_key)
            LEFT JOIN rejections USING (week, patient_key) LEFT JOIN rests USING (week, patient_key)
            LEFT JOIN (SELECT week, patient_key, reason AS doubt FROM doubted_patients)
                USING (week, patient_key)
        )
        FROM judged WHERE reason IS NOT NULL ORDER BY patient_key, week"""


def planned(batch: Batch) -> Mask:
    return ~batch.read(holds).present


def available(batch: Batch) -> Mask:
    """The allowed protocols less a patient's exclusions; none for a patient who gets no plan."""
    return batch.remembered(holds, lambda: planned(batch)[:, None] & ~batch.listed(batch.due["excluded"]), "available")
