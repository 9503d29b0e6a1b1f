import json
import re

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
    assert reason == "aisn_min_one_swap" and "The one-swap rule forced this" in said
    assert f"Its score {score:.3f} is above the threshold {threshold:.3f}, mainly through recent adherence" in said
    assert re.search(rf"{substitute} Game \d: Replaces {protocol} .* never yet played", said)
    assert "Recent adherence and difficulty trend are missing and count as 0" in said


def test_holds_exclusions_skipped_weeks_and_days_that_do_not_apply(ward, capsys):
    assert "held: no clinical scores yet" in explained(ward, capsys, "held")
    assert "202 Game 2: Dropped, because it is excluded for this patient: wrist pain." in explained(ward, capsys, "2")
    assert "Kept, because a skipped week is repeated" in explained(ward, capsys, "skipped")
    assert explained(ward, capsys, "late").count("(x)") == 2 + 1


def test_the_other_reasons(clinic, capsys):
    clinic.enrol("1")
    for protocol in range(201, 208):
        clinic.prescribe("1", protocol, day(0), adherence=0.1, ends=day(1 if protocol == 201 else 7))
    clinic.prescribe("1", 208, day(0)).update(PRESCRIPTION_ID=None)
    clinic.prescribe("1", 999, day(0))
    clinic.settings |= {"weights": [1, 0, 0]}
    said = explained(clinic.write().publish(week(1)), capsys, "1")
    for sentence in (
        "a clinician ended its prescription",
        "a plan has 3 protocols",
        "no substitute is left",
        "least used (1 session",
        "not in the catalogue",
    ):
        assert sentence in said


def test_json_has_the_published_numbers(ward, capsys):
    explanation = json.loads(explained(ward, capsys, "1", "--json", "--week", day(16)))
    scores = dict(ward.query(f"SELECT protocol_id, score FROM scores WHERE week = '{week(2)}' AND patient_id = '1'"))
    assert {p["protocol_id"]: p["score"] for p in explanation["protocols"]} == scores
    assert {p["protocol_id"]: sum(p["components"].values()) for p in explanation["protocols"]} == scores
    assert all(bool(p["sentence"]) == bool(p["change"]) for p in explanation["protocols"])


def test_an_absent_patient_or_week(ward, capsys):
    assert ward.cli("explain", "late", "--week", week(2)) == ward.cli("explain", "1", "--week", week(0)) == 1
    said = capsys.readouterr().err
    assert f"They are in week {week(3)}" in said and f"Week {week(0)} is not published" in said


def test_compare_counts_what_a_real_run_would_change(ward, capsys):
    assert ward.cli("compare", "--set", "min_one_swap=false", "weights=1,1,1") == 0
    forced = ward.query(
        f"SELECT substitute, protocol_id FROM swap_decisions WHERE week = '{week(3)}' AND reason = 'aisn_min_one_swap'"
    )
    said = " ".join(capsys.readouterr().out.split())
    assert f"{len(forced)} of 5 plans would change" in said and f"{week(3)} 5 {len(forced)} {len(forced)} 0" in said
    assert forced and all(f"{kept} {substitute}" in said for substitute, kept in forced)
