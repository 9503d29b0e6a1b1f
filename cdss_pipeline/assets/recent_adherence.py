"""Recent adherence: how much of the prescribed time was played, with the latest sessions weighing most."""

import numpy as np
import pyarrow as pa

from cdss_pipeline.assets.common.series import read_history
from cdss_pipeline.assets.holds import available, holds
from cdss_pipeline.assets.session_history import session_history
from cdss_pipeline.engine.asset import weekly_asset
from cdss_pipeline.engine.batch import Batch
from cdss_pipeline.engine.verdict import TOLERANCE, Verdict, of_cells
from cdss_pipeline.metrics.adherence import running_adherence
from cdss_pipeline.warehouse.schema import PAIR_KEY, Column

ADHERENCE = Column("recent_adherence", "DOUBLE", "The recency-weighted mean adherence, 0 to 1; NULL if never measured")


@weekly_asset(
    row="a patient's available protocol in a week",
    key=PAIR_KEY,
    columns=[ADHERENCE.of("session_history.adherence")],
    deps=[holds, session_history],
    group="metrics",
    code_version="1",
    settings=["alpha"],
    figures={"mean_adherence": "avg(recent_adherence)"},
)
def recent_adherence(batch: Batch) -> pa.Table:
    """```
    recent adherence = Σ (1 − α)ⁱ · aᵢ / Σ (1 − α)ⁱ
    ```
    where aᵢ is the adherence i sessions before the latest. A missing value adds to neither sum. Row counts leave out
    the pairs with no value.
    """
    series = read_history(batch).adherence
    values = series.at_end(running_adherence(series.values, series.pairs, alpha=batch.settings.alpha))
    return batch.table(available(batch) & ~np.isnan(values), recent_adherence=values)


@recent_adherence.check
def within_its_inputs(batch: Batch) -> Verdict:
    """Recent adherence lies between the least and the greatest of its inputs, and is missing only if they all are."""
    rows, (least, greatest) = batch.read(recent_adherence), read_history(batch).adherence.extremes()
    value = rows["recent_adherence"]
    within = (value >= least - TOLERANCE) & (value <= greatest + TOLERANCE)
    return of_cells(batch, rows.present | (available(batch) & ~np.isnan(least)), within & available(batch))
