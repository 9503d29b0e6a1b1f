import html
import re

import pytest

from cdss_pipeline.outputs.explanation.gather import explain
from cdss_pipeline.outputs.explanation.shown import Shown
from cdss_pipeline.outputs.report.folder import page_name
from cdss_pipeline.warehouse.results import open_results
from cdss_pipeline_tests.clinic import Clinic, day, week
from cdss_pipeline_tests.outputs.conftest import HOSTILE_ID, HOSTILE_NAME

LONG_ID = "ES-BCN-" + "0123456789" * 7
LONG_NAME = "Reaching across the kitchen table, with the {} hand"


@pytest.fixture(autouse=True)
def home_is_unchanged():
    """These tests do not use the ward."""


def explanations(clinic, monday):
    with open_results(clinic.home) as published:
        shown = Shown(published, monday)
        patients = list(shown.rows())
        return dict(zip(patients, explain(shown, patients) if patients else (), strict=True))


def words(folder, patient=None, kind="patient"):
    """The text of a page."""
    page = (folder / (page_name(patient, kind) if patient else "index.html")).read_text()
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


@pytest.fixture(scope="session")
def full_size(tmp_path_factory):
    """Week 2 of a clinic with the standard dose, in which each patient's id names their story."""
    clinic = Clinic(tmp_path_factory.mktemp("full_size"))
    clinic.settings = {"weights": [1, 10, 1]}
    for number in range(9, 31):
        clinic.add("protocol_attributes", 200 + number, f"Game {number}", number % 7 / 7, 0.5, number % 5 / 5, 1)
    games = clinic.rows["protocol_attributes"]
    games[0]["PROTOCOL_NAME"] = HOSTILE_NAME
    games[1]["PROTOCOL_NAME"], games[2]["PROTOCOL_NAME"] = LONG_NAME.format("left"), LONG_NAME.format("right")

    def plays(patient, adherence=lambda n: 1, *, weeks=2, end=None, dm=lambda n: 0.5, **prescribed):
        """Five games a day of twelve. The functions are given each session's number, 35 to a week."""
        clinic.enrol(patient, end=end)
        return [
            clinic.prescribe(patient, 201 + n % 35 % 12, day(n // 5), adherence=adherence(n), dm=dm(n), **prescribed)
            for n in range(35 * weeks)
        ]

    plays("prescribed", weeks=3, seconds=120)
    plays(HOSTILE_ID), plays(LONG_ID), plays("leaves", end=day(15))
    plays("all_change", lambda n: 0.2, dm=lambda n: 0.9 - n / 100)
    plays("low", lambda n: 0.4), plays("skipped", lambda n: 1 if n < 35 else None)
    plays("falls_15", lambda n: 0.95 if n < 35 else 0.8), plays("falls_14", lambda n: 0.95 if n < 35 else 0.81)
    plays("rises", lambda n: 0.65 if n < 35 else 1), plays("inactive", lambda n: 1 if n < 55 else None)
    for row in plays("blank", lambda n: None if n == 50 else 1)[35:]:
        row["ADHERENCE"] = None
    for row in plays("retries", lambda n: 1)[35:]:
        clinic.add("sessions", **row | {"SESSION_ID": next(clinic.ids), "STATUS": "ABORTED", "ADHERENCE": 0.04})
    plays("days_off", lambda n: 1 if n % 35 < 20 else None), plays("paused", weeks=3)
    clinic.add("orders", "days_off", days_off="Fri Sat Sun", keep="230", reason="travels", ordered_by="Dr Vidal")
    clinic.add("orders", "paused", day(14), day(23), 1, reason="in hospital", ordered_by="Dr Vidal")
    plays("open_ended", weeks=1, ends="2100-01-01")
    clinic.add("exclusions", "open_ended", 204, day(14), None, "wrist pain")
    clinic.enrol("held", scores=None)
    for row in clinic.rows["patients"]:
        north = row["PATIENT_ID"].startswith(("falls", "low", "held"))
        row.update(SITE="North" if north else "South", CLINICIAN="Ana" if "l" in row["PATIENT_ID"][:3] else "Ben")
    return clinic.write().publish(week(2))


@pytest.fixture(scope="session")
def pages(full_size):
    assert full_size.cli("report", "--out", full_size.folder / "pages") == 0
    return full_size.folder / "pages"
