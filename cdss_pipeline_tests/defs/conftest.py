import pytest

from cdss_pipeline.standalone.instance import open_instance


@pytest.fixture
def instance(clinic):
    """The home's own."""
    clinic.home.create()
    with open_instance(clinic.home) as instance:
        yield instance
