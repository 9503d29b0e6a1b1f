"""An input that has lost an optional file or column is well-formed, and gives other plans."""

import shutil

import pytest

from cdss_pipeline.errors import CdssError
from cdss_pipeline_tests.clinic import Clinic, week, write_csv
from cdss_pipeline_tests.doubts.ward import change, fill, raised

slow = pytest.mark.slow


def trial(clinic):
    change(fill(clinic).rows["patients"], STUDY_ID="one")
    change(clinic.rows["patients"][4:], RECOMMEND=0)
    clinic.settings["amendments"] = [{"from": week(2), "allowed_protocols": [201, 202, 203, 204]}]
    (clinic.data / "scales.yaml").write_text("data: {VAS: 20}")
    return clinic.write()


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    return trial(Clinic(tmp_path_factory.mktemp("trial"))).publish(week(2), believing=False)


@pytest.fixture
def used(published, clinic):
    shutil.copytree(published.home.path, clinic.home.path)
    return trial(clinic)


def subjects(clinic):
    doubts = raised(clinic, week(3))
    assert all(doubt.refuses for doubt in doubts)
    return {doubt.subject for doubt in doubts}


def test_each_loss_refuses_the_run(used):
    for row in used.rows["patients"]:
        del row["RECOMMEND"], row["STUDY_ID"]
    used.settings = {}
    (used.data / "scales.yaml").unlink()
    gone = {f"{name} is gone" for name in ("RECOMMEND", "cdss.yaml", "scales.yaml", "allowed_protocols")}
    assert subjects(used) == gone | {"study_id has gone blank"}


@slow
def test_a_blank_column_and_an_older_copy_of_the_settings_are_losses(used):
    change(used.rows["patients"], RECOMMEND=None)
    del used.settings["amendments"]
    assert subjects(used) == {"RECOMMEND is gone", "allowed_protocols is gone"}


@slow
def test_a_later_export_that_lacks_the_column_is_a_loss(used):
    rows = used.rows.pop("patients")
    (used.data / "patients.csv").unlink()
    write_csv(used.data / "patients" / "2026-01-19.csv", rows)
    write_csv(used.data / "patients" / "2026-01-26.csv", [row | {"RECOMMEND": None} for row in rows[1:]])
    assert subjects(used) == {"RECOMMEND is gone"}


@slow
def test_other_values_are_no_loss(used):
    change(used.rows["patients"], RECOMMEND=1)
    used.settings = {"amendments": [{"from": week(1), "allowed_protocols": [201, 202]}]}
    (used.data / "scales.yaml").write_text("data: {VAS: 10}")
    assert subjects(used) == set()


@slow
def test_a_lost_file_is_accepted_once(used):
    (used.data / "cdss.yaml").unlink()
    with pytest.raises(CdssError, match=r"cdss\.yaml is gone"):
        used.publish(week(3), believing=False)
    assert not used.cli("accept", "--reason", "The trial is over", "--week", week(3))
    used.publish(week(1), believing=False).publish(week(3), believing=False)
    assert used.value("SELECT count(*) FROM published_weeks") == 3
