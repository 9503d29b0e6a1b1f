"""An erased patient is gone from every byte of the home, and stays out."""

import json
import subprocess
import sys

import pytest

from cdss_pipeline.cli import erase
from cdss_pipeline.warehouse import draft
from cdss_pipeline_tests.clinic import day, week
from cdss_pipeline_tests.warehouse.homes import tables, traces

ERASE = ("erase", "Zed-77", "--reason", "Letter from zed-77 (Zed-77_consent.pdf)")


def test_nothing_is_erased_for_a_mistyped_id_or_without_a_yes(published, monkeypatch, capsys):
    before = published.home.published.read_bytes()
    assert published.cli("erase", "Zed-7", "--reason", "x", "--yes") == 1
    assert "has no patient 'Zed-7'" in capsys.readouterr().err
    monkeypatch.setattr("builtins.input", lambda _: "no")
    assert published.cli(*ERASE) == 1
    assert published.home.published.read_bytes() == before and not published.home.erasures.exists()


@pytest.mark.slow
def test_only_their_rows_and_mentions_go_and_the_receipt_does_not_name_them(published, monkeypatch, capsys):
    published.add("exclusions", "1", 208, reason="As for Zed-77, not Zed-778")
    published.add("exclusions", "2", "see Zed-77")
    before = tables(published.write().publish(week(2)).home.published)
    monkeypatch.setattr("builtins.input", lambda _: "yes")
    assert published.cli(*ERASE) == 0
    assert f"the data folder, {published.data}" in capsys.readouterr().out

    after = tables(published.home.published)
    assert after["exclusions"][0]["reason"] == "As for (erased), not Zed-778"
    assert "see (erased)" in next(row["reason"] for row in after["patient_weeks"] if row["branch"] == "held")
    for name in ("scores", "plan_revisions", "kept_parts", "superseded_weekly_recommendations"):
        assert after[name] == [row for row in before[name] if row["patient_id"] != "Zed-77"] != []
    (receipt,) = json.loads(published.home.erasures.read_text())["receipts"]
    assert (receipt["reason"], receipt["finished"]) == ("Letter from (erased) ((erased)_consent.pdf)", True)
    assert published.cli("reproduce") == 0
    assert published.cli(*ERASE) == 0 and "already erased" in capsys.readouterr().out


@pytest.mark.parametrize(("module", "step"), [(erase, "_finish"), (draft, "replace_durably"), (draft, "_sweep")])
def test_an_erasure_that_is_cut_off_is_completed_by_the_next_command(published, monkeypatch, capsys, module, step):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(module, step, lambda *_: 1 / 0)
        published.cli(*ERASE, "--yes")
    assert traces(published.home, "Zed-77")
    assert published.cli("explain", "Zed-77") == 1
    assert "now complete" in capsys.readouterr().err and traces(published.home, "Zed-77") == []


@pytest.mark.slow
@pytest.mark.parametrize("renames", range(1, 9))
def test_so_is_one_that_is_killed(published, renames):
    killed = f"""if True:
        import itertools, os, sys
        from cdss_pipeline.cli.main import main
        count = itertools.count(1)
        sys.addaudithook(lambda event, _: event == "os.rename" and next(count) == {renames} and os.kill(os.getpid(), 9))
        main(sys.argv[1:])"""
    command = [sys.executable, "-c", killed, *ERASE, "--yes", "--home", published.home.path]
    assert subprocess.run(command).returncode == -9
    begun = published.home.erasures.exists()
    assert published.cli("reproduce", "1") == 0
    assert bool(traces(published.home, "Zed-77")) != begun


def test_later_runs_leave_the_patient_out_in_any_spelling(published):
    assert published.cli(*ERASE, "--yes") == 0
    published.prescribe("ZED-77", 201, day(15))
    published.add("exclusions", "Zed-77", "unreadable")
    published.write().publish(week(3), believing=False)
    assert traces(published.home, "Zed-77") == []
    assert published.query(f"SELECT patient_id FROM patient_weeks WHERE week = '{week(3)}' ORDER BY 1") == [
        ("1",),
        ("2",),
    ]
