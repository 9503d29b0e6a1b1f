"""Every doubt reaches a person, through `run`, `validate` and `status`."""

import json
import subprocess
import sys

import pytest

from cdss_pipeline_tests.clinic import week
from cdss_pipeline_tests.doubts.ward import change, fill, sessions


def said(clinic, capsys, *command):
    capsys.readouterr()
    return clinic.write().cli(*command), "".join(capsys.readouterr())


@pytest.mark.slow
def test_a_vanished_exclusion(clinic, clock, capsys):
    clock(week(3))
    fill(clinic).add("exclusions", "a", 204)
    clinic.write().publish(week(3))
    home = ["--home", clinic.home.path]
    status, text = said(clinic, capsys, "validate", *home)
    assert status == 0 and "The input is sound" in text

    clinic.rows["exclusions"].clear()
    gone, before = "Patient a: the exclusion of protocol 204 is gone", clinic.home.published.read_bytes()
    status, text = said(clinic, capsys, "validate", *home)
    assert status == 1 and gone in text and "sound" not in text
    status, text = said(clinic, capsys, "status", "--check")
    assert status == 1 and gone in text and clinic.home.published.read_bytes() == before

    status, text = said(clinic, capsys, "run")
    assert status == 0 and text.startswith(f"Doubted input:\n{gone}") and "Plan withdrawn: a" in text
    assert gone in (clinic.home.reports / str(week(3)) / "index.html").read_text()

    clinic.cli("accept", "--reason", "The shoulder has healed")
    status, text = said(clinic, capsys, "status", "--check", "--json")
    found = json.loads(text)
    assert (status, found["doubts"], found["weeks"][-1]["state"]) == (1, [], "outdated")
    assert [row["patient_id"] for row in found["held_by_doubt"]] == ["a"]
    assert said(clinic.publish(week(3), believing=False), capsys, "status", "--check")[0] == 0


@pytest.mark.slow
def test_a_refusal_tells_every_doubt_and_status_tells_why(clinic, clock, capsys):
    clock(week(3))
    change(sessions(fill(clinic, weeks=2)), ADHERENCE=3)
    for command in (["validate"], ["run"], ["status", "--check"]):
        status, text = said(clinic, capsys, *command)
        assert status == 1 and "ADHERENCE far from 1" in text and "sessions have stopped" in text
    assert f"Why week {week(3)} failed" in text

    (clinic.data / "mapping.yaml").unlink()
    assert clinic.cli("status", "--json") == 1
    found = json.loads(capsys.readouterr().out)
    assert not found["ok"] and "mapping" in found["needs_a_person"][0] and "ADHERENCE" in found["weeks"][0]["failure"]


def test_status_loads_no_dagster():
    code = "import sys, cdss_pipeline.cli.status; print('dagster' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_validate_compares_with_the_default_home_if_it_is_this_folders(clinic, clock, monkeypatch, capsys):
    clock(week(3))
    clinic.typical().add("exclusions", "1", 208)
    clinic.write().publish(week(3))
    (clinic.data / "exclusions.csv").unlink()
    monkeypatch.setenv("CDSS_HOME", str(clinic.home.path))
    assert clinic.cli("validate") == 1 and "exclusion" in capsys.readouterr().out
    clinic.data = clinic.data.rename(clinic.folder / "another")
    assert clinic.cli("validate") == 0
