"""Nothing lost, nothing half-done."""

import json
import resource
import stat
import subprocess
import sys

import duckdb
import pytest

from cdss_pipeline import __version__
from cdss_pipeline.engine import run as run_module
from cdss_pipeline.engine.graph import STEPS, WEEKLY_STEPS
from cdss_pipeline.errors import CdssError
from cdss_pipeline.warehouse.published_tables import PUBLISHED_TABLES
from cdss_pipeline_tests.clinic import RESULTS, day, week
from cdss_pipeline_tests.processes import CDSS


@pytest.fixture
def published(clinic):
    return clinic.typical().write().publish(week(1), week(2))


def test_a_rerun_that_changes_nothing_adds_nothing(published):
    before = published.home.published.read_bytes()
    assert published.publish(week(1), week(2)).publish(week(2)).home.published.read_bytes() == before


def test_a_changed_plan_keeps_its_earlier_revision_whole(published):
    where = f"WHERE patient_id = '2' AND week = '{week(2)}'"
    before = {table: published.query(f"FROM {table} {where} ORDER BY ALL") for table in RESULTS}
    published.add("exclusions", "2", before["weekly_recommendations"][0][2], week(2))
    published.write().publish(week(1), week(2))

    assert published.query("SELECT week, patient_id FROM plan_revisions WHERE revision > 1") == [(week(2), "2")]
    for table, rows in before.items():
        assert published.query(f"SELECT * EXCLUDE (revision) FROM superseded_{table} ORDER BY ALL") == rows
    columns = "plan_id, run_id, made_at, input_fingerprint, software_version, settings"
    old, new = published.query(f"SELECT {columns} FROM plan_revisions {where} ORDER BY revision")
    assert all(a != b for a, b in zip(old[:4], new[:4], strict=True))
    assert (new[4], json.loads(new[5])["protocols_per_week"]) == (__version__, 3)

    published.rows["exclusions"].clear()
    assert published.write().publish(week(2)).value(f"SELECT plan_id FROM patient_weeks {where}") == old[0]


def test_a_plan_id_depends_on_the_plan_alone(clinic):
    clinic.enrol("1")
    # Rows already staged are recognised by their id, so it must be the same in every release.
    assert (
        clinic.write().publish(week(0)).value("SELECT plan_id FROM patient_weeks")
        == "32325a1c-5743-8b11-872f-b7cc31f080bb"
    )


def test_a_patient_who_leaves_the_input_is_withdrawn_and_stays_in_the_audit(published):
    del published.rows["patients"][0]
    published.write().publish(week(2))
    assert published.query("SELECT week FROM patient_weeks WHERE patient_id = '1'") == [(week(1),)]
    revisions = (
        f"SELECT plan_id IS NULL FROM plan_revisions WHERE patient_id = '1' AND week = '{week(2)}' ORDER BY revision"
    )
    assert published.query(revisions) == [(False,), (True,)]


def test_each_asset_can_be_materialized_alone_from_its_stored_upstreams(published):
    before = published.results()
    for step in STEPS:
        with published.opened(week(2)) as run:
            run.materialize(step)
            assert all(result.passed for result in run.check(step))
    with published.opened(week(1), week(2)) as run:
        assert run.publish(published.home) == {week(1): 0, week(2): 0}
    assert published.results() == before
    with published.opened(week(3)) as run, pytest.raises(CdssError, match=f"due_patients for week {week(3)} is not"):
        run.materialize(WEEKLY_STEPS[-1])


def test_part_of_the_graph_never_publishes_plans_that_disagree_with_their_scores(published):
    before = published.results()
    published.rows["sessions"][0]["ADHERENCE"] = 0.1
    with published.write().opened(week(2)) as run:
        run.compute(STEPS[:-3])
        with pytest.raises(CdssError, match="Nothing was published: swap_decisions, weekly_recommendations"):
            run.publish(published.home)
    assert published.results() == before


def test_a_week_computed_before_its_day_is_not_published_as_complete(clinic, clock):
    clock(day(18))
    clinic.typical().write().publish(week(3))
    clock(week(3))
    with clinic.opened(week(3)) as run, pytest.raises(CdssError, match="due_patients came from another day"):
        run.publish(clinic.home)


