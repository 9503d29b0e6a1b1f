"""What really happened to a patient, worked out plainly from a clinic's input."""

from datetime import datetime, time, timedelta
from fractions import Fraction
from types import SimpleNamespace

from cdss_pipeline.warehouse.input_tables import INPUT_TABLES


def inputs_of(clinic):
    tables = clinic.read()[1]
    return SimpleNamespace(
        **{
            table.name: [
                SimpleNamespace(**dict(zip((column.name for column in table.columns), row, strict=True)))
                for row in tables[table.name]
            ]
            for table in INPUT_TABLES
        }
    )


def in_force(rows, patient, first, last):
    return [
        row
        for row in rows
        if row.patient_id == patient and (row.from_date or last) <= last and (row.until_date or first) >= first
    ]


def is_off(given, patient, day):
    return any(order.pause or day.weekday() in order.days_off for order in in_force(given.orders, patient, day, day))


def prescribed_on(given, patient, day):
    evening = datetime.combine(day, time(23, 59, 59))
    theirs = (each for each in given.prescriptions if each.patient_id == patient)
    return [each for each in theirs if each.weekday == day.weekday() and each.starts <= evening <= each.ends]


def performed(given, patient, days):
    return [s for s in given.sessions if s.patient_id == patient and s.performed and s.session_date.date() in days]


def week_of(given, e, weeks_back, usual_seconds, protocol=None):
    """The sessions due and played in one of the weeks before a plan, and the least and most percent of time played."""
    days = [e.plan_start - timedelta(days=7 * weeks_back - number) for number in range(7)]
    days = [day for day in days if day >= e.start_date]
    sessions = [s for s in performed(given, e.patient_id, days) if protocol in (None, s.protocol_id)]
    due = [
        (day, each)
        for day in days
        if not is_off(given, e.patient_id, day)
        for each in prescribed_on(given, e.patient_id, day)
        if protocol in (None, each.protocol_id)
    ]
    played = total = least = most = 0
    for _, each in due:
        values = [s.adherence for s in sessions if s.prescription_id == each.prescription_id]
        seconds, share = each.session_seconds or usual_seconds, min(1, sum(Fraction(str(v or 0)) for v in values))
        played, total = played + bool(values), total + seconds
        least, most = least + seconds * share, most + seconds * (1 if None in values else share)
    least, most = (int(100 * Fraction(seconds) / (total or 1) + Fraction(1, 2)) for seconds in (least, most))
    return SimpleNamespace(due=[day for day, _ in due], played=played, sessions=sessions, least=least, most=most)
