"""The numbers behind a patient page's charts, as known on the plan's first day."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from itertools import pairwise
from typing import Any

import numpy as np

from cdss_pipeline.arrays import Floats, count_before
from cdss_pipeline.metrics.adherence import running_adherence
from cdss_pipeline.metrics.trend import smoothed
from cdss_pipeline.outputs.explanation import patient_scope
from cdss_pipeline.warehouse.results import Results

History = dict[str, Any]


def histories(published: Results, week: date, patients: Sequence[str]) -> dict[str, dict[int, History]]:
    """By patient and available protocol. Days count back from `plan_start`."""
    settings, scope = published.settings(week), patient_scope(week, patients)
    rows = published.db.sql(
        f"""SELECT patient_id, patient_key::BIGINT << 32 | protocol_id AS pair, day - plan_start AS day, performed,
               coalesce(adherence, 'NaN') AS adherence, coalesce(dm_value, 'NaN') AS dm_value
        FROM history.session_history sessions
        JOIN (SELECT patient_key, patient_id, plan_start FROM patient_weeks JOIN history.history_patients
            USING (patient_id)
              WHERE {scope}) USING (patient_key)
        WHERE day < plan_start ORDER BY sessions.rowid"""
    ).fetchnumpy()
    ids, pairs, days, performed, adherence, difficulty = map(np.asarray, rows.values())
    recent = running_adherence(adherence, pairs, alpha=settings.alpha)
    known = ~np.isnan(difficulty)
    smooth = smoothed(
        difficulty[known], pairs[known], savgol_window=settings.savgol_window, savgol_order=settings.savgol_order
    )
    every = {"days": days.tolist(), "adherence": _plain(adherence), "recent": _plain(recent)}
    with_dm = {"dmDays": days[known].tolist(), "dm": _plain(difficulty[known]), "smoothed": _plain(smooth)}
    known_before, performed_before = count_before(known).tolist(), count_before(performed).tolist()

    found: dict[str, dict[int, History]] = defaultdict(dict)
    for start, end in pairwise(np.flatnonzero(np.diff(pairs, prepend=-1, append=-1)).tolist()):
        found[ids[start]][int(pairs[start]) & 0xFFFFFFFF] = {
            **{name: values[start:end] for name, values in every.items()},
            **{name: values[known_before[start] : known_before[end]] for name, values in with_dm.items()},
            "usage": performed_before[end] - performed_before[start],
        }
    return found


def _plain(values: Floats) -> list[float | None]:
    plain: list[float | None] = np.where(np.isnan(values), None, values.round(3)).tolist()  # type: ignore[call-overload]
    return plain
