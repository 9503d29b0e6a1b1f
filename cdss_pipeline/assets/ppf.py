"""Patient–protocol fit (PPF), and each subscale's share of it."""

import numpy as np
import pyarrow as pa

from cdss_pipeline.arrays import Floats, Ints
from cdss_pipeline.assets.common.attributes import attribute_matrix
from cdss_pipeline.assets.due_patients import due_patients
from cdss_pipeline.assets.holds import available, holds
from cdss_pipeline.engine.asset import weekly_asset
from cdss_pipeline.engine.batch import Batch
from cdss_pipeline.engine.context import Context
from cdss_pipeline.engine.verdict import Verdict, agree, of_cells
from cdss_pipeline.metrics import fit
from cdss_pipeline.warehouse.input_tables import ATTRIBUTE, POSITION, PROTOCOL_ATTRIBUTES
from cdss_pipeline.warehouse.revisions import synchronise
from cdss_pipeline.warehouse.schema import PAIR_KEY, PLAN_KEY, PROTOCOL, SUBSCALE, WEEK, Column, Table
from cdss_pipeline.warehouse.sql import Db

FIT = Column("ppf", "DOUBLE", "Patient–protocol fit, 0 to 1")


@weekly_asset(
    row="a patient's available protocol in a week",
    key=PAIR_KEY,
    columns=[FIT.of("due_patients.deficits", "protocol_attributes.attribute")],
    deps=[holds, due_patients, PROTOCOL_ATTRIBUTES],
    group="metrics",
    code_version="1",
    figures={"mean_ppf": "avg(ppf)"},
)
def ppf(batch: Batch) -> pa.Table:
    """```
    PPF = d · a / (‖d‖ ‖a‖)
    ```
    the cosine of the patient's deficits d and the protocol's attributes a, over the measured subscales.
    `ppf_contributions` has each subscale's share.
    """
    deficits, attributes, profile = _distinct_profiles(batch)
    return batch.table(available(batch), ppf=fit.ppf(deficits, attributes)[profile])


def _distinct_profiles(batch: Batch) -> tuple[Floats, Floats, Ints]:
    """Deficits change only with an assessment: the distinct ones, the attributes, and which each plan has."""

    def find() -> tuple[Floats, Floats, Ints]:
        ids, attributes = attribute_matrix(batch.fetch)
        deficits = batch.read(due_patients).lists("deficits", attributes.shape[1])
        changed = np.diff(np.nan_to_num(deficits, nan=-1), axis=0, prepend=-2).any(axis=1)
        return deficits[changed], attributes[np.isin(ids, batch.protocols)], changed.cumsum() - 1

    return batch.remembered(PROTOCOL_ATTRIBUTES, find)


@ppf.check
def in_range_and_sum_of_contributions(batch: Batch) -> Verdict:
    """PPF is in [0, 1], and its contributions sum to it."""
    rows, (deficits, attributes, profile) = batch.read(ppf), _distinct_profiles(batch)
    value, total = rows["ppf"], fit.contributions(deficits, attributes).sum(axis=2)[profile]
    sound = available(batch) & (value >= 0) & (value <= 1) & agree(value, total)
    return of_cells(batch, rows.present | available(batch), sound)


# The contributions would be by far the largest table, so they are a view of the deficits and the attributes.
WEEK_ATTRIBUTES = Table(
    "week_attributes",
    "an allowed protocol's attribute, as a week's PPF used it",
    (WEEK, PROTOCOL, SUBSCALE),
    (POSITION, ATTRIBUTE),
)
PATIENT_DEFICITS = Table(
    "patient_deficits",
    "a patient's measured subscale in a week",
    (*PLAN_KEY, SUBSCALE),
    (Column("deficit", "DOUBLE", "0 is none, 1 the greatest"),),
)
PPF_CONTRIBUTIONS = Table(
    "ppf_contributions",
    "a measured subscale's share of a PPF",
    (*PAIR_KEY, SUBSCALE),
    (Column("contribution", "DOUBLE", "The product of the two unit vectors' entries; they sum to PPF"),),
)
ppf.views[PATIENT_DEFICITS] = """
    SELECT week, patient_id, subscale, list_extract(deficits, position) AS deficit
    FROM patient_weeks JOIN (SELECT DISTINCT week, subscale, position FROM week_attributes) subscales USING (week)
    WHERE list_extract(deficits, position) IS NOT NULL"""
ppf.views[PPF_CONTRIBUTIONS] = """
    SELECT week, patient_id, protocol_id, subscale,
           coalesce(deficit * attribute / nullif(sqrt(
               sum(deficit * deficit) OVER pair * sum(attribute * attribute) OVER pair), 0), 0) AS contribution
    FROM scores
    JOIN patient_deficits USING (week, patient_id)
    JOIN week_attributes USING (week, protocol_id, subscale)
    WINDOW pair AS (PARTITION BY week, patient_id, protocol_id)"""


@ppf.at_publication(WEEK_ATTRIBUTES)
def _publish_attributes(db: Db, context: Context) -> None:
    rows = f"""SELECT {WEEK_ATTRIBUTES.names} FROM ({context.mondays}), protocol_attributes
        JOIN subscales USING (subscale) SEMI JOIN allowed_protocols USING (protocol_id) ORDER BY ALL"""
    synchronise(db, WEEK_ATTRIBUTES, rows, context.weeks.sql)
