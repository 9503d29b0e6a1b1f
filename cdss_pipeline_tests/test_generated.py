import pytest

from cdss_pipeline_tests.generated import GENERATED, ROOT


@pytest.mark.parametrize("name", GENERATED)
def test_generated_files_are_current(name):
    assert (ROOT / name).read_text(encoding="utf-8") == GENERATED[name](), "Run `make docs`."
