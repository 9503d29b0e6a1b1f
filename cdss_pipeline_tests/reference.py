"""The formulas written plainly with pandas and scipy, one patient and week at a time, for clean CSV files.

It shares no code with the engine. The property tests compare the two, and the benchmark times it as the baseline.
"""

from itertools import count

import numpy as np
import pandas as pd
import yaml
from scipy.signal import savgol_filter
from scipy.spatial.distance import cdist, cosine
from scipy.stats import theilslopes

from cdss_pipeline.sources.tables.scales import PUBLISHED_MAXIMA

DAY = pd.Timedelta(days=1)
LAST_SECOND = DAY - pd.Timedelta(seconds=1)


def reference_tables(folder, settings, weeks, today):
    """`patient_weeks`, `scores`, `swap_decisions` and `weekly_recommendations`, as lists of tuples."""
    mapping = yaml.safe_load((folder / "mapping.yaml").read_text())["data"]
    catalogue = pd.read_csv(folder / "protocol_attributes.csv", index_col="PROTOCOL_ID").sort_index()
    attributes = pd.DataFrame({name: catalogue[features].mean(axis=1) for name, features in mapping.items()}).fillna(0)
    allowed = list(catalogue.index)
    if (folder / "protocol_whitelist.yaml").exists():
        listed = yaml.safe_load((folder / "protocol_whitelist.yaml").read_text())["recommendations"]
        allowed = [protocol for protocol in allowed if protocol in listed["allowed_protocols"]]
    sessions, assessments = read(folder / "sessions.csv").drop_duplicates(), read(folder / "clinical_scores.csv")
    exclusions = read(folder / "exclusions.csv") if (folder / "exclusions.csv").exists() else None
    similar = similarity(attributes)

    tables = {"patient_weeks": [], "scores": [], "swap_decisions": [], "weekly_recommendations": []}
    for patient in read(folder / "patients.csv").itertuples():
        rows = sessions[sessions.PATIENT_ID == patient.PATIENT_ID]
        own_assessments = assessments[assessments.PATIENT_ID == patient.PATIENT_ID]
        for week in map(pd.Timestamp, weeks):
            anchor = patient.START_DATE.weekday() if settings.week_anchor == "enrolment" else 0
            start = max(patient.START_DATE, week + anchor * DAY)
            if start >= week + 7 * DAY or start > patient.END_DATE or getattr(patient, "RECOMMEND", 1) == 0:
                continue
            if start > pd.Timestamp(today) and start != patient.START_DATE:
                continue
            key = (week.date(), patient.PATIENT_ID)
            available = [p for p in allowed if p not in barred(exclusions, patient.PATIENT_ID, start)]
            deficit = deficits(own_assessments, list(mapping), start, settings)
            if not available or len(deficit) < min(2, len(mapping)):
                tables["patient_weeks"].append((*key, start.date(), "held", None))
                continue
            played = history(rows, patient.START_DATE, start)
            scores = score_table(played, deficit, attributes, available, settings)
            prior_start = max(start - 7 * DAY, patient.START_DATE)
            branch, decisions, plan = make_plan(rows, played, scores, similar, prior_start, start, settings)
            tables["patient_weeks"].append((*key, start.date(), branch, scores.score.mean()))
            tables["scores"] += [(*key, *row) for row in scores.itertuples()]
            tables["swap_decisions"] += [(*key, protocol, *decision) for protocol, decision in decisions.items()]
            replaces = {substitute: protocol for protocol, (*_, substitute) in decisions.items()}
            tables["weekly_recommendations"] += [(*key, p, sorted(days), replaces.get(p)) for p, days in plan.items()]
    return tables


def read(path):
    table = pd.read_csv(path, dtype={"PATIENT_ID": str, "STATUS": object})
    for column in table.columns[table.columns.str.endswith("_DATE")]:
        table[column] = pd.to_datetime(table[column], format="ISO8601").astype("datetime64[us]")
    return table


def barred(exclusions, patient_id, start):
    if exclusions is None:
        return []
    own = exclusions[patient_id == exclusions.PATIENT_ID]
    return list(own[~(start + 6 * DAY < own.FROM_DATE) & ~(start > own.UNTIL_DATE)].PROTOCOL_ID)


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


