import pytest

from cdss_pipeline_tests.soak import Soak


@pytest.mark.slow
def test_killed_and_concurrent_runs_tear_and_lose_nothing(tmp_path):
    soak = Soak(tmp_path, kills=10)
    soak.run()
    assert soak.kills >= 10 and soak.reads > 10
