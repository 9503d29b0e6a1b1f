"""`format_1.tar.xz` is a data folder and its home, as release 0.1.0 left them after four weekly runs and a rerun."""

import tarfile
from pathlib import Path

import pytest


@pytest.fixture
def old(clinic):
    with tarfile.open(Path(__file__).with_name("format_1.tar.xz")) as archive:
        archive.extractall(clinic.folder, filter="data")
    return clinic


def test_a_format_1_home_opens_with_its_plans_and_revisions(old, capsys):
    plan_id = old.value("SELECT plan_id FROM patient_weeks WHERE patient_id = '2' AND week = '2026-01-26'")
    assert old.cli("explain", "2", "--json") == 0
    assert plan_id in capsys.readouterr().out
    assert old.query("SELECT count(*), max(revision) FROM plan_revisions") == [(20, 2)]
