"""Delta DM: the trend of the difficulty that a game adapts to."""

import numpy as np
import pyarrow as pa

from cdss_pipeline.arrays import NONE
from cdss_pipeline.assets.common.series import read_history
from cdss_pipeline.assets.holds import available, holds
from cdss_pipeline.assets.session_history import session_history
from cdss_pipeline.engine.asset import weekly_asset
from cdss_pipeline.engine.batch import Batch
from cdss_pipeline.engine.verdict import Verdict, of_cells
from cdss_pipeline.metrics import trend
from cdss_pipeline.warehouse.schema import PAIR_KEY, Column

TREND = Column("delta_dm", "DOUBLE", "The trend of difficulty, in DM per session; NULL if never measured")
WINDOWS = ("savgol_window", "savgol_order", "slope_window")


@weekly_asset(
    row="a patient's available protocol in a week",
    key=PAIR_KEY,
    columns=[TREND.of("session_history.dm_value")],
    deps=[holds, session_history],
    group="metrics",
    code_version="1",
    settings=WINDOWS,
    figures={"mean_delta_dm": "avg(delta_dm)"},
)
def delta_dm(batch: Batch) -> pa.Table:
    """```
    delta DM = median over i < j of (yⱼ − yᵢ) / (j − i)
    ```
    where y are the last `slope_window` difficulty values after Savitzky–Golay smoothing. Row counts leave out the pairs
    with no value.
    """
    series = read_history(batch).difficulty.known()
    measured = available(batch) & (series.ends > series.starts)
    # A pair that was not played for some weeks has the same series in each, which is known by its end.
    start_of = np.full(len(series.values) + 1, NONE)
    start_of[series.ends[measured]] = series.starts[measured]
    ends = np.flatnonzero(start_of != NONE)
    trends = np.full(len(start_of), np.nan)
    trends[ends] = trend.delta_dm(
        series.values, start_of[ends], ends, **batch.settings.model_dump(include=set(WINDOWS))
    )
    return batch.table(measured, delta_dm=trends[series.ends])


@delta_dm.check
def finite_and_zero_when_flat(batch: Batch) -> Verdict:
    """Delta DM is finite, 0 for a constant or one-value series, and missing only for an empty one."""
    rows, (least, greatest) = batch.read(delta_dm), read_history(batch).difficulty.extremes()
    value, expected = rows["delta_dm"], available(batch) & ~np.isnan(least)
    return of_cells(batch, rows.present | expected, expected & np.isfinite(value) & ((least < greatest) | (value == 0)))
