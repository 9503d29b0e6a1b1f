"""A home of release 0.1.0 opens whole."""

import shutil

import duckdb
import pytest

from cdss_pipeline.errors import CdssError
from cdss_pipeline.warehouse import draft
from cdss_pipeline.warehouse.results import open_results
from cdss_pipeline.warehouse.sql import column
from cdss_pipeline_tests.clinic import week
from cdss_pipeline_tests.warehouse.homes import damage, format_1, tables, traces

PLAN_IDS = "SELECT week, patient_id, plan_id FROM patient_weeks ORDER BY ALL"


@pytest.fixture
def old(tmp_path):
    return format_1(tmp_path)


def migrate(clinic):
    with draft.amending(clinic.home):
        pass


def as_read(clinic):
    with open_results(clinic.home) as results:
        return {name: results.records(f"FROM {name} ORDER BY ALL") for name in column(results.db, "SHOW TABLES")}


def files(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_migration_keeps_every_row_and_page_and_readers_see_the_same_before_it(old):
    stored, pages, before = tables(old.home.published), files(old.home.reports), as_read(old)
    migrate(old)
    after = tables(old.home.published)
    for name, rows in stored.items():
        assert [{key: row[key] for key in rows[0]} for row in after[name]] == rows != []
    assert as_read(old) == before
    assert files(old.home.reports) == pages
    assert not old.home.format_1_history.exists() and list(old.home.work.iterdir()) == []
    assert (old.home.path / "format_version").read_text() == "2\n"

    for earlier in ("", "superseded_"):
        assert {row["session_seconds"] for row in after[f"{earlier}weekly_recommendations"]} == {240}
    assert {(row["planned_sessions"], row["planned_minutes"]) for row in after["patient_weeks"]} == {(6, 24), (0, 0)}
    assert all(row["proposed_minutes"] == 4 * row["proposed_sessions"] for row in after["concordance"])


@pytest.mark.parametrize("step", ["fill_new_columns", "replace_durably", "_sweep"])
@pytest.mark.slow
def test_a_migration_that_is_cut_off_loses_nothing(old, monkeypatch, step):
    before = as_read(old)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(draft, step, lambda *_: 1 / 0)
        migrate(old)
    assert as_read(old) == before
    migrate(old)
    assert as_read(old) == before and not old.home.format_1_history.exists()


def test_commands_that_only_read_work_and_change_nothing(old, capsys):
    before = files(old.home.path)
    plan_id = old.value("SELECT plan_id FROM patient_weeks WHERE patient_id = '2' AND week = '2026-01-26'")
    assert old.cli("explain", "2", "--json") == 0
    assert plan_id in capsys.readouterr().out
    for command in (["report"], ["export", "csv"], ["backup"]):
        assert old.cli(*command, "--out", old.folder / command[0]) == 0
    assert old.cli("reproduce", "2") == 1
    assert "Older than kept input: 2 (revision 2)" in capsys.readouterr().out
    assert files(old.home.path) == before

    as_it_was = as_read(old)
    shutil.rmtree(old.home.path)
    (old.folder / "backup").rename(old.home.path)
    assert as_read(old) == as_it_was


def test_a_rerun_with_the_old_rules_keeps_the_plan_ids(old):
    before = old.query(PLAN_IDS)
    with (old.data / "cdss.yaml").open("a") as settings:
        settings.write("dose: standard\nrest_weeks: 1\n")
    assert old.publish(week(0), week(3)).query(PLAN_IDS) == before
    assert old.value("SELECT count(*) FROM plan_revisions WHERE input_id IS NULL") == 20
    assert old.cli("reproduce") == 0


def test_damage_is_found_though_it_has_no_checksum(old):
    with duckdb.connect(old.home.published, read_only=True) as db:
        (block,) = db.execute("SELECT max(block_id) FROM pragma_storage_info('superseded_scores')").fetchone()
    damage(old.home.published, 12288 + 262144 * block + 100)
    with pytest.raises(CdssError, match=r"cdss\.duckdb cannot be read"):
        migrate(old)


@pytest.mark.slow
def test_a_patient_can_be_erased_from_it(old):
    assert {"history.duckdb", "reports/2026-01-12/index.html"} < set(traces(old.home, "unassessed"))
    assert old.cli("erase", "unassessed", "--reason", "Consent withdrawn", "--yes") == 0
    assert traces(old.home, "unassessed") == []
