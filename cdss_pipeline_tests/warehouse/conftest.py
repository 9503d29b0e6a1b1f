import pytest

from cdss_pipeline.warehouse import keeping
from cdss_pipeline_tests.clinic import Clinic, week
from cdss_pipeline_tests.warehouse.homes import copied


@pytest.fixture(scope="session")
def published_once(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(keeping, "ROWS_WORTH_A_FILE", 1)
        clinic = Clinic(tmp_path_factory.mktemp("published")).typical(("1", "2", "Zed-77"))
        return clinic.write().publish(week(1), week(2))


@pytest.fixture
def published(published_once, tmp_path):
    """Weeks 1 and 2 of three patients, whose sessions are kept in Parquet files as a large cohort's are."""
    return copied(published_once, tmp_path / "published")
