"""What clinicians really prescribed, week by week, as tables that a context's queries can read."""

from collections.abc import Iterator
from datetime import date
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa

from cdss_pipeline.arrays import NONE, Ints, Mask
from cdss_pipeline.engine.columns import day_number, nullable, numbers
from cdss_pipeline.engine.context import Context, in_parallel
from cdss_pipeline.planning import standing
from cdss_pipeline.planning.standing import DAY, Columns
from cdss_pipeline.weeks import ONE_WEEK, Weeks

_FIRST_MONDAY = day_number(date(1970, 1, 5))  # Of week number 0.
_ROWS_IN_A_PART = 200_000
_PATIENTS_IN_A_PART = 250


def reach(context: Context) -> Weeks:
    """The run's weeks, and those before them whose plans can have ended since the previous week's run."""
    earlier = 2 if context.settings.week_anchor == "enrolment" else 1
    return Weeks(context.weeks.first - earlier * ONE_WEEK, context.weeks.last)


def read_prescribed(context: Context) -> None:
    """Once for a context, make these tables from the columns of `planning.standing`, each with its `week`:

    `prescribed_protocols`  a patient's protocol in a week of the run's reach
    `prescribed_weeks`      a patient's week, as far back as can matter
    `longer_protocols`      a protocol that stood with longer sessions than that week's shortest
    `stops`                 a protocol that was stopped, with when it was `prescribed_again`
    """
    if "stops" in context.tables:
        return
    summarise = partial(_summarise, context)
    parts = [part for rows in _fetched(context) for part in in_parallel(summarise, _parts(rows))]
    for name in parts[0]:
        context.put(name, pa.concat_tables(part[name] for part in parts).combine_chunks())


def _looking_back(context: Context) -> str:
    """A query for each patient whose prescriptions matter, and `since` when.

    Weeks before the run's reach matter only from the first that may have a stop, or if the dose may come from one.
    """
    origin = f"epoch_us(DATE '1970-01-01' + {_FIRST_MONDAY} + anchor)"
    return f"""
        WITH staying AS MATERIALIZED (
            SELECT *, {context.anchor_offset} AS anchor, {origin} AS origin,
                   (DATE '{context.weeks.first}' + anchor)::TIMESTAMP AS prior_week_ends
            FROM cohort WHERE coalesce(end_date >= DATE '{reach(context).first}', true) AND start_date IS NOT NULL
        ), endings AS (
            SELECT patient_key,
                   min(CASE WHEN (epoch_us(ends) - origin) % {7 * DAY} BETWEEN 1 AND {6 * DAY - 1} THEN ends END)
                       AS first_early_end,
                   bool_or(CASE WHEN starts < prior_week_ends AND epoch_us(ends) >= epoch_us(prior_week_ends) - {DAY}
                                THEN weekday IS NOT NULL AND protocol_id IN {context.protocols.tolist()} END)
                       AS dose_is_known
            FROM prescriptions JOIN staying USING (patient_key) GROUP BY patient_key
        )
        SELECT patient_key, anchor, end_date,
               CASE WHEN dose_is_known AND patient_key NOT IN (SELECT patient_key FROM orders)
                    THEN greatest(start_date, least(DATE '{reach(context).first}' + anchor,
                                  date_trunc('week', first_early_end::DATE - anchor)::DATE + anchor))
                    ELSE start_date END AS since
        FROM staying JOIN endings USING (patient_key)"""


def _fetched(context: Context) -> Iterator[pa.Table]:
    """The prescriptions of some patients at a time, which bounds the memory."""
    context.db.execute(f"CREATE OR REPLACE TEMP TABLE looking_back AS {_looking_back(context)}")
    for share in context.shares:
        yield context.fetch(
            f"""SELECT patient_key, protocol_id, epoch_us(starts) AS starts, epoch_us(ends) AS ends, weekday,
                   session_seconds AS seconds, anchor::TINYINT AS anchor, since,
                   coalesce(end_date, DATE '9999-01-01') AS last_day
            FROM prescriptions JOIN looking_back USING (patient_key)
            WHERE {share} AND ends > since AND starts < DATE '{context.weeks.last}' + 14 ORDER BY patient_key"""
        )


def _parts(rows: pa.Table) -> list[pa.Table]:
    """Each has whole patients."""
    patients = numbers(rows["patient_key"])
    # An open-ended prescription makes a row for every week, so a part is limited in patients too.
    firsts = np.union1d(patients[::_ROWS_IN_A_PART], np.arange(0, patients.max(initial=0), _PATIENTS_IN_A_PART))
    starts = np.union1d(np.searchsorted(patients, firsts), [0])
    return [rows[start:stop] for start, stop in pairwise([*starts, len(rows)])]


def _summarise(context: Context, part: pa.Table) -> dict[str, pa.Table]:
    rows = {name: numbers(part[name]) for name in part.column_names}
    origin = (rows["anchor"].astype(np.int64) + _FIRST_MONDAY) * DAY
    prescriptions = standing.Prescriptions(
        patient=rows["patient_key"],
        protocol=rows["protocol_id"],
        allowed=np.isin(rows["protocol_id"], context.protocols),
        begins=np.maximum(rows["starts"], rows["since"].astype(np.int64) * DAY) - origin,
        finishes=rows["ends"] - origin,
        leaves=(rows["last_day"].astype(np.int64) + 1) * DAY - origin,
        brief=rows["ends"] - rows["starts"] <= DAY,
        weekday=rows["weekday"],
        days_from_anchor=(rows["weekday"] - rows["anchor"]) % 7,
        seconds=rows["seconds"],
    )
    pairs = standing.by_week_and_protocol(
        prescriptions, last_week=_number(context.weeks.last), standard_seconds=context.settings.session_seconds
    )
    weeks, week_of = standing.by_week(pairs)
    stopped = pairs["allowed"] & ~pairs["standing"]
    again = standing.next_prescribed(pairs)[stopped] if stopped.any() else np.zeros(0, int)
    return {
        "prescribed_protocols": _table(pairs, pairs["week_number"] >= _number(reach(context).first)),
        "prescribed_weeks": _table(weeks),
        "longer_protocols": _table(pairs, pairs["allowed"] & (pairs["shortest"] > weeks["shortest"][week_of])),
        "stops": _table(pairs, stopped).append_column("prescribed_again", _mondays(again)),
    }


def _number(monday: date) -> int:
    return (day_number(monday) - _FIRST_MONDAY) // 7


def _mondays(weeks: Ints) -> pa.Array:
    return nullable(np.where(weeks == NONE, NONE, weeks * 7 + _FIRST_MONDAY).astype(np.int32)).cast(pa.date32())


def _table(columns: Columns, chosen: Mask | None = None) -> pa.Table:
    kept = columns if chosen is None or chosen.all() else {name: values[chosen] for name, values in columns.items()}
    return pa.table({"week": _mondays(kept["week_number"])} | {name: nullable(values) for name, values in kept.items()})
