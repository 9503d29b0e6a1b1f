import pytest

from cdss_pipeline.sources.tables import bulk
from cdss_pipeline.warehouse import work
from cdss_pipeline_tests.clinic import Clinic
from cdss_pipeline_tests.sources.folders import filled


@pytest.fixture(scope="session")
def clean(tmp_path_factory):
    """The input tables of the `filled` clinic."""
    return filled(Clinic(tmp_path_factory.mktemp("clean"))).read()[1]


@pytest.fixture(params=["small", "large"])
def at_any_size(request, monkeypatch):
    """Once more as if the export were too large for memory."""
    if request.param == "large":
        monkeypatch.setattr(work, "ROWS_IN_MEMORY", 0)
        monkeypatch.setattr(bulk, "_ROWS_IN_A_STRETCH", 3)
