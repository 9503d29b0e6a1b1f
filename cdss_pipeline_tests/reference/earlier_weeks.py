"""What the clinician prescribed, let stand and stopped in the weeks before a plan."""

from dataclasses import dataclass

import pandas as pd

from cdss_pipeline_tests.reference.inputs import DAY, Prescription


@dataclass
class EarlierWeek:
    dates: list[pd.Timestamp]
    """Seven, or fewer if the patient enrolled during it."""
    end: pd.Timestamp
    overlapping: list[Prescription]
    prescriptions: list[Prescription]
    standing: list[Prescription]

    @property
    def stopped(self):
        return protocols(self.prescriptions) - protocols(self.standing)


def protocols(prescriptions):
    return {prescription.protocol for prescription in prescriptions}


def earlier_weeks(patient, start, allowed):
    """The prior week first. A first plan has none."""
    weeks, end = [], start
    while end > patient.enrolled:
        dates = [date for date in (end - back * DAY for back in range(7, 0, -1)) if date >= patient.enrolled]
        overlapping = [p for p in patient.prescriptions if p.starts < end and p.ends > dates[0]]
        prescriptions = [p for p in overlapping if p.protocol in allowed or p.ends <= end]
        weeks.append(EarlierWeek(dates, end, overlapping, prescriptions, standing(prescriptions, end)))
        end -= 7 * DAY
    return weeks


def standing(prescriptions, end):
    if all(p.ends - p.starts <= DAY for p in prescriptions):
        return prescriptions
    latest = max(min(p.ends, end) for p in prescriptions)
    return [p for p in prescriptions if latest - min(p.ends, end) <= DAY]


def stopped_when_last_prescribed(weeks):
    stopped = set()
    for week in reversed(weeks):
        stopped = (stopped - protocols(week.prescriptions)) | week.stopped
    return stopped
