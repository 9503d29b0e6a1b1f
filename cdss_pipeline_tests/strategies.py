"""Awkward but valid cohorts, and every setting, for the property tests."""

import random
from datetime import datetime, time, timedelta

import pytest
import yaml

from cdss_pipeline_tests.clinic import Clinic, day

WEEKS = 5
NOT_IN_CATALOGUE = 999
WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
# When prescriptions end, in hours from their Monday, by the kind of week. None is open.
ENDS = {
    "ordinary": [168] * 8 + [24, 143, 144],
    "many stops": [168, 168, 72, 100],
    "running on": [168] * 4 + [100, 169, 336, None],
    "all stopped": [48, 60, 72, 143],
}


def random_rules(pick):
    """The settings that an amendment may change."""
    days, per_day = pick.choice([7, 7, 5, 3, 1]), pick.choice([2, 3, 5, 1])
    return {
        "alpha": pick.choice([0.5, 0.05, 0.9, 1.0]),
        "savgol_window": pick.choice([7, 1, 4, 5, 11]),
        "savgol_order": pick.choice([2, 0, 1, 3, 5]),
        "slope_window": pick.choice([7, 1, 2, 4, 12]),
        "weights": pick.choice([[1, 1, 1], [2, 10, 0.5], [1, 0, 0], [0, 0, 1], [1, -1, 1]]),
        "missing_metrics": pick.choice(["zero", "patient_median"]),
        "protocols_per_week": min(pick.choice([4, 6, 2, 1, 12]), days * per_day),
        "protocols_per_day": per_day,
        "days_per_week": days,
        "session_seconds": pick.choice([300, 300, 200]),
        "min_one_swap": pick.random() < 0.7,
        "repeat_skipped_week": pick.random() < 0.7,
        "dose": pick.choice(["prescribed"] * 3 + ["standard"]),
        "rest_weeks": pick.choice([4, 1, 2]),
    }


def random_clinic(folder, seed, **settings):
    pick, clinic = random.Random(seed), Clinic(folder)
    clinic.rows["protocol_attributes"].clear()
    protocols = pick.sample(range(200, 230), pick.choice([3, 8, 14]))
    for protocol in protocols:  # Few levels, so that there are ties.
        clinic.add("protocol_attributes", protocol, "Game", *pick.choices([0, 0.2, 0.6, 1, None], k=4))
    if pick.random() < 0.5:
        whitelist = {"recommendations": {"allowed_protocols": protocols[1:]}}
        (clinic.data / "protocol_whitelist.yaml").write_text(yaml.safe_dump(whitelist))
    clinic.settings = {
        **random_rules(pick),
        "higher_is_worse": pick.choice([["VAS"], [], ["ARAT_GRASP"]]),
        "week_anchor": pick.choice(["monday", "monday", "enrolment"]),
        "amendments": [_amendment(pick, first, protocols) for first in pick.sample(range(35), pick.choice([0, 1, 2]))],
        **settings,
    }
    for patient in map(str, range(1, 6)):
        _enrol(clinic, pick, patient, protocols)
        for _ in range(pick.choice([0, 0, 1, 2, 5])):
            _order(clinic, pick, patient, protocols)
        for number in range(WEEKS):
            _prescribe_week(clinic, pick, patient, protocols, 7 * number)
    clinic.rows["sessions"] += pick.sample(clinic.rows["sessions"], min(5, len(clinic.rows["sessions"])))
    return clinic


def _maybe(pick, value, chance=0.8):
    return value if pick.random() < chance else None


