"""Which prescriptions stand in each week, and what they come to for each protocol.

A week is the seven days from a patient's anchor day, cut at START_DATE. Its prescriptions are those that overlap it,
less any that runs on past its end for a protocol that is not allowed. One of them is standing unless it ended over 24
hours before the latest of their ends; if all were written for 24 hours or less, all are standing.

Times are microseconds since an anchor day of the patient's, so that week n begins at n × WEEK_LENGTH.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdss_pipeline.arrays import NONE, Ints, Mask
from cdss_pipeline.groups import Groups
from cdss_pipeline.planning.layout import DAY_BITS

Columns = dict[str, NDArray[Any]]
SECOND = 1_000_000
DAY = 86_400 * SECOND
WEEK_LENGTH = 7 * DAY
_DAY_BIT = np.append(DAY_BITS, np.uint8(0))  # A blank weekday, NONE, finds the 0.


@dataclass(frozen=True)
class Prescriptions:
    patient: Ints
    protocol: Ints
    allowed: Mask
    begins: Ints
    """Or the enrolment does, if that is later."""
    finishes: Ints
    leaves: Ints
    """When the enrolment ends."""
    brief: Mask
    """Written for 24 hours or less."""
    weekday: Ints
    days_from_anchor: Ints
    seconds: Ints
    """NONE where no length is given."""


def by_week_and_protocol(written: Prescriptions, *, last_week: int, standard_seconds: int) -> Columns:
    """Columns with a row for each patient, week and protocol that has a prescription, in that order."""
    given, week = _in_each_week(written, last_week)
    week_ends = (week + 1) * WEEK_LENGTH
    last_end, runs_on = np.minimum(given.finishes, week_ends), given.finishes > week_ends
    counts = given.allowed | ~runs_on

    weeks = Groups(given.patient.astype(np.int64) * (last_week + 1) + week)
    latest_end = weeks.greatest(last_end, where=counts)[weeks.of]
    all_brief = ~weeks.any(counts & ~given.brief)[weeks.of]
    standing = counts & (all_brief | (latest_end - last_end <= DAY))

    has_day, day_bit = given.weekday != NONE, _DAY_BIT[given.weekday]
    its_day = week_ends - WEEK_LENGTH + given.days_from_anchor.astype(np.int64) * DAY
    its_last_second = its_day + DAY - SECOND
    due = has_day & (its_last_second >= given.begins) & (its_last_second <= np.minimum(given.finishes, given.leaves))
    has_length = given.seconds != NONE
    length = np.where(has_length, given.seconds, standard_seconds)

    pairs = Groups(weeks.of.astype(np.int64) * 2**31 + given.protocol)
    return {
        "patient_key": pairs.shared(given.patient),
        "week_number": pairs.shared(week),
        "protocol_id": pairs.shared(given.protocol),
        "allowed": pairs.shared(given.allowed),
        "days_bits": pairs.days(day_bit),
        "runs_on": pairs.any(runs_on),
        "days_early": (pairs.shared(week_ends) - pairs.greatest(last_end, where=counts) + DAY - 1) // DAY,
        "standing": pairs.any(standing),
        "standing_runs_on": pairs.any(standing & runs_on),
        "standing_days_bits": pairs.days(day_bit * standing),
        "standing_sessions": pairs.total(standing & has_day),
        "standing_seconds": pairs.total(length * (standing & has_day)),
        "shortest": pairs.least(given.seconds, where=standing & has_length),
        # The week's last prescription ended over 24 hours early, and this one before its weekday came.
        "all_stopped": pairs.any(counts & has_day & (week_ends - latest_end > DAY) & (given.finishes <= its_day)),
        "due_days_bits": pairs.days(day_bit * due),
        "due_sessions": pairs.total(due),
        "due_seconds": pairs.total(length * due),
        "shortest_due": pairs.least(given.seconds, where=due & has_length),
        "longest_due": pairs.greatest(given.seconds, where=due),
    }


def by_week(pairs: Columns) -> tuple[Columns, Ints]:
    """What the standing prescriptions come to in each patient's week, and which of those rows each pair is in."""
    weeks = Groups(pairs["patient_key"].astype(np.int64) * 2**31 + pairs["week_number"])
    days = pairs["standing_days_bits"]
    totals = {
        "patient_key": weeks.shared(pairs["patient_key"]),
        "week_number": weeks.shared(pairs["week_number"]),
        "protocols": weeks.total(pairs["standing"]),
        **{f"on_{weekday}": weeks.total(days & day > 0) for weekday, day in enumerate(DAY_BITS)},
        "shortest": weeks.least(pairs["shortest"], where=pairs["shortest"] != NONE),
        "sets_a_dose": weeks.any(pairs["allowed"] & (days > 0)),
        "runs_on": weeks.any(pairs["standing_runs_on"]),
        "all_stopped": weeks.any(pairs["all_stopped"]),
        "sessions": weeks.total(pairs["standing_sessions"]),
        "seconds": weeks.total(pairs["standing_seconds"]),
        "days_bits": weeks.days(days),
    }
    return totals, weeks.of


def next_prescribed(pairs: Columns) -> Ints:
    """For each row, the number of the next week with a prescription of that patient and protocol, or NONE."""
    pair = pairs["patient_key"].astype(np.int64) * 2**31 + pairs["protocol_id"]
    order = np.argsort(pair, kind="stable")
    following = np.full(len(pair), NONE)
    following[order[:-1]] = np.where(pair[order[1:]] == pair[order[:-1]], pairs["week_number"][order[1:]], NONE)
    return following


def _in_each_week(given: Prescriptions, last_week: int) -> tuple[Prescriptions, Ints]:
    """Each prescription once for every week that it overlaps. Touching is not overlapping."""
    first = given.begins // WEEK_LENGTH
    weeks = np.maximum(np.minimum((given.finishes - 1) // WEEK_LENGTH, last_week) - first + 1, 0)
    if (weeks == 1).all():
        return given, first
    rows = np.repeat(np.arange(len(weeks)), weeks)
    later = np.arange(len(rows)) - (np.cumsum(weeks) - weeks)[rows]
    return Prescriptions(*(column[rows] for column in vars(given).values())), first[rows] + later
