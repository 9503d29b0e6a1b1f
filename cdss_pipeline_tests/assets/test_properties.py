"""The engine against the plain reference, and against itself."""

import math
import random
from datetime import date

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from cdss_pipeline.assets.common import prescribed
from cdss_pipeline.engine import batch, context
from cdss_pipeline.settings import load_settings
from cdss_pipeline.warehouse import work
from cdss_pipeline.weeks import Weeks
from cdss_pipeline_tests.clinic import week
from cdss_pipeline_tests.reference import reference_tables
from cdss_pipeline_tests.strategies import WEEKS, random_clinic, seeds

ALL_WEEKS = Weeks(week(0), week(WEEKS))


def differences(clinic, weeks):
    """Where what is published is not what the reference gives."""

    def keyed(rows):
        return {(str(row["week"]), row["patient_id"], row.get("protocol_id")): row for row in rows}

    for table, rows in reference_tables(clinic.data, load_settings(clinic.data), weeks, date.today()).items():
        found, wanted = keyed(row for (row,) in clinic.query(f"SELECT entry FROM {table} entry")), keyed(rows)
        if table == "weekly_doses":  # The reference gives none for a patient who gets no plan.
            found = {key: row for key, row in found.items() if key in wanted}
        yield from ((table, key, "extra" if key in found else "missing") for key in found.keys() ^ wanted.keys())
        for key in found.keys() & wanted.keys():
            for column, want in wanted[key].items():
                got = sorted(found[key][column]) if column == "flags" else found[key][column]
                if isinstance(want, float):
                    want = None if math.isnan(want) else pytest.approx(want, abs=1e-10)
                if got != want:
                    yield table, key, f"{column} is {got}, not {want}"


def assert_matches_reference(folder, seed, weeks=ALL_WEEKS):
    clinic = random_clinic(folder, seed).write().publish(weeks.first, weeks.last)
    assert list(differences(clinic, weeks)) == []
    assert not clinic.query(
        """FROM scores LEFT JOIN (SELECT week, patient_id, protocol_id, sum(contribution) AS total
        FROM ppf_contributions GROUP BY ALL) USING (week, patient_id, protocol_id)
        WHERE (abs(ppf - total) < 1e-12) IS NOT TRUE"""
    )


@settings(max_examples=3, phases=[Phase.generate])  # A seed does not shrink.
@given(seed=st.integers(0, 2**32))
def test_engine_matches_the_reference(tmp_path_factory, seed):
    assert_matches_reference(tmp_path_factory.mktemp("clinic"), seed)


@seeds(1, slow=range(2, 26))
def test_and_so_do_the_last_weeks_alone(tmp_path, seed):
    """For these the engine reads only as far back as can matter."""
    assert_matches_reference(tmp_path, seed, Weeks(week(WEEKS - seed % 4), week(WEEKS)))


@seeds(2, slow=range(3, 8))
def test_later_rows_change_nothing(tmp_path_factory, seed):
    number = 1 + seed % (WEEKS - 1)
    full, early = (random_clinic(tmp_path_factory.mktemp("clinic"), seed, week_anchor="monday") for _ in range(2))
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


@seeds(8, slow=range(9, 13))
def test_row_order_changes_nothing(tmp_path_factory, seed):
    ordered, shuffled = (random_clinic(tmp_path_factory.mktemp("clinic"), seed) for _ in range(2))
    for table in ("sessions", "patients", "exclusions", "protocol_attributes"):
        random.Random(seed).shuffle(shuffled.rows[table])
    # Of two assessments on one date the later row wins, so those keep their order.
    shuffled.rows["clinical_scores"].sort(key=lambda row: str(row["EVALUATION_DATE"]), reverse=True)
    assert (
        shuffled.write().publish(week(0), week(WEEKS)).results()
        == ordered.write().publish(week(0), week(WEEKS)).results()
    )


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(13, 19))
def test_splitting_the_work_and_holding_the_input_on_disk_change_nothing(tmp_path_factory, seed):
    cut = seed % WEEKS
    whole, split = (random_clinic(tmp_path_factory.mktemp("clinic"), seed).write() for _ in range(2))
    whole.publish(week(0), week(WEEKS))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batch, "BATCH_SIZE", 300)
        patch.setattr(context, "ROWS_AT_ONCE", 100)
        patch.setattr(work, "ROWS_IN_MEMORY", 0)
        patch.setattr(prescribed, "_ROWS_IN_A_PART", 20)
        split.publish(week(cut + 1), week(WEEKS)).publish(week(0), week(cut))
    assert split.results() == whole.results()
