"""SQL for the days on which a weekday falls, a prescription is due, and an order or an exclusion holds."""

SPREADSHEET_DAY_ZERO = "TIMESTAMP '1899-12-30'"


def days_until(weekday: str, *, since: str) -> str:
    """From a date to the first such weekday on or after it, 0 to 6. Weekday 0 is Monday."""
    return f"(({weekday} + 8 - isodow({since})) % 7)::INTEGER"


def due_days(prescriptions: str, first_day: str, last_day: str, *, where: str = "true") -> str:
    """A query that repeats each of `prescriptions` for every `day`, between these two, on which it is due.

    That is each date with its weekday on which it is in force at 23:59:59. `where` may use `first_due` and `until`.
    """
    return f"""
        SELECT *, first_due + unnest(range(0, until - first_due + 1, 7))::INTEGER AS day FROM (
            SELECT *, greatest(make_timestamp(epoch_us(starts) + 999_999)::DATE, {first_day}) AS since,
                   since + {days_until("weekday", since="since")} AS first_due,
                   least(make_timestamp(epoch_us(ends) - 86_399_000_000)::DATE, {last_day}) AS until
            FROM {prescriptions} WHERE weekday IS NOT NULL AND {first_day} IS NOT NULL
        ) WHERE {where}"""


def in_force(first_day: str, last_day: str | None = None) -> str:
    """Whether `from_date` to `until_date` includes this day, or any of these days."""
    return f"coalesce(from_date <= {last_day or first_day}, true) AND coalesce(until_date >= {first_day}, true)"


def ordered(number: str) -> str:
    """An aggregate over the orders in force on a day. The later `from_date` wins, and then the later row."""
    return f"arg_max({number}, (coalesce(from_date, DATE '0001-01-01'), place))"


def touches_plan(plan_start: str = "plan_start") -> str:
    """In force on any of a plan's seven dates."""
    return in_force(plan_start, f"{plan_start} + 6")


# Those of a protocol's `days` that fall between `plan_start` and `plan_end`.
APPLYING_DAYS = f"""CASE WHEN plan_end - plan_start = 6 THEN days
    ELSE [day FOR day IN days IF {days_until("day", since="plan_start")} <= plan_end - plan_start] END"""
