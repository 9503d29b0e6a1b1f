"""How many protocols, how many on each weekday, and for how long."""

from dataclasses import dataclass, field

from cdss_pipeline_tests.reference.earlier_weeks import protocols


@dataclass
class Dose:
    protocols: int
    per_day: list[int]
    seconds: int
    """For a protocol that has no length of its own."""
    own_seconds: dict[int, int] = field(default_factory=dict)

    def length(self, protocol):
        return self.own_seconds.get(protocol, self.seconds)


def standard_dose(settings):
    per_day = [settings.protocols_per_day if weekday < settings.days_per_week else 0 for weekday in range(7)]
    return Dose(settings.protocols_per_week, per_day, settings.session_seconds)


def find_dose_week(weeks, orders, dates, allowed):
    usable = [week for week in weeks if any(p.weekday is not None and p.protocol in allowed for p in week.standing)]
    lapsed = [order for order in orders if order.sets_dose and order.last < dates[6]]
    undisturbed = [week for week in usable if not any(order.covers(week.dates) for order in lapsed)]
    return (undisturbed or usable or [None])[0]


def prescribed_dose(week):
    counts = [len({p.protocol for p in week.standing if p.weekday == weekday}) for weekday in range(7)]
    if not any(p.ends > week.end for p in week.standing):
        enrolled_on = [date.weekday() for date in week.dates]
        counts = [count if count or weekday in enrolled_on else max(counts) for weekday, count in enumerate(counts)]
    timed = [p for p in week.standing if p.seconds]
    shortest = {protocol: min(p.seconds for p in timed if p.protocol == protocol) for protocol in protocols(timed)}
    return Dose(len(protocols(week.standing)), counts, min(shortest.values(), default=None), shortest)


def lowered(standard, prescribed):
    return Dose(
        protocols=min(standard.protocols, prescribed.protocols),
        per_day=[min(pair) for pair in zip(standard.per_day, prescribed.per_day, strict=True)],
        seconds=min(standard.seconds, prescribed.seconds or standard.seconds),
        own_seconds={protocol: min(standard.seconds, own) for protocol, own in prescribed.own_seconds.items()},
    )


def is_off(orders, date):
    return any(order.covers([date]) and (order.pause or date.weekday() in order.days_off) for order in orders)


def ordered_number(orders, date, name):
    """What the winning order says, or None."""
    giving = [order for order in orders if order.covers([date]) and getattr(order, name)]
    return getattr(sorted(giving, key=lambda order: order.first)[-1], name) if giving else None


def with_orders(dose, orders, dates):
    def least(name, otherwise):
        return min(ordered_number(orders, date, name) or otherwise for date in dates)

    per_day = [0] * 7
    for date in dates:
        if dose.per_day[date.weekday()] and not is_off(orders, date):
            per_day[date.weekday()] = ordered_number(orders, date, "per_day") or dose.per_day[date.weekday()]
    return Dose(
        protocols=min(least("per_week", dose.protocols), sum(per_day)),
        per_day=per_day,
        seconds=least("seconds", dose.seconds),
        own_seconds={protocol: least("seconds", seconds) for protocol, seconds in dose.own_seconds.items()},
    )


def orders_ask_for_less(dose, orders, dates):
    for date in dates:
        otherwise = {"per_week": dose.protocols, "per_day": dose.per_day[date.weekday()], "seconds": dose.seconds or 0}
        if is_off(orders, date) and otherwise["per_day"]:
            return True
        if any((ordered_number(orders, date, name) or n) < n for name, n in otherwise.items()):
            return True
    return False
