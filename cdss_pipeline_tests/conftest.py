import os
import shutil
import subprocess
from datetime import UTC, datetime

import pytest
import time_machine
from hypothesis import HealthCheck, settings
from playwright.sync_api import sync_playwright

from cdss_pipeline.home import Home
from cdss_pipeline.sources.rgs.connection import URL_VARIABLE
from cdss_pipeline_tests import mariadb
from cdss_pipeline_tests.clinic import Clinic
from cdss_pipeline_tests.processes import CDSS

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_environment(monkeypatch):
    """No test may reach a developer's real database or home."""
    for name in (URL_VARIABLE, "CDSS_HOME", "CDSS_DATA", "DAGSTER_HOME"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def clinic(tmp_path):
    return Clinic(tmp_path)


@pytest.fixture
def clock():
    """`clock(day)` or `clock(moment)` sets the time."""
    with time_machine.travel(datetime.now(UTC)) as traveller:

        def move(to):
            traveller.move_to(to if isinstance(to, datetime) else datetime(to.year, to.month, to.day, 6, tzinfo=UTC))

        yield move


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The demo's home, and what the command printed."""
    home = Home(tmp_path_factory.mktemp("demo") / "home")
    environment = os.environ | {URL_VARIABLE: "not a URL, which the demo must ignore"}
    result = subprocess.run([*CDSS, "demo", "--home", home.path], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return home, result.stdout


@pytest.fixture
def page():
    """A page in Chromium. The test fails if it asks another host for anything."""
    if not (chromium := os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")):
        lacking("Chromium is not installed, so the browser tests did not run")
    elsewhere = []

    def stay_local(route):
        if route.request.url.startswith(("file:", "http://127.0.0.1:")):
            route.continue_()
        else:
            elsewhere.append(route.request.url)
            route.abort()

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
        browser = playwright.chromium.launch(executable_path=chromium, args=quiet)
        page = browser.new_page(viewport={"width": 1600, "height": 1000})
        page.route("**/*", stay_local)
        yield page
        browser.close()
    assert elsewhere == []


@pytest.fixture(scope="session")
def mariadb_port(tmp_path_factory):
    if not mariadb.SERVER:
        lacking("MariaDB is not installed, so the database tests did not run")
    with mariadb.mariadb_server(tmp_path_factory.mktemp("mariadb")) as port:
        yield port


@pytest.fixture
def rgs(mariadb_port):
    return mariadb.Rgs.create(mariadb_port)


def lacking(reason):
    """CI installs everything, so there a missing program is a failure."""
    (pytest.fail if os.environ.get("CDSS_TEST_EVERYTHING") else pytest.skip)(reason)


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the daemon, soak and installation tests")


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not item.config.getoption("--slow"):
        pytest.skip("slow; `make test-all` runs it")


@pytest.fixture
def from_database(clinic, rgs, monkeypatch):
    """The typical clinic, with its patients and sessions in the RGS database."""
    rgs.load(clinic.typical().write().data)
    monkeypatch.setenv(URL_VARIABLE, rgs.url)
    return clinic
