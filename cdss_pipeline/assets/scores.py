"""Each available protocol's score."""

import numpy as np
import pyarrow as pa

from cdss_pipeline.arrays import Floats, count_before, row_medians
from cdss_pipeline.assets.common.series import read_history
from cdss_pipeline.assets.delta_dm import delta_dm
from cdss_pipeline.assets.holds import available, holds
from cdss_pipeline.assets.ppf import ppf
from cdss_pipeline.assets.recent_adherence import recent_adherence
from cdss_pipeline.assets.session_history import session_history
from cdss_pipeline.engine.asset import weekly_asset
from cdss_pipeline.engine.batch import Batch
from cdss_pipeline.engine.verdict import Verdict, agree, of_cells, strays
from cdss_pipeline.metrics.score import score
from cdss_pipeline.warehouse.schema import PAIR_KEY, Column

# In the order of the setting `weights`, with what people call them. Each has one column, named as it is.
METRICS = {recent_adherence: "recent adherence", delta_dm: "difficulty trend", ppf: "fit"}
SCORE = Column("score", "DOUBLE", "The weighted sum of the metrics")
THRESHOLD = Column("threshold", "DOUBLE", "θ, the mean score of the patient's available protocols").of("scores.score")


@weekly_asset(
    row="a patient's available protocol in a week",
    key=PAIR_KEY,
    columns=[
        *(metric.values[0].of(f"{metric.name}.{metric.name}") for metric in METRICS),
        SCORE.of(*(f"{metric.name}.{metric.name}" for metric in METRICS)),
        Column("usage", "INTEGER", "Sessions performed before `plan_start`").of("session_history.performed"),
        Column("usage_week", "INTEGER", "Sessions performed in the prior week").of("session_history.performed"),
        Column("total_sessions", "INTEGER", "Sessions before `plan_start`, performed or not").of("session_history.day"),
    ],
    deps=[holds, *METRICS, session_history],
    group="metrics",
    code_version="1",
    published=True,
    settings=["weights", "missing_metrics"],
    figures={"mean_score": "avg(score)"},
)
def scores(batch: Batch) -> pa.Table:
    """```
    score = w₀ · recent adherence + w₁ · delta DM + w₂ · PPF
    ```
    A missing metric counts as `missing_metrics` says.
    """
    metrics, history = _metrics(batch), read_history(batch)
    performed, starts, ends = count_before(history.performed), history.starts, history.ends
    return batch.table(
        available(batch),
        **metrics,
        score=score(*metrics.values(), settings=batch.settings),
        usage=performed[ends] - performed[starts],
        usage_week=performed[ends] - performed[history.prior_week_starts],
        total_sessions=ends - starts,
    )


scores.views.update({metric: f"SELECT {metric.names} FROM scores" for metric in METRICS})


def _metrics(batch: Batch) -> dict[str, Floats]:
    return {metric.name: batch.read(metric)[metric.name] for metric in METRICS}


def mean_score(batch: Batch) -> Floats:
    """For checks, which do not use the planner's θ."""
    mean: Floats = np.ma.masked_invalid(batch.read(scores)["score"]).mean(axis=1).filled(np.nan)
    return mean


@scores.check
def every_available_protocol_scored(batch: Batch) -> Verdict:
    """Each patient who gets a plan has a score for each available protocol, and for no other."""
    rows = batch.read(scores)
    return of_cells(batch, rows.present | available(batch), rows.present == available(batch)) + strays(batch, rows)


@scores.check
def score_is_the_weighted_sum(batch: Batch) -> Verdict:
    """The metrics are those upstream, and the score is their weighted sum."""
    rows = batch.read(scores)
    same, total = rows.present.copy(), np.zeros(rows.shape)
    for weight, (name, metric) in zip(batch.settings.weights, _metrics(batch).items(), strict=True):
        same &= agree(rows[name], metric)
        stand_in = np.nan_to_num(row_medians(metric))[:, None] if batch.settings.missing_metrics != "zero" else 0
        total += weight * np.where(np.isnan(metric), stand_in, metric)
    return of_cells(batch, rows.present, same & agree(rows["score"], total))