def test_a_folder_with_someone_elses_work_is_not_taken_for_a_home(clinic, capsys):
    (clinic.home.work / "thesis").mkdir(parents=True)
    assert clinic.typical().write().cli("run") == 1
    assert "a folder of its own" in capsys.readouterr().err and (clinic.home.work / "thesis").exists()


def test_another_cohort_does_not_withdraw_a_homes_plans(clinic):
    before = clinic.typical(patients="12345").write().publish(week(1)).results()
    clinic.rows["patients"].clear()
    with pytest.raises(CdssError, match="the input has none of them"):
        clinic.typical(patients="abc").write().publish(week(1))
    assert clinic.results() == before


def test_a_failure_while_publishing_leaves_the_old_results(published, monkeypatch):
    before = published.results()
    published.settings["alpha"] = 0.1
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(run_module, "write_concordance", lambda *_: 1 / 0)
        published.write().publish(week(1), week(3))
    assert published.results() == before
    assert published.publish(week(1), week(3)).results() != before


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


def test_an_open_notebook_neither_blocks_a_run_nor_sees_it(published):
    notebook = (
        "import duckdb, sys; db = duckdb.connect(sys.argv[1], read_only=True); print(flush=True); input();"
        "print(db.execute('SELECT count(DISTINCT week) FROM scores').fetchone()[0])"
    )
    command = [sys.executable, "-c", notebook, published.home.published]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as reader:
        reader.stdout.readline()
        assert published.publish(week(3)).value("SELECT count(DISTINCT week) FROM scores") == 3
        assert reader.communicate("\n")[0] == "2\n"


def test_a_reader_who_pairs_the_old_header_with_the_new_file_gets_the_old_results(published):
    path = published.home.published
    for weight in range(2, 7):
        header, before = path.read_bytes()[:12288], published.results()
        published.settings["weights"] = [1, 1, weight]
        new = published.write().publish(week(1), week(2)).home.published.read_bytes()
        path.chmod(0o600)
        path.write_bytes(header + new[12288:])
        assert published.results() == before
        path.write_bytes(new)


def test_the_file_holds_what_is_declared_in_the_format_of_duckdb_1(published):
    with duckdb.connect(published.home.published, read_only=True) as db:
        assert db.execute("SELECT tags['storage_version'] FROM duckdb_databases() WHERE NOT internal").fetchone() == (
            "v1.0.0+",
        )
        for table in PUBLISHED_TABLES:
            assert [row[:2] for row in db.execute(f"DESCRIBE {table.name}").fetchall()] == [
                (c.name, c.type) for c in table.columns
            ]


def test_the_home_is_private_and_a_newer_one_is_refused(published, capsys):
    assert stat.S_IMODE(published.home.path.stat().st_mode) == 0o700
    (published.home.path / "format_version").write_text("2\n")
    for command in (["run"], ["status"], ["explain", "1"]):
        assert published.cli(*command) == 1
        assert "format version '2'" in capsys.readouterr().err


def test_concordance_judges_the_proposal_as_it_stood_when_its_week_began(clinic, clock):
    for patient in ("followed", "changed", "ignored"):
        clinic.enrol(patient)
    clock(week(0))
    proposed = (
        clinic.write()
        .publish(week(0))
        .query("SELECT patient_id, protocol_id, unnest(days) FROM weekly_recommendations")
    )
    for patient, protocol, number in proposed:
        if patient != "ignored":
            clinic.prescribe(patient, protocol, day(number))
    clinic.prescribe("changed", 999, day(4))
    clock(day(3))
    clinic.add("exclusions", "followed", proposed[0][1], day(3))
    assert clinic.write().publish(week(0)).query("FROM concordance") == []
    clock(week(1))
    assert clinic.publish(week(1)).query("SELECT * EXCLUDE (week) FROM concordance ORDER BY ALL") == [
        ("changed", 1, True, 3, 4, 3, 6, 7, 6, False),
        ("followed", 1, True, 3, 3, 3, 6, 6, 6, True),
        ("ignored", 1, True, 3, 0, 0, 6, 0, 0, False),
    ]
    assert clinic.query("SELECT patients, followed, shared_sessions FROM cohort_concordance") == [(3, 1, 12)]
