"""Awkward but valid cohorts, and every setting, for the property tests."""

import random
from datetime import datetime, time, timedelta

import yaml
from hypothesis import strategies as st

from cdss_pipeline_tests.clinic import Clinic, day

WEEKS = 5
seeds = st.integers(0, 2**32)


@st.composite
def any_settings(draw):
    days, per_day = draw(st.sampled_from([7, 5, 3, 1])), draw(st.sampled_from([2, 3, 5, 1]))
    return {
        "alpha": draw(st.sampled_from([0.5, 0.05, 0.9, 1.0])),
        "savgol_window": draw(st.sampled_from([7, 1, 4, 5, 11])),
        "savgol_order": draw(st.sampled_from([2, 0, 1, 3, 5])),
        "slope_window": draw(st.sampled_from([7, 1, 2, 4, 12])),
        "weights": draw(st.sampled_from([[1, 1, 1], [2, 10, 0.5], [1, 0, 0], [0, 0, 1], [1, -1, 1]])),
        "missing_metrics": draw(st.sampled_from(["zero", "patient_median"])),
        "higher_is_worse": draw(st.sampled_from([["VAS"], [], ["ARAT_GRASP"]])),
        "protocols_per_week": min(draw(st.sampled_from([4, 6, 2, 1, 12])), days * per_day),
        "protocols_per_day": per_day,
        "days_per_week": days,
        "min_one_swap": not draw(st.booleans()),
        "repeat_skipped_week": not draw(st.booleans()),
        "week_anchor": draw(st.sampled_from(["monday", "enrolment"])),
    }


def random_clinic(folder, seed, settings):
    pick, clinic = random.Random(seed), Clinic(folder)
    clinic.settings = settings | {"closed_weeks": [day(7 * number) for number in range(WEEKS)]}
    clinic.rows["protocol_attributes"].clear()
    protocols = pick.sample(range(200, 230), pick.choice([3, 8, 14]))
    for protocol in protocols:  # Few levels, so that there are ties.
        clinic.add("protocol_attributes", protocol, "Game", *pick.choices([0, 0.2, 0.6, 1, None], k=4))
    if pick.random() < 0.5:
        whitelist = {"recommendations": {"allowed_protocols": protocols[1:]}}
        (clinic.data / "protocol_whitelist.yaml").write_text(yaml.safe_dump(whitelist))

    def maybe(value, chance=0.8):
        return value if pick.random() < chance else None

    for patient in map(str, range(1, 6)):
        start = pick.choice([0, 0, 2, 6, 9])
        clinic.add(
            "patients", patient, day(start), maybe(day(start + pick.randrange(40)), 0.3), pick.choice([1] * 9 + [0])
        )
        for dated in pick.sample([None, day(start), day(start), day(14), day(17)], pick.choice([0, 2, 3, 4, 5])):
            scores = (maybe(pick.choice([0, 9, 18])), maybe(pick.randint(0, 5)), maybe(pick.choice([0, 4])))
            clinic.add("clinical_scores", patient, dated, *scores)
        for protocol in pick.sample(protocols, pick.choice([0, 0, 1, 3])):
            first = pick.randrange(30)
            clinic.add("exclusions", patient, protocol, maybe(day(first)), maybe(day(first + pick.randrange(9))))
        for number in range(WEEKS):
            diligence = pick.choice([0, 0.6, 0.9, 1])
            for protocol in pick.sample([*protocols, 999], pick.randint(0, min(len(protocols), 7))):
                _prescribe(clinic, pick, patient, protocol, 7 * number, diligence)
    clinic.rows["sessions"] += pick.sample(clinic.rows["sessions"], min(5, len(clinic.rows["sessions"])))
    return clinic


def _prescribe(clinic, pick, patient, protocol, monday, diligence):
    starts = datetime.combine(day(monday), time()) + timedelta(hours=pick.choice([0, 0, 0, 10, 60]))
    hours = pick.choice([168] * 8 + [24, 143, 144, 336, None])
    ends = hours and max(starts, datetime.combine(day(monday), time()) + timedelta(hours=hours))
    for weekday in pick.sample([*range(7), None], pick.randint(1, 4)):
        prescription = (next(clinic.ids), protocol, starts, ends, weekday)
        if pick.random() < 0.05:
            prescription = (None, protocol, None, None, None)
        sessions = pick.choice([1, 1, 1, 2, 3]) if pick.random() < diligence else 0
        for _ in range(sessions):
            at = f"{day(monday + (weekday or 0) + pick.choice([0, 0, 0, 1]))} {pick.choice([9, 9, 15]):02}:00:00"
            status = pick.choice(["CLOSED"] * 5 + ["ABORTED", "NOT_PERFORMED"])
            values = (
                pick.choice([1, 1, 1.2, 0.5, 0, None]),
                pick.choice([0.5, round(pick.random(), 3), pick.random(), None]),
            )
            clinic.add("sessions", patient, *prescription, next(clinic.ids) * 7 % 10_007, at, status, *values)
        if not sessions:
            clinic.add("sessions", patient, *prescription)
