import json
import re
import subprocess
import sys

from cdss_pipeline_tests.clinic import day, week


def explained(clinic, capsys, *arguments):
    assert clinic.cli("explain", *arguments) == 0
    return " ".join(capsys.readouterr().out.split())


def test_a_forced_swap_is_explained_with_its_numbers(ward, capsys):
    ((protocol, substitute, score, threshold, reason),) = ward.query(
        f"""SELECT protocol_id, substitute, score, threshold, reason FROM swap_decisions
        WHERE week = '{week(3)}' AND patient_id = '1' AND substitute IS NOT NULL"""
    )
    said = explained(ward, capsys, "1")
    assert reason == "aisn_min_one_swap" and "None of last week’s games is below the threshold" in said
    assert f"Its score {score:.3f} is above the threshold {threshold:.3f}, mainly through recent adherence" in said
    assert re.search(rf"{substitute} Game \d: Not played before: replaces .* most similar untried game", said)
    assert re.search(rf"{protocol} \S+ \S+: Played \d of 2 sessions.*; one game is changed each week", said)
    assert "Recent adherence and difficulty trend are missing and count as 0" in said


def test_holds_exclusions_skipped_weeks_and_days_that_do_not_apply(ward, capsys):
    assert "held: no clinical scores yet" in explained(ward, capsys, "held")
    assert "it is excluded for this patient (wrist pain)." in explained(ward, capsys, "2")
    assert "Nothing was played last week, so nothing is swapped" in explained(ward, capsys, "skipped")
    assert explained(ward, capsys, "late").count("(x)") == 2 + 1


def test_json_has_the_published_numbers(ward, capsys):
    explanation = json.loads(explained(ward, capsys, "1", "--json", "--week", day(16)))
    scores = dict(ward.query(f"SELECT protocol_id, score FROM scores WHERE week = '{week(2)}' AND patient_id = '1'"))
    assert {p["protocol_id"]: p["score"] for p in explanation["protocols"]} == scores
    assert {p["protocol_id"]: sum(p["components"].values()) for p in explanation["protocols"]} == scores
    assert {"plan_id", "plan_start", "plan_end", "branch", "threshold", "flags", "held_reason"} <= set(explanation)
    assert {"name", "days", "metrics", "outcome", "reason", "substitute"} <= set(explanation["protocols"][0])
    assert all(bool(p["sentence"]) == bool(p["change"]) for p in explanation["protocols"])


def test_an_absent_patient_or_week(ward, capsys):
    assert ward.cli("explain", "late", "--week", week(2)) == ward.cli("explain", "1", "--week", week(0)) == 1
    said = capsys.readouterr().err
    assert f"They are in week {week(3)}" in said and f"Week {week(0)} is not published" in said


def test_explain_imports_nothing_slow(ward):
    program = f"""import sys; from cdss_pipeline.cli.main import main
assert main(["explain", "1", "--home", {str(ward.home.path)!r}]) == 0
assert not {{"scipy", "dagster", "pandas", "jinja2"}} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)


def test_compare_counts_what_a_real_run_would_change(ward, capsys):
    assert ward.cli("compare", "--set", "min_one_swap=false", "weights=1,1,1") == 0
    forced = ward.query(
        f"SELECT substitute, protocol_id FROM swap_decisions WHERE week = '{week(3)}' AND reason = 'aisn_min_one_swap'"
    )
    said = " ".join(capsys.readouterr().out.split())
    assert f"{len(forced)} of 5 plans would change" in said and f"{week(3)} 5 {len(forced)} {len(forced)} 0" in said
    assert forced and all(f"{kept} {substitute}" in said for substitute, kept in forced)
