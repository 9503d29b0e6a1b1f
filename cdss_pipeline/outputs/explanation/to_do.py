"""What a clinician has to do, besides reviewing the plan."""

from datetime import date

from cdss_pipeline.outputs.explanation.model import Explanation
from cdss_pipeline.outputs.explanation.words import joined, long_day, short_day
from cdss_pipeline.warehouse.results import Record

_CORRECT = "Ask whoever looks after the data to"
_ENTERED = "If that was done by {day}, have it entered and the week run again; a later one counts from the next plan."
# By how the reason for holding begins.
_REMEDIES = {
    "no clinical scores": f"Assess the patient. {_ENTERED}",
    "only one mapped": f"Complete the assessment. {_ENTERED}",
    "every protocol is excluded": "Review the exclusions. Giving one an end date frees its game.",
    "every available protocol rests": "To bring a stopped game back, give an order that keeps it.",
    "none of the prescribed weekdays": "Prescribe on the clinic’s therapy days, or have days_per_week raised.",
    "a row was rejected": f"{_CORRECT} correct that row.",
    "the input is doubted": f"{_CORRECT} correct it, or to confirm it with cdss accept.",
}


def to_do(e: Explanation, orders: list[Record], prescribed_off: list[date]) -> list[str]:
    """`prescribed_off` are the plan's dates that an order takes off, and on which a prescription is due even so."""
    steps = []
    if e.branch == "held":
        remedy = next((text for start, text in _REMEDIES.items() if (e.held_reason or "").startswith(start)), None)
        steps.append((remedy or f"{_CORRECT} look into it.").format(day=long_day(e.plan_start)))
        steps.append("Until then, prescribe in RGS by hand if the patient should train.")
    elif e.branch == "paused":
        steps.append(f"Prescribe nothing for these days. {_resuming(e, orders)}".strip())
    elif any(concern.title == "Skipped week" for concern in e.concerns):
        since = f" after {long_day(e.last_session)}" if e.last_session else ""
        steps.append(f"Ask why the patient did not play{since}. If they cannot train for a while, order a pause.")
    if prescribed_off:
        days = joined(map(short_day, prescribed_off))
        steps.append(f"End the prescriptions that still fall on {days}, which an order takes off.")
    if e.breaches.over_the_dose:
        steps.append("Bring the prescriptions in RGS within the order, or change the order.")

    running_on = [protocol for protocol in e.changes("went") if protocol.still_prescribed]
    going = [p.label for p in running_on if p.components or p.excluded]
    if to_end := list(dict.fromkeys(going + e.breaches.excluded)):
        steps.append(f"Still prescribed, and must be ended in RGS: {joined(to_end)}.")
    if others := [p.label for p in running_on if not (p.components or p.excluded)]:
        steps.append(f"Still prescribed, and not part of the plan; end in RGS unless meant to go on: {joined(others)}.")
    unmet = [protocol for protocol in e.protocols if protocol.pinned and not protocol.days]
    steps += [f"Review the order that keeps {p.label}: it is left out, as it is {p.barred}." for p in unmet if p.barred]
    if crowded := [protocol.label for protocol in unmet if not protocol.barred]:
        steps.append(
            f"Review the order that keeps {joined(crowded)}: the plan has no room for every game that is kept."
        )
    return steps


def _resuming(e: Explanation, orders: list[Record]) -> str:
    ends = [order["until_date"] for order in orders if order["pause"]]
    if not e.input_kept or not ends:
        return "To resume therapy, change the order."
    if None in ends:
        return "The pause has no end date: give it one when the patient can train again."
    return f"The pause runs until {long_day(max(ends))}; extend it if the patient needs longer."
