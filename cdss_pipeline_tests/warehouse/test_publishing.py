"""Nothing lost, nothing half-done."""

import json
import resource
import stat
import subprocess
import sys
from datetime import timedelta

import duckdb
import pytest

from cdss_pipeline import __version__
from cdss_pipeline.engine import publishing
from cdss_pipeline.engine.graph import layout
from cdss_pipeline.errors import CdssError
from cdss_pipeline.warehouse import keeping
from cdss_pipeline.warehouse.draft import amending
from cdss_pipeline.weeks import now
from cdss_pipeline_tests.clinic import RESULTS, week
from cdss_pipeline_tests.processes import CDSS
from cdss_pipeline_tests.warehouse.homes import damage, tables


def test_a_rerun_that_changes_nothing_adds_nothing(published):
    before, after = tables(published.home.published), tables(published.publish(week(2)).home.published)
    assert after["inputs"][0].pop("published_at") > before["inputs"][0].pop("published_at")
    assert after == before


def test_a_changed_plan_keeps_its_earlier_revision_whole(published):
    where = f"WHERE patient_id = '2' AND week = '{week(2)}'"
    before = {table: published.query(f"FROM {table} {where} ORDER BY ALL") for table in RESULTS}
    published.add("exclusions", "2", before["weekly_recommendations"][0][2], week(2))
    published.write().publish(week(1), week(2))

    assert published.query("SELECT week, patient_id FROM plan_revisions WHERE revision > 1") == [(week(2), "2")]
    for table, rows in before.items():
        assert published.query(f"SELECT * EXCLUDE (revision) FROM superseded_{table} ORDER BY ALL") == rows
    columns = "plan_id, run_id, made_at, input_fingerprint, input_id, software_version, settings"
    old, new = published.query(f"SELECT {columns} FROM plan_revisions {where} ORDER BY revision")
    assert all(a != b for a, b in zip(old[:5], new[:5], strict=True))
    assert (new[5], json.loads(new[6])["protocols_per_week"]) == (__version__, 3)

    published.rows["exclusions"].clear()
    assert published.write().publish(week(2)).value(f"SELECT plan_id FROM patient_weeks {where}") == old[0]


def test_a_plan_id_depends_on_the_plan_alone(clinic):
    clinic.enrol("1")
    # Rows already staged are recognised by their id, so it must be the same in every release.
    assert (
        clinic.write().publish(week(0)).value("SELECT plan_id FROM patient_weeks")
        == "32325a1c-5743-8b11-872f-b7cc31f080bb"
    )


@pytest.mark.slow
def test_a_patient_who_leaves_the_input_is_withdrawn_and_stays_in_the_audit(published):
    del published.rows["patients"][0]
    published.write().publish(week(2))
    assert published.query("SELECT week FROM patient_weeks WHERE patient_id = '1'") == [(week(1),)]
    revisions = (
        f"SELECT plan_id IS NULL FROM plan_revisions WHERE patient_id = '1' AND week = '{week(2)}' ORDER BY revision"
    )
    assert published.query(revisions) == [(False,), (True,)]
    assert published.cli("reproduce", "1") == 0


def test_a_folder_with_someone_elses_work_is_not_taken_for_a_home(clinic, capsys):
    (clinic.home.work / "thesis").mkdir(parents=True)
    assert clinic.typical().write().cli("run") == 1
    assert "a folder of its own" in capsys.readouterr().err and (clinic.home.work / "thesis").exists()


@pytest.mark.slow
def test_a_failure_while_publishing_leaves_the_old_record_and_the_next_run_sweeps_up(published, monkeypatch):
    before = published.home.published.read_bytes()
    published.prescribe("1", 204, week(1))
    monkeypatch.setattr(keeping, "ROWS_WORTH_A_FILE", 1)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(publishing, "write_results", lambda *_: 1 / 0)
        published.write().publish(week(2))
    assert published.home.published.read_bytes() == before and len(list(published.home.kept.iterdir())) == 4
    listed = published.publish(week(2)).query("SELECT file FROM kept_files")
    assert {(file.name,) for file in published.home.kept.iterdir()} == set(listed) and len(listed) == 4


