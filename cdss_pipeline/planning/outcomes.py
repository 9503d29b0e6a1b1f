"""The fixed words of the results. The engine holds them as numbers; tables show their names."""

from enum import IntEnum


class Branch(IntEnum):
    bootstrap = 0
    update = 1
    repeat = 2
    held = 3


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


FLAGS = {
    "load_increase": "over a quarter more sessions than the prior plan",
    "weak_fit": "no deficit, or under half of the mapped subscales measured",
    "few_protocols": "fewer protocols than a full plan has",
    "no_prior_plan": "no available protocol was prescribed in the prior week, so the plan starts afresh",
    "rejected_rows": "some of the patient's session rows could not be read",
}
