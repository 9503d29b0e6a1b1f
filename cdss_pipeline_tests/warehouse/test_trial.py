"""Ten weeks of a trial, on a moving clock."""

import shutil

import pytest

from cdss_pipeline.engine import reproduction
from cdss_pipeline.home import Home
from cdss_pipeline.warehouse import keeping
from cdss_pipeline.warehouse.draft import amending
from cdss_pipeline_tests.clinic import day, week
from cdss_pipeline_tests.warehouse.homes import traces

PATIENTS = ("ana", "ben", "Zed-77", "cai")


def play(clinic, number):
    """Everyone is prescribed their proposal, and plays it."""
    proposed = f"SELECT patient_id, protocol_id, unnest(days) FROM weekly_recommendations WHERE week = '{week(number)}'"
    for index, (patient, protocol, weekday) in enumerate(clinic.query(f"{proposed} ORDER BY ALL")):
        adherence = 0.7 if (index + number) % 7 == 0 else 1
        clinic.prescribe(
            patient, protocol, day(7 * number + weekday), adherence=adherence, dm=(index * number) % 9 / 10
        )


@pytest.mark.slow
def test_every_remaining_revision_reproduces_from_a_backup_and_the_erased_id_is_nowhere(clinic, clock, monkeypatch):
    monkeypatch.setattr(keeping, "ROWS_WORTH_A_FILE", 60)
    for index, patient in enumerate(PATIENTS):
        clinic.enrol(patient, scores=(3 + 4 * index, 4 - index, 2))
    for number in range(10):
        clock(week(number))
        if number == 2:
            late = clinic.rows["sessions"].pop()
        if number == 4:
            clinic.settings["amendments"] = [{"from": week(5), "protocols_per_day": 1, "alpha": 0.3}]
        assert clinic.write().cli("run") == 0
        play(clinic, number)
        clock(day(7 * number + 3))
        if number == 3:
            clinic.rows["sessions"].append(late)
        if number == 5:
            clinic.rows["clinical_scores"][1]["ARAT_GRASP"] = 17
            clinic.add("exclusions", "Zed-77", "a game", week(5))
        if number in (3, 5):
            assert clinic.write().cli("run", "--outdated") == 0
        if number == 7:
            assert {"cdss.duckdb", "input", "reports"} <= {name.split("/")[0] for name in traces(clinic.home, "Zed-77")}
            assert clinic.cli("erase", "Zed-77", "--reason", "Zed-77 withdrew consent", "--yes") == 0
            assert traces(clinic.home, "Zed-77") == []

    assert traces(clinic.home, "Zed-77") == []
    assert sorted(folder.name for folder in clinic.home.reports.glob("*/")) == [str(week(n)) for n in range(10)]
    assert clinic.cli("backup", "--out", clinic.folder / "backup") == 0
    shutil.rmtree(clinic.home.path)
    shutil.rmtree(clinic.data)
    clinic.home = Home(clinic.folder / "backup")
    revised = dict(clinic.query("SELECT patient_id, count(*) FROM plan_revisions WHERE revision > 1 GROUP BY ALL"))
    assert revised == {"cai": 2, "ben": 6}
    sessions = clinic.query("SELECT max(planned_sessions) FROM patient_weeks GROUP BY week ORDER BY week")
    assert sessions == [(6,)] * 5 + [(3,)] * 5
    for its_week, revision in clinic.query("SELECT DISTINCT week, revision FROM plan_revisions"):
        assert clinic.cli("reproduce", "--week", its_week, "--revision", revision) == 0


def test_a_week_reproduces_from_each_patients_own_input_and_settings(published, capsys):
    published.rows["clinical_scores"][1]["ARAT_GRASP"] = 17
    published.write().publish(week(2))
    shutil.rmtree(published.data)
    assert published.cli("reproduce") == 0
    assert capsys.readouterr().out.splitlines() == [
        "Equal, from kept input 1: 1 (revision 1), Zed-77 (revision 1)",
        "Equal, from kept input 2: 2 (revision 2)",
        f"Week {week(2)}: 3 of 3 results reproduced.",
    ]
    assert published.cli("reproduce", "2", "--revision", "1") == 0
    assert published.cli("reproduce", "2", "--revision", "3") == 1
    assert "has no revision 3. The latest is 2." in capsys.readouterr().err


def test_a_result_that_differs_fails_and_names_code_that_has_changed(published, monkeypatch, capsys):
    with amending(published.home) as db:
        db.execute("UPDATE scores SET ppf = ppf + 1e-6 WHERE patient_id = '2' AND protocol_id = 208")
    versions = reproduction.code_versions().replace('"ppf":"', '"ppf":"new ')
    monkeypatch.setattr(reproduction, "code_versions", lambda: versions)
    assert published.cli("reproduce") == 1
    said = capsys.readouterr().out
    assert "Different, from kept input 1: 2 (revision 1), in scores." in said and "code of ppf has changed" in said
    assert "2 of 3 results" in said


@pytest.mark.slow
def test_a_patient_who_was_held_by_a_doubt_reproduces_as_held(published):
    for row in published.rows["sessions"][:12]:
        row["DM_VALUE"] = row["SESSION_ID"] and 0.9
    published.write().publish(week(2), believing=False)
    assert published.query("SELECT patient_id FROM doubted_patients") == [("1",)]
    assert published.cli("reproduce", "1") == 0
