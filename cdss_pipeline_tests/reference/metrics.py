"""A patient's history, and the metrics and score of each protocol."""

import numpy as np
import pandas as pd
from scipy.signal import savgol_filter
from scipy.spatial.distance import cdist, cosine
from scipy.stats import theilslopes

from cdss_pipeline.sources.tables.scales import PUBLISHED_MAXIMA
from cdss_pipeline_tests.reference.inputs import DAY

LAST_SECOND = DAY - pd.Timedelta(seconds=1)


def deficits(assessments, subscales, start, settings):
    known = assessments[~(start < assessments.EVALUATION_DATE)]
    known = known.sort_values("EVALUATION_DATE", na_position="first", kind="stable")
    shares = {s: known[s].dropna().iloc[-1] / PUBLISHED_MAXIMA[s] for s in subscales if known[s].notna().any()}
    return pd.Series({s: share if s in settings.higher_is_worse else 1 - share for s, share in shares.items()})


def similarity(attributes):
    ranges = attributes.max() - attributes.min()
    scaled = (attributes / ranges.where(ranges > 1e-12)).fillna(0)
    distances = cdist(scaled, scaled, "cityblock") / scaled.shape[1]
    return pd.DataFrame(1 - distances, scaled.index, scaled.index).round(9).stack().to_dict()


def history(patient, start):
    rows, enrolled = patient.sessions, patient.enrolled
    recorded = rows[(enrolled <= rows.SESSION_DATE) & (start > rows.SESSION_DATE)]
    sessions = [
        (
            r.PROTOCOL_ID,
            r.SESSION_DATE.normalize(),
            r.STATUS == "NOT_PERFORMED",
            r.SESSION_DATE,
            r.SESSION_ID,
            min(r.ADHERENCE, 1),
            r.DM_VALUE,
        )
        for r in recorded.itertuples()
    ]
    on_record = set(zip(recorded.PRESCRIPTION_ID, recorded.SESSION_DATE.dt.normalize(), strict=True))
    for row in patient.prescriptions:
        day = max(enrolled, row.starts.normalize())
        while day < start and day + LAST_SECOND <= row.ends:
            if day.weekday() == row.weekday and (row.id, day) not in on_record:
                sessions.append((row.protocol, day, True, day, 0, np.nan, np.nan))
            day += DAY
    table = pd.DataFrame(sessions, columns=["protocol", "day", "missed", "time", "id", "adherence", "dm"])
    table = table.astype({"missed": bool, "adherence": float, "dm": float, "day": "datetime64[us]"})
    active = table.day.isin(table.day[~table.missed])
    table["adherence"] = np.where(table.missed, np.where(active, 0, np.nan), table.adherence)
    return table.sort_values(["day", "missed", "time", "id"])


def recent_adherence(values, alpha):
    return pd.Series(values, dtype=float).ewm(alpha=alpha, adjust=True).mean().iloc[-1] if len(values) else np.nan


def delta_dm(values, savgol_window, savgol_order, slope_window):
    if not len(values):
        return np.nan
    window = max(size for size in range(1, min(savgol_window, len(values)) + 1, 2))
    latest = (savgol_filter(values, window, savgol_order) if window > savgol_order else values)[-slope_window:]
    return theilslopes(latest).slope if len(latest) > 1 else 0.0


def score_table(played, deficit, attributes, available, settings):
    rows = {}
    for protocol in available:
        own = played[played.protocol == protocol]
        difficulty = own.dm[~own.missed].dropna().to_numpy()
        attribute = attributes.loc[protocol, deficit.index]
        rows[protocol] = {
            "recent_adherence": recent_adherence(own.adherence, settings.alpha),
            "delta_dm": delta_dm(difficulty, settings.savgol_window, settings.savgol_order, settings.slope_window),
            "ppf": 1 - cosine(deficit, attribute) if deficit.any() and attribute.any() else 0.0,
            "score": np.nan,
            "usage": int((~own.missed).sum()),
        }
    table = pd.DataFrame.from_dict(rows, orient="index")
    metrics = table[["recent_adherence", "delta_dm", "ppf"]]
    if settings.missing_metrics == "patient_median":
        metrics = metrics.apply(lambda metric: metric.fillna(metric.median()) if metric.notna().any() else metric)
    return table.assign(score=metrics.fillna(0) @ settings.weights)
