import shutil

import pytest

from cdss_pipeline.cli.main import main
from cdss_pipeline.demo import cohort
from cdss_pipeline.weeks import monday_of, today
from cdss_pipeline_tests.clinic import Clinic, day, week


def assert_tells_its_stories(clinic, monday):
    this_week = f"WHERE week = '{monday}'"
    assert clinic.query("SELECT max(week), count(DISTINCT week) FROM patient_weeks") == [(monday, 7)]
    assert clinic.query("SELECT DISTINCT patient_id, branch FROM patient_weeks WHERE plan_id IS NULL ORDER BY 1") == [
        (cohort.IN_HOSPITAL, "paused"),
        (cohort.NEVER_ASSESSED, "held"),
    ]
    assert clinic.value(f"SELECT count(DISTINCT branch) FROM patient_weeks {this_week}") == 5
    assert clinic.query(
        f"""SELECT patient_id, planned_minutes, flags FROM patient_weeks
        {this_week} AND planned_minutes BETWEEN 1 AND 170 ORDER BY 1"""
    ) == [(cohort.ORDERED_LESS, 54, []), (cohort.PRESCRIBED_LESS, 70, ["reduced_dose"])]
    assert (
        clinic.value(
            f"""SELECT patient_id FROM weekly_recommendations JOIN weekly_doses USING (week, patient_id)
        {this_week} AND protocol_id IN pinned"""
        )
        == cohort.KEEPS_A_GAME
    )
    assert clinic.value("SELECT count(*) FROM cohort_concordance") == 6
    assert clinic.value("SELECT patient_id FROM concordance WHERE NOT followed") == cohort.PRESCRIBED_LESS


@pytest.mark.slow
def test_the_demo_ends_this_week_and_tells_its_stories(demo, clinic):
    clinic.home, said = demo
    assert "Patient P01" in said and said.strip().endswith("index.html")
    assert_tells_its_stories(clinic, monday_of(today("UTC")))


@pytest.mark.slow
def test_the_demo_runs_again_on_any_later_day(tmp_path, clock):
    clinic = Clinic(tmp_path)
    for number in (0, 0, 1, 2, 10, 11, 12, 104):
        clock(day(number))
        assert clinic.cli("demo") == 0
        assert_tells_its_stories(clinic, monday_of(today("UTC")))


def test_the_demo_never_writes_into_a_real_home(clinic, capsys):
    before = clinic.typical().write().publish(week(1)).results()
    assert clinic.cli("demo") == 1
    assert "did not write" in capsys.readouterr().err and clinic.results() == before


def test_nor_into_one_whose_data_lay_where_its_own_would(clinic, capsys):
    clinic.home.create()
    clinic.data = clinic.data.rename(clinic.home.path / "data")
    before = clinic.typical().write().publish(week(1)).results()
    assert clinic.cli("demo") == 1
    shutil.rmtree(clinic.data)
    assert clinic.cli("demo") == 1
    assert capsys.readouterr().err.count("did not write") == 2 and clinic.results() == before


@pytest.mark.slow
def test_the_demo_keeps_data_that_someone_edited(demo, tmp_path, capsys):
    home = shutil.copytree(demo[0].path, tmp_path / "home", symlinks=True)
    (home / "data_folder").write_text(str(home / "data"))
    edited = (home / "data" / "orders.csv").read_text().replace("fatigue", "pain")
    (home / "data" / "orders.csv").write_text(edited)
    assert main(["demo", "--home", str(home)]) == 1
    assert "did not write" in capsys.readouterr().err and (home / "data" / "orders.csv").read_text() == edited
