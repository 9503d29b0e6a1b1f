from datetime import UTC, datetime

import pytest
import time_machine
from hypothesis import HealthCheck, settings

from cdss_pipeline.sources.rgs_database import URL_VARIABLE
from cdss_pipeline_tests.clinic import Clinic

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