def _amendment(pick, first, protocols):
    rules = random_rules(pick) | {"allowed_protocols": pick.sample(protocols, len(protocols) * 2 // 3)}
    shape = ["protocols_per_week", "protocols_per_day", "days_per_week"]  # They must fit each other.
    names = pick.sample([name for name in rules if name not in shape], 4) + pick.choice([[], shape])
    return {"from": day(first)} | {name: rules[name] for name in names}


def _enrol(clinic, pick, patient, protocols):
    start = pick.choice([0, 0, 1, 2, 6, 9])
    end = _maybe(pick, day(start + pick.randrange(40)), 0.2)
    clinic.add("patients", patient, day(start), end, pick.choice([1] * 19 + [0]))
    for dated in pick.sample([None, day(start), day(start), day(14), day(17)], pick.choice([0, 2, 3, 3, 4, 4, 5, 5])):
        scores = pick.choice([0, 9, 18]), pick.randint(0, 5), pick.choice([0, 4])
        clinic.add("clinical_scores", patient, dated, *(_maybe(pick, score) for score in scores))
    for protocol in pick.sample(protocols, pick.choice([0, 0, 1, 3])):
        first = pick.randrange(30)
        span = day(first), day(first + pick.randrange(9))
        clinic.add("exclusions", patient, protocol, *(_maybe(pick, date) for date in span))


def _order(clinic, pick, patient, protocols):
    first = pick.choice([7, 14, 14, 17, pick.randrange(35)])  # Orders often share a first day.
    span = day(first), day(first + pick.choice([0, 3, 5, 6, 7, 13]))
    numbers = {
        "days_off": " ".join(pick.sample(WEEKDAYS, pick.choice([1, 2, 5]))),
        "protocols_per_day": pick.choice([1, 2, 3, 6]),
        "protocols_per_week": pick.choice([1, 2, 5, 7]),
        "session_seconds": pick.choice([90, 284, 285, 315, 316, 600]),
    }
    keep = {"keep": " ".join(map(str, pick.sample(protocols, pick.randint(1, 3))))}
    some = dict(pick.sample(list(numbers.items()), pick.choice([1, 1, 2, 3])))
    says = pick.choice([{"pause": 1}, keep, keep, some, some, some, some | keep])
    clinic.add("orders", patient, *(_maybe(pick, date, 0.85) for date in span), **says)


def _prescribe_week(clinic, pick, patient, protocols, monday):
    kind = pick.choice([*ENDS, "ordinary", "ordinary", "ordinary", "day by day", "gap", "diagnostic alone"])
    chosen = pick.sample([*protocols, NOT_IN_CATALOGUE], pick.randint(1, min(len(protocols), 7)))
    diligence = pick.choice([0, 0.6, 0.9, 1])
    lengths = pick.choice([[None], [300], [120], [300, 300, 120, 240, 900, 0, None]])
    weekdays = pick.choice([[*range(7), None], [*range(7), None], [0, 2, 4, 5], [2, 3, 5, 6]])
    midnight = datetime.combine(day(monday), time())
    for protocol in {"gap": [], "diagnostic alone": [NOT_IN_CATALOGUE]}.get(kind, chosen):
        first, last = pick.choice([0, 0, 0, 10, 60]), pick.choice(ENDS.get(kind, [168, None]))
        if protocol == NOT_IN_CATALOGUE:
            last = pick.choice([last, 336, None])
        for weekday in pick.choices(weekdays, k=pick.randint(1, 5)):
            if kind == "day by day" and protocol != NOT_IN_CATALOGUE:
                first = 24 * (weekday or 0)
                last = first + pick.choice([24] * 30 + [25])
            elif pick.random() < 0.1:  # One of a protocol's days is ended early.
                last = 100
            span = midnight + timedelta(hours=first), last and midnight + timedelta(hours=max(first, last))
            prescription = (next(clinic.ids), protocol, *span, weekday)
            if pick.random() < 0.05:
                prescription = (None, protocol, None, None, None)
            seconds = prescription[0] and pick.choice(lengths)
            played = pick.choice([1, 1, 1, 2, 3]) if pick.random() < diligence else 0
            for session in [_session(clinic, pick, monday + (weekday or 0)) for _ in range(played)] or [()]:
                clinic.add("sessions", patient, *prescription, *session, prescribed_session_duration=seconds)


def _session(clinic, pick, due):
    return (
        next(clinic.ids) * 7 % 10_007,
        f"{day(due + pick.choice([0, 0, 0, 1]))} {pick.choice([9, 9, 15]):02}:00:00",
        pick.choice(["CLOSED"] * 5 + ["ABORTED", "NOT_PERFORMED"]),
        pick.choice([1, 1, 1.2, 0.5, 0, None]),
        pick.choice([0.5, round(pick.random(), 3), pick.random(), None]),
    )


def seeds(usual, slow):
    """Runs a test with the first seed, and with the others among the slow tests."""
    return pytest.mark.parametrize("seed", [usual, *(pytest.param(seed, marks=pytest.mark.slow) for seed in slow)])
