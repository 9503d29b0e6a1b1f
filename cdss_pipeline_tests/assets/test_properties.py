"""The engine against the plain reference, and against itself."""

import random
from datetime import date

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from cdss_pipeline.settings import load_settings
from cdss_pipeline.steps import batch
from cdss_pipeline.weeks import Weeks
from cdss_pipeline_tests.clinic import week
from cdss_pipeline_tests.reference import reference_tables
from cdss_pipeline_tests.strategies import WEEKS, any_settings, random_clinic, seeds

ALL_WEEKS = Weeks(week(0), week(WEEKS))
COMPARED = {
    "patient_weeks": "plan_start, branch, threshold",
    "scores": "protocol_id, recent_adherence, delta_dm, ppf, score, usage",
    "swap_decisions": "protocol_id, outcome, reason, substitute",
    "weekly_recommendations": "protocol_id, days, replaces",
}


def examples(number):
    return settings(max_examples=number, phases=[Phase.generate])  # A seed does not shrink.


def assert_matches_reference(clinic, weeks):
    expected = reference_tables(clinic.data, load_settings(clinic.data), weeks, date.today())
    for table, columns in COMPARED.items():
        found = clinic.query(f"SELECT week, patient_id, {columns} FROM {table} ORDER BY 1, 2, 3")
        wanted = sorted(expected[table], key=lambda row: row[:3])
        assert [row[:3] for row in found] == [row[:3] for row in wanted], table
        for got, want in zip(found, wanted, strict=True):
            numbers = [pytest.approx(value, abs=1e-10) if isinstance(value, float) else value for value in want]
            assert list(got) == [None if value != value else n for value, n in zip(want, numbers, strict=True)], table


@examples(15)
@given(seed=seeds, chosen=any_settings())
def test_engine_matches_the_reference(tmp_path_factory, seed, chosen):
    clinic = random_clinic(tmp_path_factory.mktemp("clinic"), seed, chosen).write().publish(week(0), week(WEEKS))
    assert_matches_reference(clinic, ALL_WEEKS)
    assert not clinic.query(
        """FROM scores LEFT JOIN (SELECT week, patient_id, protocol_id, sum(contribution) AS total
        FROM ppf_contributions GROUP BY ALL) USING (week, patient_id, protocol_id)
        WHERE (abs(ppf - total) < 1e-12) IS NOT TRUE"""
    )


@examples(4)
@given(seed=seeds, chosen=any_settings(), number=st.integers(1, WEEKS - 1))
def test_later_rows_change_nothing(tmp_path_factory, seed, chosen, number):
    chosen = chosen | {"week_anchor": "monday"}
    full, early = (random_clinic(tmp_path_factory.mktemp("clinic"), seed, chosen) for _ in range(2))
    cut = str(week(number))
    # A first plan can start later in the week, and reads the assessments up to its own day.
    starts = {row["PATIENT_ID"]: max(cut, str(row["START_DATE"])) for row in early.rows["patients"]}
    early.rows["clinical_scores"] = [
        row for row in early.rows["clinical_scores"] if str(row["EVALUATION_DATE"] or "") <= starts[row["PATIENT_ID"]]
    ]
    for row in early.rows["sessions"]:
        if (row["SESSION_DATE"] or "") >= cut:
            row.update(dict.fromkeys(["SESSION_ID", "SESSION_DATE", "STATUS", "ADHERENCE", "DM_VALUE"]))
    early.rows["sessions"] = [
        row
        for row in early.rows["sessions"]
        if str(row["PRESCRIPTION_STARTING_DATE"] or "") < cut or row["SESSION_DATE"]
    ]
    assert early.write().publish(week(number)).results() == full.write().publish(week(number)).results()


@examples(4)
@given(seed=seeds, chosen=any_settings())
def test_row_order_changes_nothing(tmp_path_factory, seed, chosen):
    ordered, shuffled = (random_clinic(tmp_path_factory.mktemp("clinic"), seed, chosen) for _ in range(2))
    for table in ("sessions", "patients", "exclusions", "protocol_attributes"):
        random.Random(seed).shuffle(shuffled.rows[table])
    # Of two assessments on one date the later row wins, so those keep their order.
    shuffled.rows["clinical_scores"].sort(key=lambda row: str(row["EVALUATION_DATE"]), reverse=True)
    assert (
        shuffled.write().publish(week(0), week(WEEKS)).results()
        == ordered.write().publish(week(0), week(WEEKS)).results()
    )


@examples(4)
@given(seed=seeds, chosen=any_settings(), cut=st.integers(0, WEEKS - 1))
def test_the_split_into_ranges_and_batches_changes_nothing(tmp_path_factory, seed, chosen, cut):
    whole, split = (random_clinic(tmp_path_factory.mktemp("clinic"), seed, chosen).write() for _ in range(2))
    whole.publish(week(0), week(WEEKS))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batch, "BATCH_SIZE", 300)
        split.publish(week(cut + 1), week(WEEKS)).publish(week(0), week(cut))
    assert split.results() == whole.results()