@pytest.mark.slow
@pytest.mark.parametrize("limit", [20_000, 3_000_000])
def test_a_full_disk_gives_a_plain_error_and_the_next_run_works(published, limit):
    before = published.results()
    result = subprocess.run(
        [*CDSS, "run", published.data, "--week", str(week(3)), "--home", published.home.path],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1 and "disk space" in result.stderr and "Traceback" not in result.stderr, result.stderr
    assert published.results() == before
    assert published.cli("run", "--week", week(3)) == 0


@pytest.mark.slow
def test_an_open_notebook_neither_blocks_a_run_nor_sees_it_until_it_attaches_the_file(published):
    notebook = """if True:
        import duckdb, sys
        db = duckdb.connect(sys.argv[1], read_only=True); print(flush=True); input()
        again, attached = duckdb.connect(sys.argv[1], read_only=True), duckdb.connect()
        attached.execute(f"ATTACH '{sys.argv[1]}' AS results (READ_ONLY); USE results")
        weeks = 'SELECT count(DISTINCT week) FROM scores'
        print(*(each.execute(weeks).fetchone()[0] for each in (db, again, attached)))"""
    command = [sys.executable, "-c", notebook, published.home.published]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as reader:
        reader.stdout.readline()
        published.publish(week(3))
        assert reader.communicate("\n")[0] == "2 2 3\n"


@pytest.mark.slow
def test_a_reader_who_pairs_the_old_header_with_the_new_file_gets_the_old_results(published, tmp_path):
    """If a release of DuckDB fails this, its pin cannot move."""
    path, paired, sizes = published.home.published, tmp_path / "paired.duckdb", []
    filling = "INSERT INTO stagings (note) SELECT md5(i::VARCHAR) FROM range(150_000) t(i)"
    for change in (filling, "DELETE FROM stagings", "DELETE FROM scores", "DELETE FROM patient_weeks"):
        old = path.read_bytes()
        paired.write_bytes(old)
        before = digests(paired)
        with amending(published.home) as db:
            db.execute(change)
        paired.write_bytes(old[:12288] + path.read_bytes()[12288:])
        assert digests(paired) == before != digests(path)
        sizes.append(path.stat().st_size)
    assert sizes == sorted(sizes)


def digests(path):
    with duckdb.connect() as db:
        db.execute(f"ATTACH '{path}' AS stored (READ_ONLY); USE stored")
        query = " UNION ALL ".join(f"SELECT '{t.name}', sum(hash(t)) FROM {t.name} t" for t in layout().stored)
        return dict(db.execute(query).fetchall())


def test_the_file_holds_what_is_declared_in_the_format_of_duckdb_1(published):
    with duckdb.connect(published.home.published, read_only=True) as db:
        version = db.execute("SELECT tags['storage_version'] FROM duckdb_databases() WHERE NOT internal").fetchone()
        assert version == ("v1.0.0+",)
        for table in (*layout().stored, *layout().views):
            described = db.execute(f"DESCRIBE {table.name}").fetchall()
            assert [row[:2] for row in described] == [(column.name, column.type) for column in table.columns]


def test_the_home_is_private_and_a_newer_one_is_refused(published_once, published, capsys):
    assert stat.S_IMODE(published_once.home.path.stat().st_mode) == 0o700
    (published.home.path / "format_version").write_text("3\n")
    for command in (["run"], ["status"], ["explain", "1"], ["reproduce"], ["erase", "1", "--reason", "x", "--yes"]):
        assert published.cli(*command) == 1
        assert "format version '3'" in capsys.readouterr().err


@pytest.mark.parametrize("harm", ["lost", "header", "block", "last block", "cut", "input lost", "input damaged"])
def test_a_home_that_has_lost_or_damaged_a_file_is_refused_by_name(published, harm, capsys):
    file = next(published.home.kept.iterdir()) if "input" in harm else published.home.published
    size = file.stat().st_size
    if "lost" in harm:
        file.unlink()
    elif harm == "cut":
        file.chmod(0o600)
        file.write_bytes(file.read_bytes()[: size // 2])
    else:
        damage(file, {"header": 4200, "last block": size - 100}.get(harm, size // 2))
    before = file.exists() and file.read_bytes()
    for command in (["run"], ["reproduce"], ["backup", "--out", published.folder / "backup"]):
        assert published.cli(*command) == 1
        said = capsys.readouterr().err
        assert str(file) in said and "from a backup" in said, said
    assert (file.exists() and file.read_bytes()) == before


def test_a_run_whose_clock_is_behind_the_last_publication_is_refused(published, clock):
    before = published.home.published.read_bytes()
    clock(now() - timedelta(hours=2))
    with pytest.raises(CdssError, match=r"clock says .* before the last publication"):
        published.publish(week(2))
    assert published.home.published.read_bytes() == before


def test_a_home_that_is_started_afresh_keeps_only_what_is_not_its_own(published, capsys):
    (published.home.path / "notes.txt").write_text("mine")
    published.home.discard_results()
    assert {part.name for part in published.home.path.iterdir()} == {"notes.txt", "format_version", "run.lock"}
    with amending(published.home):
        pass
    assert published.cli("explain", "1") == 1 and "Nothing is published" in capsys.readouterr().err
