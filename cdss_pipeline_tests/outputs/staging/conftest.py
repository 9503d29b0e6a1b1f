"""A clinic whose patients are in a real MariaDB, with the week that begins today published."""

import json
from contextlib import redirect_stdout
from io import StringIO

import pytest

from cdss_pipeline.sources.rgs.connection import URL_VARIABLE
from cdss_pipeline_tests.clinic import HEADERS, week, write_csv

TABLES = ("prescription_staging", "recsys_metrics")
ROWS, METRICS = 6, 8 * 7  # For each patient.
THIS_WEEK = week(3)


class Trial:
    def __init__(self, clinic, rgs):
        self.clinic, self.rgs = clinic, rgs

    def publish(self, monday=THIS_WEEK):
        for table in ("exclusions", "orders"):
            write_csv(self.clinic.data / f"{table}.csv", self.clinic.rows[table], HEADERS[table].split())
        self.clinic.publish(monday)
        return self

    def stage(self, *arguments, status=0):
        """What was done for each patient, with the reason if there is one. `told` then has the whole answer."""
        with redirect_stdout(StringIO()) as output:
            exit_status = self.clinic.cli("stage", "--json", *arguments)
        self.told = json.loads(output.getvalue())
        assert exit_status == bool(self.told["problems"]) and status in (None, exit_status)
        self.notes = {each["patient_id"]: each["note"] for each in self.told["patients"]}
        return {each["patient_id"]: each["reason"] or each["status"] for each in self.told["patients"]}

    def change_plans(self, *patients):
        """By shortening a game's earlier prescriptions, so that the earlier plan still does no harm."""
        for patient in patients:
            self.rgs.execute(
                f"""UPDATE prescription_plus SET SESSION_DURATION = LEAST(SESSION_DURATION, 300) - 10
                WHERE PATIENT_ID = {patient} AND PRESCRIPTION_ID NOT IN (SELECT PRESCRIPTION_ID FROM session_plus)"""
            )
        return self.publish()

    def planned(self, patient):
        query = f"SELECT protocol_id FROM weekly_recommendations WHERE patient_id = '{patient}' ORDER BY ALL"
        return [protocol for (protocol,) in self.clinic.query(query)]

    def rows(self, patient):
        return self.rgs.execute(f"SELECT * FROM prescription_staging WHERE PATIENT_ID = {patient} ORDER BY 1")

    def holds_the_plan(self, patient, monday=THIS_WEEK):
        plan = self.clinic.query(
            f"""SELECT protocol_id, ['MONDAY', 'TUESDAY', 'WEDNESDAY'][unnest(days) + 1], session_seconds
            FROM weekly_recommendations WHERE patient_id = '{patient}' AND week = '{monday}'"""
        )
        return bool(plan) and sorted((row[2], row[5], row[6]) for row in self.rows(patient)) == sorted(plan)

    def counts(self):
        return [self.rgs.execute(f"SELECT COUNT(*) FROM {table}")[0][0] for table in TABLES]

    def edit(self, patient, change, where="true", limit=99):
        self.rgs.execute(
            f"UPDATE prescription_staging SET {change} WHERE PATIENT_ID = {patient} AND {where} LIMIT {limit}"
        )

    def delete(self, patient, where="true"):
        self.rgs.execute(f"DELETE FROM prescription_staging WHERE PATIENT_ID = {patient} AND {where}")

    def add(self, patient, protocol=208, weekday="FRIDAY", status="Pending", starts=THIS_WEEK, seconds=300):
        self.rgs.execute(
            f"""INSERT INTO prescription_staging (PATIENT_ID, PROTOCOL_ID, STARTING_DATE, ENDING_DATE, WEEKDAY,
                SESSION_DURATION, RECOMMENDATION_ID, WEEKS_SINCE_START, STATUS)
            VALUES ({patient}, {protocol}, '{starts}',
            '{starts}' + INTERVAL 7 DAY, '{weekday}', {seconds}, 0, 3, '{status}')"""
        )


@pytest.fixture
def trial(clinic, rgs, clock, monkeypatch):
    """`trial(n)` has the patients 1 to n."""

    def start(patients=3):
        clock(THIS_WEEK)
        rgs.load(clinic.typical([str(number + 1) for number in range(patients)]).write().data)
        monkeypatch.setenv(URL_VARIABLE, rgs.url)
        return Trial(clinic, rgs).publish()

    return start
