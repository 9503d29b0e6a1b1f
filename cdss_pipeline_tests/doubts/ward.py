"""A clinic whose patients play every day, and the doubts that its input raises."""

from cdss_pipeline.assets.doubts import standing_doubts
from cdss_pipeline.engine.run import scratch_run
from cdss_pipeline.settings import load_settings
from cdss_pipeline.weeks import Weeks
from cdss_pipeline_tests.clinic import day

PLAYED = ("SESSION_ID", "SESSION_DATE", "STATUS", "ADHERENCE", "DM_VALUE")


def fill(clinic, patients="abcdef", weeks=3, site=None):
    for patient in patients:
        clinic.enrol(patient, end=day(83))["SITE"] = site
        for number in range(7 * weeks):
            clinic.prescribe(patient, 201 + number % 3, day(number), dm=0.3, seconds=300)
    return clinic


def sessions(clinic, patients=None, days=range(1000)):
    dates = {str(day(number)) for number in days}
    return [
        row
        for row in clinic.rows["sessions"]
        if (patients is None or row["PATIENT_ID"] in patients) and (row["SESSION_DATE"] or "")[:10] in dates
    ]


def change(rows, **values):
    for row in rows:
        row.update({name: value(row) if callable(value) else value for name, value in values.items()})


def unplay(rows):
    change(rows, **dict.fromkeys(PLAYED))


def drop(clinic, table, rows):
    clinic.rows[table] = [row for row in clinic.rows[table] if not any(row is each for each in rows)]


def raised(clinic, first, last=None, *, provisional=False):
    with scratch_run(clinic.write().data, load_settings(clinic.data), clinic.home) as run:
        run.provisional = provisional
        run.choose(Weeks.holding(first, last))
        return standing_doubts(run)


def whom(doubts):
    """None stands for a whole table."""
    return {(doubt.kind, doubt.patient_id) for doubt in doubts}


def held(clinic, week):
    return dict(clinic.query(f"SELECT patient_id, reason FROM patient_weeks WHERE week = '{week}' AND branch = 'held'"))
