"""The numbers behind a patient page's charts, as known on the plan's first day."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from itertools import pairwise
from typing import Any

import numpy as np

from cdss_pipeline.arrays import Floats
from cdss_pipeline.metrics.adherence import running_adherence
from cdss_pipeline.metrics.trend import smoothed
from cdss_pipeline.outputs.explanation import patient_scope
from cdss_pipeline.warehouse.published import Published

History = dict[str, Any]


def histories(published: Published, week: date, patients: Sequence[str]) -> dict[str, dict[int, History]]:
    """By patient and available protocol. Days count back from `plan_start`."""
    settings, scope = published.settings(week), patient_scope(week, patients)
    rows = published.db.sql(
        f"""SELECT patient_id, patient_key::BIGINT << 32 | protocol_id AS pair, day - plan_start AS day, performed,
               coalesce(adherence, 'NaN') AS adherence, coalesce(dm_value, 'NaN') AS dm_value
        FROM history.session_history sessions
        JOIN (SELECT patient_key, patient_id, plan_start FROM patient_weeks JOIN history.history_patients USING (patient_id)
              WHERE {scope}) USING (patient_key)
        WHERE day < plan_start ORDER BY sessions.rowid"""
    ).fetchnumpy()
    ids, pairs, days, performed, adherence, difficulty = map(np.asarray, rows.values())
    recent = running_adherence(adherence, pairs, alpha=settings.alpha)
    day_list, adherence_list, recent_list = days.tolist(), _plain(adherence), _plain(recent)

    found: dict[str, dict[int, History]] = defaultdict(dict)
    for start, end in pairwise(np.flatnonzero(np.diff(pairs, prepend=-1, append=-1)).tolist()):
        known = start + np.flatnonzero(~np.isnan(difficulty[start:end]))
        smooth = smoothed(difficulty[known], savgol_window=settings.savgol_window, savgol_order=settings.savgol_order)
        found[ids[start]][int(pairs[start]) & 0xFFFFFFFF] = {
            "days": day_list[start:end],
            "adherence": adherence_list[start:end],
            "recent": recent_list[start:end],
            "dmDays": days[known].tolist(),
            "dm": difficulty[known].round(3).tolist(),
            "smoothed": smooth.round(3).tolist(),
            "usage": int(performed[start:end].sum()),
        }
    return found


def _plain(values: Floats) -> list[float | None]:
    plain: list[float | None] = np.where(np.isnan(values), None, values.round(3)).tolist()  # type: ignore[call-overload]
    return plain
