"""Installed outside the checkout, with its declared dependencies alone."""

import subprocess
import sys
from pathlib import Path

import pytest

from cdss_pipeline.outputs.report.templates import PAGES

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_works_when_installed(tmp_path, source):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True).stdout

    run(sys.executable, "-m", "venv", "venv")
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run("venv/bin/pip", "wheel", "--no-deps", ROOT)
        (package,) = tmp_path.glob("*.whl")
    run("venv/bin/pip", "install", "--no-compile", "--constraint", ROOT / "requirements.lock", package)
    assert "Patient P01" in run("venv/bin/cdss", "demo")
    written = {path.name for path in tmp_path.glob("cdss_demo/reports/*/*") if path.suffix in (".css", ".js")}
    assert written == {path.name for path in PAGES.iterdir() if path.suffix in (".css", ".js")} != set()
