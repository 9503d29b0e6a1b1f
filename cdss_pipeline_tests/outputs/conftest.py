import pytest

from cdss_pipeline_tests.clinic import Clinic, day, week

HOSTILE_ID = "../x<img src=x onerror=alert(1)>"
HOSTILE_NAME = "=1+1</script><b id=injected>'\"&"


@pytest.fixture(scope="session")
def ward(tmp_path_factory):
    """A published week with one of everything. Tests only read it."""
    clinic = Clinic(tmp_path_factory.mktemp("ward")).typical(patients=["1", "2", HOSTILE_ID])
    clinic.rows["protocol_attributes"][0]["PROTOCOL_NAME"] = HOSTILE_NAME
    clinic.enrol("held", scores=None)
    clinic.enrol("late", start=day(22))
    clinic.enrol("skipped", start=week(1)), clinic.prescribe("skipped", 201, day(14), adherence=None)
    clinic.add("exclusions", "2", 202, week(3), None, "wrist pain")
    clinic.prescribe("1", 201, day(23), dm=0.999)  # After the plan's day.
    return clinic.write().publish(week(2), week(3))


@pytest.fixture(autouse=True)
def home_is_unchanged(ward):
    def state():
        return {path: path.stat().st_mtime_ns for path in ward.home.path.rglob("*")}

    before = state()
    yield
    assert state() == before
