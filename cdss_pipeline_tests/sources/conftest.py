import pytest

from cdss_pipeline_tests.clinic import Clinic
from cdss_pipeline_tests.sources.folders import filled


@pytest.fixture(scope="session")
def clean(tmp_path_factory):
    """The input tables of the `filled` clinic."""
    return filled(Clinic(tmp_path_factory.mktemp("clean"))).read()[1]
