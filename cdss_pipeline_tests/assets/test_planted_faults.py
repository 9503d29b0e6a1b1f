"""Every check fails when a fault is planted in its asset's rows. The doubts' faults are in `doubts/`."""

import pytest

from cdss_pipeline.engine.graph import computed_assets
from cdss_pipeline.errors import CdssError
from cdss_pipeline.planning.outcomes import Branch, Outcome, Reason
from cdss_pipeline_tests.clinic import Clinic, day, week

ASSETS = {asset.name: asset for asset in computed_assets()}
PLAIN, ORDERED, HELD = (f"week = '{week(2)}' AND patient_key = {key}" for key in (1, 2, 4))
FIRST = f"rowid = (SELECT min(rowid) FROM rows WHERE {PLAIN})"
SWAPPED = f"{PLAIN} AND outcome = {Outcome.swapped}"
ONE_OF_THE_WEEK = f"FROM rows WHERE week = '{week(2)}' LIMIT 1"


def change(assignment, where=FIRST):
    return f"UPDATE rows SET {assignment} WHERE {where}"


FAULTS = [
    ("session_history", "adherence_in_range", change("adherence = 0.5", "NOT performed")),
    ("deficit_profiles", "deficits_in_range", change("deficits = [0.1, 1.1, 0]", "true")),
    ("protocol_similarity", "similarity_is_symmetric", change("similarity = 0.01", "rowid = 1")),
    *(
        (name, "keys_are_unique", f"INSERT INTO rows {ONE_OF_THE_WEEK}")
        for name, asset in ASSETS.items()
        if asset.weekly and asset.group != "doubts"
    ),
    ("scores", "keys_are_unique", change("patient_key = 99")),
    ("due_patients", "enrolled_patients_accounted_for", f"DELETE FROM rows WHERE {PLAIN}"),
    ("due_patients", "enrolled_patients_accounted_for", change("plan_start = plan_start - 1")),
    ("weekly_doses", "never_above_what_was_prescribed", change("per_day = [2, 2, 2, 1, 0, 0, 0]")),
    ("weekly_doses", "never_above_what_was_prescribed", change("protocols = 4")),
    ("weekly_doses", "never_above_what_was_prescribed", change("session_seconds = 121")),
    ("weekly_doses", "never_above_what_was_prescribed", change("session_seconds = 401", ORDERED)),
    ("prescribed_doses", "follows_the_prior_plan", change("dose_week = NULL")),
    ("prescribed_doses", "follows_the_prior_plan", change("shortest = NULL")),
    ("prescribed_doses", "follows_the_prior_plan", change("protocols = 4")),
    ("prescribed_doses", "follows_the_prior_plan", change("per_day = [2, 2, 2, 0, 0, 0, 1]")),
    ("session_lengths", "never_longer_than_prescribed", change("session_seconds = 181")),
    ("weekly_recommendations", "orders_are_obeyed", change("session_seconds = 180", ORDERED)),
    ("recent_adherence", "within_its_inputs", change("recent_adherence = 1.001")),
    ("recent_adherence", "within_its_inputs", change("recent_adherence = 0.7", f"{PLAIN} AND protocol_id = 204")),
    ("recent_adherence", "within_its_inputs", f"DELETE FROM rows WHERE {FIRST}"),
    ("delta_dm", "finite_and_zero_when_flat", change("delta_dm = 'inf'")),
    ("delta_dm", "finite_and_zero_when_flat", change("delta_dm = 0.01", f"{PLAIN} AND protocol_id = 204")),
    ("ppf", "in_range_and_sum_of_contributions", change("ppf = ppf - 1e-6")),
    ("scores", "every_available_protocol_scored", f"DELETE FROM rows WHERE {FIRST}"),
    (
        "scores",
        "every_available_protocol_scored",
        f"INSERT INTO rows SELECT * REPLACE (999 AS protocol_id) {ONE_OF_THE_WEEK}",
    ),
    ("scores", "score_is_the_weighted_sum", change("score = score + 1e-6")),
    ("scores", "score_is_the_weighted_sum", change("ppf = 0")),
    ("swap_decisions", "swaps_follow_the_rule", change(f"outcome = {Outcome.kept}, reason = NULL", SWAPPED)),
    (
        "swap_decisions",
        "swaps_follow_the_rule",
        change(f"outcome = {Outcome.kept}, reason = {Reason.no_substitute}", SWAPPED),
    ),
    ("swap_decisions", "swaps_follow_the_rule", change(f"outcome = {Outcome.swapped}, reason = 1", PLAIN)),
    ("swap_decisions", "swaps_follow_the_rule", change("threshold = 0")),
    ("swap_decisions", "substitutes_come_from_the_pool", change("substitute = 201", SWAPPED)),
    ("swap_decisions", "substitutes_come_from_the_pool", change("substitute = 204", SWAPPED)),
    ("weekly_recommendations", "plan_has_its_dose", change("days_bits = days_bits | 64")),
    ("weekly_recommendations", "plan_has_its_dose", f"DELETE FROM rows WHERE {FIRST}"),
    ("weekly_recommendations", "plan_has_its_dose", change("session_seconds = 60")),
    ("weekly_recommendations", "only_available_protocols", change("protocol_id = 208")),
    ("weekly_recommendations", "nothing_that_rests", change("protocol_id = 204")),
    ("weekly_recommendations", "orders_are_obeyed", change("days_bits = 4", f"{ORDERED} AND protocol_id = 207")),
    ("weekly_recommendations", "orders_are_obeyed", change("days_bits = 1", ORDERED)),
    ("weekly_recommendations", "orders_are_obeyed", change("session_seconds = 401", ORDERED)),
    ("weekly_recommendations", "orders_are_obeyed", change("protocol_id = 999", f"{ORDERED} AND protocol_id = 207")),
    ("weekly_recommendations", "orders_are_obeyed", f"INSERT INTO rows VALUES ('{week(2)}', 2, 999, 64, NULL, 300)"),
    ("weekly_recommendations", "orders_are_obeyed", change("patient_key = 5")),
    ("patient_weeks", "everyone_planned_or_held", change(f"branch = {Branch.held}")),
    ("patient_weeks", "everyone_planned_or_held", change(f"branch = {Branch.update}", HELD)),
    ("patient_weeks", "threshold_is_the_mean", change("threshold = threshold + 1e-6")),
]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Patient 1 has short sessions and a resting protocol, 2 has orders, 4 is held and 5 is paused."""
    clinic = Clinic(tmp_path_factory.mktemp("clinic")).typical()
    for row in clinic.rows["sessions"]:
        row["PRESCRIBED_SESSION_DURATION"] = 120 if row["PROTOCOL_ID"] == 201 else 180
    for number in (0, 1):
        clinic.prescribe("1", 204, day(number), adherence=0.6, ends=day(3))
    clinic.add("exclusions", "1", 208)
    clinic.add("orders", "2", days_off="Wed", protocols_per_day=1, protocols_per_week=2, session_seconds=400, keep=207)
    clinic.enrol("4", scores=None)
    clinic.enrol("5")
    clinic.add("orders", "5", pause=1)
    with clinic.write().opened(week(1), week(3)) as run:
        run.compute()
        yield run


def test_every_check_has_a_planted_fault():
    checks = {(name, check.name) for name, asset in ASSETS.items() if asset.group != "doubts" for check in asset.checks}
    assert {(name, check) for name, check, _ in FAULTS} == checks


@pytest.mark.parametrize(("name", "check", "fault"), FAULTS)
def test_a_planted_fault_fails_its_check_in_its_week_and_blocks_the_run(run, name, check, fault):
    asset, sound = ASSETS[name], run.rows(ASSETS[name])
    run.db.execute(f"CREATE OR REPLACE TEMP TABLE rows AS FROM {name}")
    assert run.db.execute(fault).fetchone()[0], "The fault changed no row"
    try:
        run.provide(asset, run.db.sql("FROM rows").to_arrow_table())
        (failed,) = (result for result in run.check(asset) if result.check == check and not result.passed)
        assert 0 < failed.violating <= failed.examined and failed.examples
        assert failed.week == (week(2) if asset.weekly else None)
        with pytest.raises(CdssError, match=f"The check {name}.{check} failed"):
            run.compute()
    finally:
        run.provide(asset, sound)
