import pytest

from cdss_pipeline.engine.machine_faults import plain_errors
from cdss_pipeline.errors import CdssError


@pytest.mark.parametrize(
    "error",
    [
        MemoryError(),
        ImportError("libarrow.so: failed to map segment from shared object"),
        RuntimeError("can't start new thread"),
    ],
)
def test_each_way_of_running_out_of_memory_is_a_plain_error(error):
    with pytest.raises(CdssError, match="Out of memory"), plain_errors():
        raise error


def test_another_failed_import_is_not_taken_for_it():
    with pytest.raises(ImportError), plain_errors():
        raise ImportError("No module named 'absent'")
