"""Every check fails when a fault is planted in its stored table."""

import shutil

import duckdb
import pytest

from cdss_pipeline.engine.graph import STEPS, WEEKLY_STEPS, WeeklyStep
from cdss_pipeline.errors import CdssError
from cdss_pipeline.planning.outcomes import Branch, Outcome, Reason
from cdss_pipeline_tests.clinic import Clinic, day, week

ONE = f"week = '{week(2)}' AND patient_key = 1"
FIRST = "rowid = (SELECT min(rowid) FROM {table} WHERE " + ONE + ")"
SWAPPED = f"{ONE} AND outcome = {Outcome.swapped}"
FAULTS = [
    ("session_history", "adherence_in_range", "UPDATE {table} SET adherence = 0.5 WHERE NOT performed"),
    ("deficit_profiles", "deficits_in_range", "UPDATE {table} SET deficits = [0.1, 1.1, 0]"),
    ("protocol_similarity", "similarity_is_symmetric", "UPDATE {table} SET similarity = 0.01 WHERE rowid = 1"),
    *((step.table.name, "keys_are_unique", "INSERT INTO {table} FROM {table} WHERE " + FIRST) for step in WEEKLY_STEPS),
    ("scores", "keys_are_unique", "UPDATE {table} SET patient_key = 99 WHERE " + FIRST),
    ("due_patients", "enrolled_patients_accounted_for", "DELETE FROM {table} WHERE " + ONE),
    ("due_patients", "enrolled_patients_accounted_for", "UPDATE {table} SET plan_start = plan_start - 1 WHERE " + ONE),
    ("recent_adherence", "within_its_inputs", "UPDATE {table} SET recent_adherence = 1.001 WHERE " + FIRST),
    (
        "recent_adherence",
        "within_its_inputs",
        f"UPDATE {{table}} SET recent_adherence = 0.7 WHERE {ONE} AND protocol_id = 204",
    ),
    ("recent_adherence", "within_its_inputs", "DELETE FROM {table} WHERE " + FIRST),
    ("delta_dm", "finite_and_zero_when_flat", "UPDATE {table} SET delta_dm = 'inf' WHERE " + FIRST),
    (
        "delta_dm",
        "finite_and_zero_when_flat",
        f"UPDATE {{table}} SET delta_dm = 0.01 WHERE {ONE} AND protocol_id = 204",
    ),
    ("ppf", "in_range_and_sum_of_contributions", "UPDATE {table} SET ppf = ppf - 1e-6 WHERE " + FIRST),
    ("scores", "every_available_protocol_scored", "DELETE FROM {table} WHERE " + FIRST),
    (
        "scores",
        "every_available_protocol_scored",
        "INSERT INTO {table} SELECT * REPLACE (999 AS protocol_id) FROM {table} WHERE " + FIRST,
    ),
    ("scores", "score_is_the_weighted_sum", "UPDATE {table} SET score = score + 1e-6 WHERE " + FIRST),
    ("scores", "score_is_the_weighted_sum", "UPDATE {table} SET ppf = 0 WHERE " + FIRST),
    (
        "swap_decisions",
        "swaps_follow_the_rule",
        f"UPDATE {{table}} SET outcome = {Outcome.kept}, reason = NULL WHERE {SWAPPED}",
    ),
    (
        "swap_decisions",
        "swaps_follow_the_rule",
        f"UPDATE {{table}} SET outcome = {Outcome.kept}, reason = {Reason.no_substitute} WHERE {SWAPPED}",
    ),
    (
        "swap_decisions",
        "swaps_follow_the_rule",
        f"UPDATE {{table}} SET outcome = {Outcome.swapped}, reason = 1 WHERE {ONE}",
    ),
    ("swap_decisions", "swaps_follow_the_rule", "UPDATE {table} SET threshold = 0 WHERE " + FIRST),
    ("swap_decisions", "substitutes_come_from_the_pool", f"UPDATE {{table}} SET substitute = 201 WHERE {SWAPPED}"),
    (
        "weekly_recommendations",
        "plan_has_the_set_shape",
        "UPDATE {table} SET days_bits = days_bits | 64 WHERE " + FIRST,
    ),
    ("weekly_recommendations", "plan_has_the_set_shape", "DELETE FROM {table} WHERE " + FIRST),
    ("weekly_recommendations", "only_available_protocols", "UPDATE {table} SET protocol_id = 208 WHERE " + FIRST),
    ("patient_weeks", "everyone_planned_or_held", f"UPDATE {{table}} SET branch = {Branch.held} WHERE {ONE}"),
    ("patient_weeks", "threshold_is_the_mean", "UPDATE {table} SET threshold = threshold + 1e-6 WHERE " + ONE),
]
BY_NAME = {step.table.name: step for step in STEPS}


@pytest.fixture(scope="module")
def computed(tmp_path_factory):
    clinic = Clinic(tmp_path_factory.mktemp("clinic")).typical(patients="12345")
    for number in (0, 1):
        clinic.prescribe("1", 204, day(number), adherence=0.6)
    clinic.add("exclusions", "1", 208)
    return clinic.write().publish(week(1), week(3))


@pytest.fixture
def stored(computed, clinic):
    shutil.copytree(computed.folder, clinic.folder, dirs_exist_ok=True)
    return clinic


def plant(clinic, file, statement):
    (path,) = clinic.home.work.glob(f"*/{file}.duckdb")
    with duckdb.connect(path) as db:
        assert db.execute(statement).fetchone()[0], "The fault changed no row"


def test_every_check_has_a_planted_fault():
    planted = {(table, check) for table, check, _ in FAULTS} | {("due_patients", "export_is_current")}
    assert planted == {(step.table.name, invariant.name) for step in STEPS for invariant in step.invariants}


@pytest.mark.parametrize(("table", "check", "fault"), FAULTS)
def test_a_planted_fault_fails_its_check_in_its_week(stored, table, check, fault):
    step = BY_NAME[table]
    plant(stored, "weeks" if isinstance(step, WeeklyStep) else table, fault.format(table=table))
    with stored.opened(week(1), week(3)) as run:
        (failed,) = (result for result in run.check(step) if result.invariant.name == check and not result.passed)
        assert 0 < failed.violating <= failed.examined and failed.examples
        assert failed.week == week(2) or not isinstance(step, WeeklyStep)
        with pytest.raises(CdssError, match=f"{table}.* has not passed its checks"):
            run.publish(stored.home)


def test_a_stale_export_planted_in_the_stored_input(stored):
    plant(stored, "inputs", f"UPDATE newest_session SET day = '{day(13)}'")
    with stored.opened(week(1), week(3)) as run:
        failed = [
            (result.invariant.name, result.week) for result in run.check(BY_NAME["due_patients"]) if not result.passed
        ]
    assert failed == [("export_is_current", week(3))]


def test_rows_changed_since_their_checks_are_not_published(stored):
    plant(stored, "weeks", f"UPDATE scores SET score = 9 WHERE {ONE}")
    with stored.opened(week(2)) as run, pytest.raises(CdssError, match="score_is_the_weighted_sum failed"):
        run.publish(stored.home)
