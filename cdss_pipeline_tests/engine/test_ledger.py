"""Stored rows are used again only if they were made from what a run now has, and never unchecked."""

from dataclasses import replace

import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from cdss_pipeline.assets.scores import scores
from cdss_pipeline.engine import ledger
from cdss_pipeline.engine.graph import computed_assets
from cdss_pipeline.engine.publishing import publish
from cdss_pipeline.errors import CdssError
from cdss_pipeline_tests.clinic import Clinic, day, week


def stored(clinic, number=2):
    with clinic.write().opened(week(number)) as run:
        run.compute()
    return clinic


def spoil_the_stored_scores(clinic):
    rows = pq.read_table(path := clinic.home.work / "scores.parquet")
    pq.write_table(rows.set_column(rows.column_names.index("score"), "score", pc.add(rows["score"], 1)), path)


def test_stored_rows_are_used_and_checked_again_before_they_are_published(clinic):
    spoil_the_stored_scores(stored(clinic.typical()))
    with pytest.raises(CdssError, match="score_is_the_weighted_sum failed"):
        clinic.publish(week(2))
    assert not clinic.home.published.exists()


@pytest.mark.parametrize(
    "change",
    [
        lambda clinic: clinic.settings.update(alpha=0.1),
        lambda clinic: clinic.settings.update(amendments=[{"from": week(2), "alpha": 0.1}]),
        lambda clinic: clinic.rows["sessions"][0].update(ADHERENCE=0.1),
    ],
)
def test_rows_from_other_settings_or_input_are_never_published(tmp_path, change):
    used, fresh = stored(Clinic(tmp_path / "used").typical()), Clinic(tmp_path / "fresh").typical()
    for clinic in (used, fresh):
        change(clinic)
        clinic.write().publish(week(2))
    assert used.results() == fresh.results()


def test_rows_of_another_code_version_are_computed_again(clinic):
    spoil_the_stored_scores(stored(clinic.typical()))
    with clinic.opened(week(2)) as run:
        assert all(result.passed for result in run.check(replace(scores, code_version="next")))


def test_a_week_computed_before_its_day_is_not_published_as_it_was(clinic, clock):
    clock(day(18))
    stored(clinic.typical(), 3)
    clock(week(3))
    assert clinic.publish(week(3)).value("SELECT count(plan_id) FROM patient_weeks") == 3


def test_a_large_table_is_not_stored_and_is_computed_again(clinic, monkeypatch):
    monkeypatch.setattr(ledger, "LARGE_BYTES", 100)
    assert not len(pq.read_table(stored(clinic.typical()).home.work / "scores.parquet"))
    assert clinic.publish(week(2)).value("SELECT count(*) FROM scores") == 24


def test_a_damaged_working_file_is_computed_again(clinic):
    (stored(clinic.typical()).home.work / "scores.parquet").write_text("damaged")
    assert clinic.publish(week(2)).value("SELECT count(*) FROM scores") == 24


def test_an_asset_materialized_alone_brings_what_it_needs_and_no_more(clinic):
    with clinic.typical().write().opened(week(2)) as run:
        run.materialize(scores)
        assert len(run.rows(scores)) == 24
    written = {asset.name for asset in computed_assets() if (clinic.home.work / f"{asset.name}.parquet").exists()}
    assert {"session_history", "ppf", "scores"} <= written and "swap_decisions" not in written


def test_the_history_that_a_publication_frees_is_there_for_a_later_step(clinic):
    with clinic.typical().write().opened(week(2)) as run:
        publish(run, clinic.home)
        assert "session_history" not in run.contexts[0].tables
        assert [result.passed for result in run.check(scores)] == [True] * len(scores.checks)
