"""A plan's load against the prior week's, and the flags that follow from it."""

from cdss_pipeline_tests.reference.inputs import DAY


def prescribed_load(week, settings):
    """Each session's weekday and seconds."""
    standing = week.standing if week else []
    return [(p.weekday, p.seconds or settings.session_seconds) for p in standing if p.weekday is not None]


def total_seconds(sessions):
    return sum(seconds for _, seconds in sessions)


def load_increase(planned, prior):
    new_days = {day for day, _ in planned} - {day for day, _ in prior}
    return bool(prior) and (100 * total_seconds(planned) > 105 * total_seconds(prior) or bool(new_days))


def fewer_minutes(planned, prior, settings):
    per_day = min(settings.protocols_per_day, settings.protocols_per_week)
    standard = per_day * settings.days_per_week * settings.session_seconds
    return 100 * total_seconds(planned) < 95 * max(standard, total_seconds(prior))


def all_stopped(week, orders):
    if not week or not all(week.end - p.ends > DAY for p in week.prescriptions):
        return False
    cut_short = any(p.weekday == date.weekday() and p.ends <= date for p in week.prescriptions for date in week.dates)
    return cut_short and not any(order.pause and order.covers(week.dates) for order in orders)
