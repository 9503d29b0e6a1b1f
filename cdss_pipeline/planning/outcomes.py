"""The fixed words of the results. The engine holds them as numbers; tables show their names."""

from enum import IntEnum


class Branch(IntEnum):
    bootstrap = 0
    update = 1
    repeat = 2
    held = 3
    paused = 4


class Outcome(IntEnum):
    kept = 0
    swapped = 1
    trimmed = 2
    stopped = 3
    unavailable = 4


class Reason(IntEnum):
    below_mean_score = 0
    aisn_min_one_swap = 1
    no_substitute = 2


class Source(IntEnum):
    """Where a number of the dose came from."""

    standard = 0
    prescription = 1
    order = 2


FLAGS = {
    "load_increase": "over 5% more minutes than were prescribed for the prior week, or a weekday that was left free",
    "weak_fit": "no deficit, or under half of the mapped subscales measured",
    "few_protocols": "fewer protocols than the dose calls for",
    "no_prior_plan": "no available protocol was prescribed in the prior week, so the plan starts afresh",
    "rejected_rows": "some of the patient's session rows could not be read",
    "reduced_dose": "over 5% fewer minutes than the standard or the prior week's prescriptions, with no order for it",
    "all_stopped": "every prescription of the prior week was ended early, with no order to pause",
    "was_stopped": "a protocol comes back that was stopped when it was last prescribed",
}
