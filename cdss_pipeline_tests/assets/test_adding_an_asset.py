"""Follows docs/development.md, in a copy of the package."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from cdss_pipeline_tests.clinic import week
from cdss_pipeline_tests.processes import CDSS

ROOT = Path(__file__).parents[2]
GUIDE = (ROOT / "docs/development.md").read_text(encoding="utf-8")


def follow(clinic, heading):
    """Returns the files that the section's code blocks add or change, and a way to run the result."""
    package = shutil.copytree(ROOT / "cdss_pipeline", clinic.folder / "cdss_pipeline")
    section = GUIDE.split(f"## {heading}\n")[1].split("\n## ")[0]
    touched = set()
    for kind, name, code in re.findall(r"```(python|diff)\n# cdss_pipeline/(\S+)\n(.*?)```", section, re.DOTALL):
        touched.add(path := package / name)
        if kind == "python":
            path.write_text(code, encoding="utf-8")
        for old, new in re.findall(r"^-(.*\n)((?:\+.*\n)+)", code * (kind == "diff"), re.MULTILINE):
            text = path.read_text(encoding="utf-8")
            assert old in text
            path.write_text(text.replace(old, re.sub(r"(?m)^\+", "", new)), encoding="utf-8")

    def cdss(*arguments):
        command = [*CDSS, *map(str, arguments), "--home", clinic.home.path]
        environment = os.environ | {"PYTHONPATH": str(clinic.folder)}
        done = subprocess.run(command, cwd=clinic.folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return touched, cdss


@pytest.mark.slow
def test_a_new_published_table_is_one_module(clinic):
    clinic.typical().write().publish(week(1))
    touched, cdss = follow(clinic, "Adding an asset")
    cdss("run", clinic.data, "--week", week(2))
    assert len(touched) == 1
    assert clinic.query("SELECT week, patient_id, new_protocols FROM weekly_variety ORDER BY ALL") == clinic.query(
        f"""SELECT week, patient_id, count(replaces) FROM weekly_recommendations WHERE week = '{week(2)}'
        GROUP BY ALL ORDER BY ALL"""
    )


@pytest.mark.slow
def test_a_new_scored_metric_touches_three_files(clinic):
    clinic.typical().write().publish(week(1))
    touched, cdss = follow(clinic, "Adding a scored metric")
    cdss("run", clinic.data, "--week", week(2))
    assert len(touched) == 3
    row = clinic.query(f"SELECT novelty, score - ppf FROM scores WHERE week = '{week(2)}' AND usage = 0")
    assert row and all(each == pytest.approx((1, 0.2)) for each in row)
    for day in (week(1), week(2)):  # Results from before the metric still read.
        assert "Patient 1" in cdss("explain", "1", "--week", day)
