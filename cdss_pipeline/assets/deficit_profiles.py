"""Patients' deficits after each assessment."""

import numpy as np
import pyarrow as pa

from cdss_pipeline.engine.asset import whole_asset
from cdss_pipeline.engine.columns import nullable, numbers
from cdss_pipeline.engine.context import Context
from cdss_pipeline.metrics.fit import deficits
from cdss_pipeline.warehouse.input_tables import CLINICAL_SCORES, SUBSCALES
from cdss_pipeline.warehouse.schema import PATIENT, Column

ASSESSED_ON = Column("assessed_on", "DATE", "The date of the latest assessment; NULL if it is undated")
DEFICITS = Column(
    "deficits", "DOUBLE[]", "The deficit, 0 to 1, on each mapped subscale in alphabetical order; NULL if never measured"
)


@whole_asset(
    row="a patient's deficits as they stand after an assessment",
    key=[PATIENT, ASSESSED_ON.of("clinical_scores.evaluation_date")],
    columns=[DEFICITS.of("clinical_scores.score", "subscales.maximum", "subscales.higher_is_worse")],
    deps=[CLINICAL_SCORES, SUBSCALES],
    group="cohort",
    code_version="1",
    settings=["higher_is_worse"],
)
def deficit_profiles(context: Context) -> pa.Table:
    """```
    deficit = 1 − score / maximum
    ```
    or score / maximum where higher is worse, from each subscale's latest score so far.
    """
    scales = context.db.execute("SELECT position, maximum, higher_is_worse FROM subscales ORDER BY position").fetchall()
    positions, maxima, worse = map(np.array, zip(*scales, strict=True))
    latest = context.fetch(
        f"""SELECT patient_key, evaluation_date AS assessed_on,
                   {", ".join(f"last_value(s{i} IGNORE NULLS) OVER so_far AS s{i}" for i in positions)}
        FROM (SELECT patient_key, evaluation_date,
                     {", ".join(f"max(score) FILTER (position = {i}) AS s{i}" for i in positions)}
              FROM clinical_scores JOIN subscales USING (subscale) SEMI JOIN cohort USING (patient_key) GROUP BY ALL)
        WINDOW so_far AS (PARTITION BY patient_key ORDER BY evaluation_date NULLS FIRST)"""
    )
    values = deficits(np.column_stack([numbers(latest[f"s{i}"]) for i in positions]), maxima, worse).ravel()
    return latest.append_column("deficits", pa.FixedSizeListArray.from_arrays(nullable(values), len(positions)))


@deficit_profiles.sql_check
def deficits_in_range(context: Context) -> str:
    """Every measured deficit is in [0, 1]."""
    return "SELECT patient_key, list_min(deficits) >= 0 AND list_max(deficits) <= 1 AS holds FROM deficit_profiles"
