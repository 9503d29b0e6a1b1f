"""A plan's load against the prior week's, and the flags that follow from it."""

from cdss_pipeline_tests.reference.inputs import DAY


def prescribed_load(week, settings):
    """Seconds by protocol and weekday."""
    load = {}
    for p in week.standing if week else []:
        if p.weekday is not None:
            load.setdefault((p.protocol, p.weekday), []).append(p.seconds or settings.session_seconds)
    return {session: min(lengths) for session, lengths in load.items()}


def load_increase(planned, prior):
    new_days = {day for _, day in planned} - {day for _, day in prior}
    return bool(prior) and (100 * sum(planned.values()) > 105 * sum(prior.values()) or bool(new_days))


def fewer_minutes(planned, prior, settings):
    per_day = min(settings.protocols_per_day, settings.protocols_per_week)
    standard = per_day * settings.days_per_week * settings.session_seconds
    return 100 * sum(planned.values()) < 95 * max(standard, sum(prior.values()))


def all_stopped(week, orders):
    if not week or not all(week.end - p.ends > DAY for p in week.prescriptions):
        return False
    cut_short = any(p.weekday == date.weekday() and p.ends <= date for p in week.prescriptions for date in week.dates)
    return cut_short and not any(order.pause and order.covers(week.dates) for order in orders)
