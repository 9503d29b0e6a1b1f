import re
import subprocess
import sys

import pytest

from cdss_pipeline.cli.main import main
from cdss_pipeline.metrics import score
from cdss_pipeline.standalone.instance import open_instance
from cdss_pipeline_tests.clinic import day, week
from cdss_pipeline_tests.processes import CDSS


def published_weeks(clinic):
    return [row[0] for row in clinic.query("SELECT week FROM published_weeks ORDER BY ALL")]


def statuses(clinic, capsys):
    capsys.readouterr()
    assert clinic.cli("status") == 0
    return re.findall(r"^  \d{4}-\d\d-\d\d  (\w+)", capsys.readouterr().out, re.MULTILINE)


def test_all_is_one_recorded_run_and_the_summary_tells_the_truth(clinic, capsys):
    clinic.typical().enrol("4", start=day(9), scores=None)
    clinic.rows["sessions"][0]["STATUS"] = "LOST"
    assert clinic.write().cli("run", "--all") == 0
    said = capsys.readouterr().out
    assert published_weeks(clinic) == [week(number) for number in range(4)]
    swaps = clinic.value("SELECT count(replaces) FROM weekly_recommendations")
    assert f"3 patients planned (12 plans), {swaps} swaps" in said
    assert re.search("Held: 4 .*: no clinical scores yet", said) and "Flagged rejected_rows: 1" in said
    assert f"Newest session: {day(16)}" in said and str(clinic.home.published) in said
    with open_instance(clinic.home) as instance:
        (run,) = instance.get_runs()
    assert run.is_success and clinic.query("SELECT DISTINCT run_id FROM plan_revisions") == [(run.run_id,)]


@pytest.mark.slow
def test_any_date_names_its_week_and_the_default_is_the_clinics_current_one(clinic, clock, capsys):
    clinic.settings["timezone"] = "Pacific/Honolulu"
    clock(week(3))  # 06:00 UTC on Monday is still Sunday there.
    assert clinic.typical().write().cli("run") == clinic.cli("run", "--week", day(13)) == 0
    assert clinic.cli("run", "--week", day(-30)) == 0
    assert "Nobody was due" in capsys.readouterr().out
    assert published_weeks(clinic) == [week(-5), week(1), week(2)]


def test_a_failed_invariant_blocks_what_follows_and_publishes_nothing(clinic, monkeypatch, capsys):
    before = clinic.typical().write().publish(week(1)).results()
    monkeypatch.setattr(
        "cdss_pipeline.assets.scores.score", lambda *metrics, settings: score.score(*metrics, settings=settings) + 1
    )
    assert clinic.cli("run", "--from", week(1), "--to", week(2)) == 1
    said = capsys.readouterr().err
    assert (
        "scores.score_is_the_weighted_sum failed" in said
        and "24 of 24 rows" in said
        and "Nothing was published" in said
    )
    assert clinic.results() == before
    with open_instance(clinic.home) as instance:
        done = {
            key.to_user_string() for key in instance.all_asset_keys() if instance.get_latest_materialization_event(key)
        }
    assert "ppf" in done and not done & {"scores", "swap_decisions", "weekly_recommendations", "published_results"}


@pytest.mark.slow
def test_status_and_outdated(clinic, clock, capsys):
    clock(week(4))
    clinic.settings["closed_weeks"] = [week(3)]
    clinic.typical().write().publish(week(0), week(3))
    clinic.prescribe("1", 201, day(22))  # Later sessions outdate nothing.
    assert statuses(clinic.write(), capsys) == ["current"] * 4 + ["missing"]
    assert clinic.cli("status", "--check") == 1

    clinic.prescribe("2", 201, day(10))
    assert statuses(clinic.write(), capsys) == ["current", "current", "outdated", "outdated", "missing"]
    (clinic.data / "sessions.csv").write_text("PATIENT_ID,STATUS\n")
    assert clinic.cli("run") == 1
    assert statuses(clinic.write(), capsys)[2:] == ["outdated", "outdated", "failed"]
    assert clinic.cli("run", "--outdated") == 0
    said = capsys.readouterr().out
    assert f"Published weeks {week(2)} to {week(4)}" in said
    assert re.search(r"(review again|other scores): 2 \(in week", said)
    assert statuses(clinic, capsys) == ["current"] * 5
    assert clinic.cli("status", "--check") == 0

    clinic.settings["alpha"] = 0.4
    assert statuses(clinic.write(), capsys) == ["current"] + ["outdated"] * 4  # The first week reads no session.
    clinic.cli("status")
    assert "amendments:" in capsys.readouterr().out


@pytest.mark.slow
def test_runs_started_together_succeed_in_turn(clinic):
    command = [*CDSS, "run", clinic.typical().write().data, "--home", clinic.home.path, "--week"]
    runs = [subprocess.Popen([*command, str(week(number))], stdout=subprocess.DEVNULL) for number in (1, 2)]
    assert [run.wait() for run in runs] == [0, 0]
    assert published_weeks(clinic) == [week(1), week(2)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "--from", week(1)], "needs both ends"),
        (["run", "--from", week(1), "--to", week(0)], "is after --to"),
        (["run", "--week", week(1), "--all"], "two ways"),
        (["explain", "1"], "Nothing is published"),
        (["run", "--outdated"], "Nothing has run"),
        (["status"], "Nothing has run"),
        (["compare", "--set", "alpha=2"], "--set: alpha is '2'"),
    ],
)
def test_mistakes_get_plain_errors(clinic, capsys, arguments, message):
    assert clinic.typical().write().cli(*arguments) == 1
    assert message in capsys.readouterr().err


def test_a_mistyped_data_folder_makes_no_home(tmp_path, capsys):
    assert main(["run", str(tmp_path / "nowhere"), "--home", str(tmp_path / "home")]) == 1
    assert "nowhere is not a folder" in capsys.readouterr().err and not (tmp_path / "home").exists()


def test_help_loads_no_heavy_library():
    code = "import sys, cdss_pipeline.cli.main; print({'dagster', 'duckdb', 'numpy', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_summary_does_not_give_one_patient_the_weeks_of_another(clinic, capsys):
    for patient, assessed in (("1", week(1)), ("2", week(2))):
        clinic.enrol(patient, scores=None), clinic.add("clinical_scores", patient, assessed, 9, 3, 2)
    clinic.write().cli("run", "--from", week(0), "--to", week(1))
    assert f"Held: 1, 2 (at times in weeks {week(0)} to {week(1)}): no clinical scores yet" in capsys.readouterr().out
