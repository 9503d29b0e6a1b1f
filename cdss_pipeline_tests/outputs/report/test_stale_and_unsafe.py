"""No output passes off a barred game, or the plan of a week whose run failed, as sound."""

import json

import pytest

from cdss_pipeline.engine.attempts import note_failure, note_publication
from cdss_pipeline.outputs.report.failures import mark_pages
from cdss_pipeline.outputs.report.site import write_weekly_report
from cdss_pipeline.weeks import Weeks
from cdss_pipeline_tests.clinic import day, week
from cdss_pipeline_tests.outputs.report.conftest import words

FAILED = "The latest run of the week of 26 January 2026 failed, so the plan may be out of date. See cdss status."


def pages_of(folder):
    return {path.name: path.read_text() for path in folder.glob("*.html")}


def test_handouts_list_only_safe_games_and_a_failure_heads_them_until_a_success(clinic):
    clinic.settings["amendments"] = [{"from": week(3), "allowed_protocols": [201, 202, 203, 204, 205]}]
    prescribed = {"barred": (201, 202), "unscored": (201,), "rejected": (201, 202), "amended": (208,)}
    for patient, games in prescribed.items():
        clinic.enrol(patient, scores=None if patient == "unscored" else (9, 3, 2))
        for game in games:
            clinic.prescribe(patient, game, day(22), adherence=None)
    clinic.add("exclusions", "barred", 201, None, None, "seizures"), clinic.add("exclusions", "unscored", 201)
    clinic.add("exclusions", "rejected", 201, "soon")
    home, weeks = clinic.write().publish(week(3)).home, Weeks.holding(week(3))
    out = write_weekly_report(home, weeks)[week(3)].parent

    on_screen, printed = words(out, "barred", "handout").split("Your therapy week")
    assert "still prescribed: 201 Game 1" in on_screen and "Game 2" in printed and "Game 1" not in printed
    assert "still prescribed: 201 Game 1" in words(out, "unscored") and "no handout" in words(out, "rejected")
    assert {path.stem for path in out.glob("handout-*")} == {"handout-barred", "handout-amended"}
    assert "Draft." in words(out, "amended", "handout")

    before = pages_of(out)
    note_failure(home, weeks, "Patient barred is doubted")
    mark_pages(home, weeks), mark_pages(home, weeks)
    line = f'<main><p class="notice failed">{FAILED}</p>'
    assert pages_of(out) == {name: page.replace("<main>", line) for name, page in before.items()} != before
    note_publication(home, weeks)
    mark_pages(home, weeks)
    assert pages_of(out) == before


@pytest.mark.slow
def test_every_output_tells_of_a_refused_run(clinic, clock, capsys):
    clock(week(3))
    assert clinic.typical().write().cli("run") == 0
    own, out = clinic.home.reports / str(week(3)), clinic.folder / "out"
    before, scores = pages_of(own), clinic.rows["clinical_scores"]
    clinic.rows["clinical_scores"] = []
    assert clinic.write().cli("run") == 1 and clinic.cli("report", "--out", out) == 0
    assert pages_of(own) == pages_of(out) and all(FAILED in page for page in pages_of(own).values())
    capsys.readouterr()
    assert clinic.cli("explain", "1", "--json") == 0 and json.loads(capsys.readouterr().out)["notices"] == [FAILED]
    assert clinic.cli("export", "fhir", "--out", out) == 1 and not list(out.glob("*.ndjson"))
    assert clinic.cli("export", "fhir", "--as-issued", "--out", out) == 0

    clinic.rows["clinical_scores"] = scores
    assert clinic.write().cli("run") == clinic.cli("export", "fhir", "--out", out) == 0
    assert pages_of(own) == before

    clinic.add("exclusions", "1", clinic.value("SELECT min(protocol_id) FROM weekly_recommendations"))
    assert clinic.write().cli("export", "fhir", "--out", out) == 1 and "is outdated" in capsys.readouterr().err
    clock(week(4))
    assert clinic.cli("export", "fhir", "--out", out) == 0


@pytest.mark.slow
def test_a_vanished_exclusion_leaves_no_handout_in_any_revision(clinic):
    clinic.typical(patients=list("123456")).add("exclusions", "2", 202)
    clinic.prescribe("2", 202, day(22), adherence=None)
    clinic.write().publish(week(3), believing=False).rows["exclusions"].clear()
    clinic.write().publish(week(3), believing=False)
    for options in ((), ("--revision", 1)):
        assert clinic.cli("report", "--out", out := clinic.folder / "out", *options) == 0
        assert (out / "handout-1.html").exists() and not (out / "handout-2.html").exists()


@pytest.mark.slow
def test_validate_counts_the_protocols_that_an_amendment_allows(clinic, clock, capsys):
    clock(week(3))
    clinic.typical().settings["amendments"] = [{"from": week(3), "allowed_protocols": [201, 202, 203, 204]}]
    assert clinic.write().cli("validate") == 0
    assert "4 protocols may be proposed" in capsys.readouterr().out