def prescriptions(rows):
    prescribed = rows.dropna(subset="PRESCRIPTION_ID").drop_duplicates("PRESCRIPTION_ID")
    return prescribed.fillna({"PRESCRIPTION_ENDING_DATE": pd.Timestamp("2100-01-01")})


def history(rows, enrolled, start):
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
    for row in prescriptions(rows).itertuples():
        day = max(enrolled, row.PRESCRIPTION_STARTING_DATE.normalize())
        while day < start and day + LAST_SECOND <= row.PRESCRIPTION_ENDING_DATE:
            if day.weekday() == row.WEEKDAY_INDEX and (row.PRESCRIPTION_ID, day) not in on_record:
                sessions.append((row.PROTOCOL_ID, day, True, day, 0, np.nan, np.nan))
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


def make_plan(rows, played, scores, similar, prior_start, start, settings):
    n, score, theta = settings.protocols_per_week, scores.score.round(9), scores.score.mean()
    rank = sorted(scores.index, key=lambda p: (-score[p], p))
    overlapping = prescriptions(rows)
    overlapping = overlapping[
        (start > overlapping.PRESCRIPTION_STARTING_DATE)
        & (prior_start < overlapping.PRESCRIPTION_ENDING_DATE)
        & (prior_start < start)
    ]
    ends = overlapping.PRESCRIPTION_ENDING_DATE.clip(upper=start).groupby(overlapping.PROTOCOL_ID).max()
    prior = {
        p: set(overlapping.WEEKDAY_INDEX[p == overlapping.PROTOCOL_ID].dropna().astype(int))
        for p in ends.index
        if p in scores.index
    }
    pool = [p for p in rank if p not in prior]
    performed = set(played.protocol[~played.missed & (played.day >= prior_start)])
    skipped = settings.repeat_skipped_week and not performed & set(prior)
    branch = "bootstrap" if not prior else "repeat" if skipped else "update"

    decisions = dict.fromkeys(ends.index, ("unavailable", None, None))
    continuing = [p for p in rank if p in prior and ends.max() - ends[p] <= DAY]
    decisions |= dict.fromkeys(prior, ("stopped", None, None)) | dict.fromkeys(continuing, ("trimmed", None, None))
    plan = {p: prior[p] for p in continuing[:n]}
    decisions |= dict.fromkeys(plan, ("kept", None, None))
    if branch == "update":
        below = [p for p in prior if round(scores.score[p] - theta, 9) < 0]
        worst_first = sorted(plan, key=lambda p: (score[p], p))
        targets = [p for p in worst_first if p in below] if below or not settings.min_one_swap else worst_first[:1]
        decisions |= dict.fromkeys(targets, ("kept", "no_substitute", None))
        for target in sorted(targets[: max(0, len(pool) - (n - len(plan)))]):
            nearest = sorted(pool, key=lambda p: (-similar[target, p], p))
            unused = [p for p in nearest if scores.usage[p] == 0]
            substitute = unused[0] if unused else min(nearest[:5], key=scores.usage.get)
            pool.remove(substitute)
            plan[substitute] = plan.pop(target)
            decisions[target] = ("swapped", "below_mean_score" if below else "aisn_min_one_swap", substitute)
    plan |= {p: set() for p in pool[: n - len(plan)]}
    return branch, decisions, lay_out(plan, rank, settings)


def lay_out(plan, rank, settings):
    week, per_day = range(settings.days_per_week), min(settings.protocols_per_day, len(plan))
    plan = {p: plan[p] & set(week) for p in rank if p in plan}
    place = dict(zip(rank, count()))

    def load(protocol):
        return len(plan[protocol]), place[protocol]

    def on(day):
        return [p for p in plan if day in plan[p]]

    for day in week:
        while len(on(day)) > per_day:
            plan[max(on(day), key=load)].remove(day)
    for day in week:
        while len(on(day)) < per_day:
            plan[min((p for p in plan if day not in plan[p]), key=load)].add(day)
    for protocol in plan:
        if not plan[protocol]:
            busiest = plan[max(plan, key=load)]
            plan[protocol].add(max(busiest))
            busiest.remove(max(busiest))
    return plan
