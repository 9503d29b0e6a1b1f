"""Pages stand: later edits, revisions, other requests and erasures."""

import json
import stat

import pytest

from cdss_pipeline.outputs.report import site
from cdss_pipeline.outputs.report.folder import forget_patient, page_name
from cdss_pipeline.outputs.report.site import write_weekly_report
from cdss_pipeline.weeks import Weeks
from cdss_pipeline_tests.clinic import day, week
from cdss_pipeline_tests.outputs.conftest import HOSTILE_ID
from cdss_pipeline_tests.outputs.report.conftest import words
from cdss_pipeline_tests.warehouse.homes import format_1


def contents(folder, pattern="*"):
    return {path.name: path.read_bytes() for path in folder.glob(pattern)}


@pytest.mark.slow
def test_later_edits_change_no_page_and_every_revision_can_be_read(clinic, clock, capsys):
    def report(*arguments):
        assert clinic.cli("report", "--week", week(2), "--out", clinic.folder / "out", *arguments) == 0
        return clinic.folder / "out"

    clock(week(2))
    exclusion = clinic.typical().add("exclusions", "1", 202, week(2), None, "wrist pain")
    clinic.write().publish(week(2))
    issued = contents(report(), "*-*.html")

    clock(week(4))
    exclusion["REASON"], clinic.rows["protocol_attributes"][0]["PROTOCOL_NAME"] = "a later diagnosis", "Renamed"
    clinic.prescribe("1", 208, day(8))
    clinic.rows["patients"].pop()
    clinic.write().publish(week(4))
    assert contents(report(), "*-*.html") == issued

    clinic.publish(week(2))
    latest = words(report(), "1")
    assert "This is revision 2 of 2" in latest and "revision 1 stands as issued" in latest
    assert "1 session added" in latest and "a later diagnosis" in latest
    assert "3 Withdrawn by revision 2 of 2" in words(report())
    for arguments in (["--as-issued"], ["--revision", 1]):
        older = words(report(*arguments), "1")
        assert "This is revision 1 of 2. Revision 2, made on 2 February 2026, replaces it" in older
        assert "wrist pain" in older and "Renamed" not in older and "1 session added" in older
    capsys.readouterr()
    assert clinic.cli("explain", "1", "--week", week(2), "--as-issued", "--json") == 0
    assert json.loads(capsys.readouterr().out)["revision"] == 1
    assert clinic.cli("explain", "1", "--week", week(2), "--revision", 3) == 1
    assert clinic.cli("explain", "3", "--week", week(2)) == 1
    said = capsys.readouterr().err
    assert "Their last is 2" in said and "See what they had with --revision 1" in said


@pytest.mark.slow
def test_a_finished_weeks_pages_stay_until_their_patient_is_erased(clinic):
    first, both = clinic.home.reports / str(week(1)), Weeks(week(1), week(2))
    clinic.typical(patients=["1", "11", HOSTILE_ID]).write().publish(week(1))
    write_weekly_report(clinic.home, Weeks.holding(week(1)))
    issued = contents(first, "*.html")
    clinic.publish(week(1), week(2))
    assert list(write_weekly_report(clinic.home, both)) == [week(2)] and contents(first, "*.html") == issued

    clinic.prescribe(HOSTILE_ID, 208, day(1))
    clinic.write().publish(week(1), week(2))
    assert list(write_weekly_report(clinic.home, both)) == [week(1), week(2)]
    assert set(issued.values()) < set(contents(first).values()) and "revision 2 of 2" in words(first, HOSTILE_ID)

    forget_patient(clinic.home, HOSTILE_ID), forget_patient(clinic.home, "1")
    left = "".join(path.name + path.read_text() for path in clinic.home.reports.glob("*/*"))
    assert "onerror" not in left and "patient-1.html" not in left and "handout-1.html" not in left
    assert "patient-11.html" in (first / "earlier-1-index.html").read_text() and "Patient 11" in words(first, "11")


def test_a_revision_of_the_first_release_says_what_it_cannot_show(tmp_path, capsys):
    clinic = format_1(tmp_path)
    out = clinic.folder / "out"
    assert clinic.cli("report", "--out", out) == clinic.cli("explain", "1") == 0
    said = words(out, "1")
    assert "did not keep its input" in said and "Proposed week" in said and "Skipped" not in words(out)
    assert "did not keep its input" in capsys.readouterr().out


def test_pages_accumulate_are_private_and_keep_to_the_selection(full_size, tmp_path, monkeypatch, capsys):
    def written(*arguments):
        assert full_size.cli("report", "--out", tmp_path, *arguments) == 0
        return {path.name for path in tmp_path.glob("patient-*")}

    monkeypatch.setattr(site, "ALL_PAGES_UP_TO", 4)
    (tmp_path / "index.html").write_text("An earlier page"), (tmp_path / "index.html").chmod(0o644)
    assert written("--patient", "low") == {"patient-low.html"}
    assert written("--patient", "rises") == {"patient-low.html", "patient-rises.html"}
    assert all(f'href="patient-{name}.html"' in (tmp_path / "index.html").read_text() for name in ("low", "rises"))
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()} == {0o600}

    assert written("--site", "north") == set(map(page_name, ["low", "held", "falls_14", "falls_15"]))
    assert "Site: only North" in words(tmp_path)
    assert not [path for path in tmp_path.iterdir() if "rises" in path.name + path.read_text()]
    for wrong in (["--site", "West"], ["--patient", "nobody"], ["--site", "North", "--patient", "rises"]):
        assert full_size.cli("report", "--out", tmp_path, *wrong) == 1
    assert "Give one of: North, South" in capsys.readouterr().err


def test_no_id_places_a_file_outside_the_folder_or_over_another(pages):
    assert (pages / page_name(HOSTILE_ID)).resolve(strict=True).parent == pages.resolve()
    assert len({page_name(patient).lower() for patient in ("a", "A", "a/", "a-", "index")}) == 5
