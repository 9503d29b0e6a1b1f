"""A clinic that prescribes every proposal as it stands never moves a patient's dose."""

import random
from datetime import timedelta

import pytest

from cdss_pipeline_tests.clinic import Clinic, day, week

WEEKS = 6
GAMES = range(201, 217)
ORDERS = [
    {"pause": 1},
    {"days_off": "Tue Thu"},
    {"protocols_per_day": 1},
    {"protocols_per_day": 4, "protocols_per_week": 8},
    {"protocols_per_week": 1},
    {"session_seconds": 60},
    {"session_seconds": 900},
]


class ApprovingClinic(Clinic):
    """Each patient starts on a clinician's own prescription or on the first proposal. Some then meet an event."""

    def __init__(self, folder, seed, anchor):
        super().__init__(folder)
        self.pick = pick = random.Random(seed)
        self.settings = {"protocols_per_week": 6, "protocols_per_day": 3, "days_per_week": 5, "week_anchor": anchor}
        for game in GAMES[8:]:
            self.add("protocol_attributes", game, f"Game {game}", *(pick.random() for _ in range(4)))
        self.own_start, self.under_order = set(), {}
        for patient in map(str, range(1, 41)):
            start, event = day(pick.randrange(7)), pick.choice([None, None, "order", "order", "pin", "exclusion"])
            self.enrol(patient, start, scores=(pick.randrange(18), pick.randrange(5), 2))
            if pick.random() < 0.6:
                # A game that enters other than by a swap takes the shortest length, so events meet only one length.
                self.prescribe_own(patient, start, [pick.choice([120, 300])] if event else [90, 120, 300, 600])
            first = day(pick.randrange(21, 28))
            span = first, first + timedelta(days=pick.randrange(8))
            if event == "order":
                self.add("orders", patient, *span, **pick.choice(ORDERS))
                self.under_order[patient] = span
            elif event == "pin":
                self.add("orders", patient, *span, keep=" ".join(map(str, pick.sample(GAMES, 2))))
            elif event == "exclusion":
                for game in pick.sample(GAMES, 6):
                    self.add("exclusions", patient, game, *span)

    def prescribe_own(self, patient, start, lengths):
        self.own_start.add(patient)
        end = start + timedelta(days=7) if self.settings["week_anchor"] == "enrolment" else week(1)
        for game in self.pick.sample(GAMES, self.pick.randint(1, 8)):
            days = [self.pick.randrange(5), *self.pick.sample(range(7), 2)]
            self.prescribe_days(patient, game, set(days), self.pick.choice(lengths), start, end)

    def prescribe_days(self, patient, game, days, seconds, start, end):
        for weekday in days:
            on = start + timedelta(days=(weekday - start.weekday()) % 7)
            adherence = self.pick.choice([1, 1, 0.5, None]) if on < end else None
            self.prescribe(patient, game, on, adherence=adherence, starts=start, ends=end, seconds=seconds)

    def approve(self, number):
        for patient, *proposal in self.query(
            f"""SELECT patient_id, protocol_id, days, plan.session_seconds, plan_start, plan_end + 1
            FROM weekly_recommendations plan JOIN patient_weeks USING (week, patient_id)
            WHERE week = '{week(number)}' ORDER BY ALL"""
        ):
            if number or patient not in self.own_start:
                self.prescribe_days(patient, *proposal)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_approving_every_proposal_never_moves_the_dose(tmp_path, seed):
    clinic = ApprovingClinic(tmp_path, seed, "enrolment" if seed % 2 else "monday")
    for number in range(WEEKS + 1):
        clinic.write().publish(week(number)).approve(number)

    doses = {}
    for patient, monday, start, *dose in clinic.query(
        """SELECT patient_id, week, plan_start, list_sort(flatten(list(days))),
                  list_sort(list(plan.session_seconds)), any_value(planned_minutes)
        FROM patient_weeks LEFT JOIN weekly_recommendations plan USING (week, patient_id) GROUP BY ALL ORDER BY week"""
    ):
        first, last = clinic.under_order.get(patient, (day(-1), day(-1)))
        ordered = first < start + timedelta(days=7) and last >= start
        if not ordered and (monday > week(0) or patient not in clinic.own_start):
            doses.setdefault(patient, []).append(dose)

    assert {patient: weeks for patient, weeks in doses.items() if any(dose != weeks[0] for dose in weeks)} == {}
    assert len({str(weeks[0]) for weeks in doses.values()}) > 10
    assert clinic.value("SELECT count(replaces) FROM weekly_recommendations") > 100
