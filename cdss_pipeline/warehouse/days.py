"""SQL for the days on which a weekday falls, and on which an order or an exclusion holds."""


def days_until(weekday: str, *, since: str) -> str:
    """From a date to the first such weekday on or after it, 0 to 6. Weekday 0 is Monday."""
    return f"(({weekday} + 8 - isodow({since})) % 7)::INTEGER"


def in_force(first_day: str, last_day: str | None = None) -> str:
    """Whether `from_date` to `until_date` includes this day, or any of these days."""
    return f"coalesce(from_date <= {last_day or first_day}, true) AND coalesce(until_date >= {first_day}, true)"


def touches_plan(plan_start: str = "plan_start") -> str:
    """In force on any of a plan's seven dates."""
    return in_force(plan_start, f"{plan_start} + 6")


# Those of a protocol's `days` that fall between `plan_start` and `plan_end`.
APPLYING_DAYS = f"""CASE WHEN plan_end - plan_start = 6 THEN days
    ELSE [day FOR day IN days IF {days_until("day", since="plan_start")} <= plan_end - plan_start] END"""
