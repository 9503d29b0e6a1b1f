"""Where a dose came from: the standard, a week's prescriptions, or orders."""

from datetime import date, timedelta

from cdss_pipeline.messages import counted
from cdss_pipeline.outputs.explanation.words import joined, length, long_day, sentence
from cdss_pipeline.warehouse.results import Record
from cdss_pipeline.weeks import WEEKDAYS

_PARTS = {"per_day_from": "each day’s games", "protocols_from": "the number of games", "seconds_from": "their length"}
_NUMBERS = ("protocols_per_day", "protocols_per_week", "session_seconds")


def source(dose: Record) -> str:
    """Of a row of `weekly_doses`."""
    basis = "is the standard one"
    if dose["dose_week"]:
        basis = f"follows the prescriptions of the week from {long_day(dose['dose_week'])}, up to the standard"
    ordered = [part for column, part in _PARTS.items() if dose[column] == "order"]
    return f"The dose {basis}" + (f", except that an order changes {joined(ordered)}." if ordered else ".")


def cite(orders: list[Record], names: dict[int, str], plan_start: date | None) -> list[str]:
    """The orders, which come earliest first. `plan_start` is None if there is no plan."""
    said = [_cite(order, names) for order in orders]
    if any(len({order[number] for order in orders} - {None}) > 1 for number in _NUMBERS):
        said.append("Where orders differ on a day, the later one holds.")
    for_whole_plans = (order for order in orders if order["session_seconds"] or order["protocols_per_week"])
    if plan_start and not all(_lasts(order, plan_start) for order in for_whole_plans):
        said.append(
            "The lengths and the number of games hold for the whole plan. Where an order begins or ends within it, "
            "the lowest of its seven days counts."
        )
    return said


def _lasts(order: Record, plan_start: date) -> bool:
    last_day = plan_start + timedelta(days=6)
    return (order["from_date"] or plan_start) <= plan_start and (order["until_date"] or last_day) >= last_day


def _cite(order: Record, names: dict[int, str]) -> str:
    says = ["pause"] * order["pause"]
    if order["days_off"]:
        says.append(f"{joined(WEEKDAYS[day] + 's' for day in order['days_off'])} off")
    if order["protocols_per_day"]:
        says.append(f"{counted(order['protocols_per_day'], 'game')} a day")
    if order["protocols_per_week"]:
        says.append(f"{counted(order['protocols_per_week'], 'game')} in the plan")
    if order["session_seconds"]:
        says.append(f"sessions of {length(order['session_seconds'])}")
    if order["keep"]:
        says.append(f"keep {joined(names[protocol] for protocol in order['keep'])}")
    author = f" by {order['ordered_by']}" if order["ordered_by"] else ""
    start = f" from {long_day(order['from_date'])}" if order["from_date"] else ""
    end = f" until {long_day(order['until_date'])}" if order["until_date"] else ", with no end date"
    reason = " " + sentence(f"Reason: {order['reason']}") if order["reason"] else ""
    return sentence(f"Order{author}{start}{end}: {', '.join(says)}") + reason
