"""Each publication's input is kept whole, and what is unchanged is kept once."""

import random
import re
from pathlib import Path

import pytest

from cdss_pipeline.home import Home
from cdss_pipeline.warehouse import keeping
from cdss_pipeline.warehouse.changes import changes
from cdss_pipeline.warehouse.draft import drafting
from cdss_pipeline.warehouse.input_tables import SESSIONS
from cdss_pipeline.warehouse.kept import kept_rows, lasting_rows
from cdss_pipeline.warehouse.kept_tables import KEPT
from cdss_pipeline.warehouse.results import open_results
from cdss_pipeline.warehouse.sql import scalar
from cdss_pipeline_tests.clinic import day, week


def keep(clinic):
    """Keeps the input and plans nothing. Returns its id and its rows."""
    with clinic.write().opened(week(0)) as run:
        run.read_inputs().findings.raise_errors()
        with drafting(run.db, clinic.home):
            input_id = keeping.keep_input(run.db, clinic.home, run.today)
        rows = {name: run.db.execute(f"{kept.table.readable()} ORDER BY ALL").fetchall() for name, kept in KEPT.items()}
    return input_id, rows


def kept(results, table, picks, **options):
    return results.db.execute(f"{kept_rows(results.db, results.home, table, picks, **options)} ORDER BY ALL").fetchall()


@pytest.mark.slow
def test_every_input_comes_back_as_it_was_read_after_random_edits(clinic, monkeypatch):
    monkeypatch.setattr(keeping, "ROWS_WORTH_A_FILE", 8)
    pick, sessions = random.Random(1), clinic.typical().rows["sessions"]
    edits = [
        lambda: clinic.prescribe(pick.choice("123"), 204, day(pick.randrange(35))),
        lambda: sessions.pop(pick.randrange(len(sessions))),
        lambda: pick.choice(sessions).update(DM_VALUE=pick.random()),
        lambda: pick.choice(sessions).update(PRESCRIPTION_ENDING_DATE=None),
        lambda: clinic.add("exclusions", "2", pick.randrange(201, 209), day(9)),
        lambda: pick.choice(clinic.rows["clinical_scores"]).update(VAS=pick.randrange(3)),
        lambda: clinic.enrol(f"0{pick.random()}"[:6].replace(".", "x")),
    ]
    inputs = {}
    for _ in range(5):
        inputs.update([keep(clinic)])
        for edit in pick.sample(edits * 2, 7):
            edit()
    assert list(inputs) == [1, 2, 3, 4, 5] and len(list(clinic.home.kept.iterdir())) > 2
    with open_results(clinic.home) as results:
        for input_id, tables in inputs.items():
            assert {name: kept(results, KEPT[name].table, input_id) for name in KEPT} == tables
        own = kept(results, SESSIONS, "FROM (VALUES ('1', 2), ('3', 5)) picks(patient_id, input_id)", since=day(7))
    wanted = [(*row, n) for patient, n in (("1", 2), ("3", 5)) for row in inputs[n]["sessions"] if row[2] == patient]
    assert own == sorted(row for row in wanted if row[5].date() >= day(7))

    manual = (Path(__file__).parents[2] / "docs" / "record.md").read_text(encoding="utf-8")
    _, exclusions, sessions = re.findall(r"```sql\n(.*?)```", manual, re.DOTALL)
    monkeypatch.chdir(clinic.home.path)
    prescriptions = sessions.replace("sessions", "prescriptions").replace("session_date", "starts")
    for name, query in (("exclusions", exclusions), ("sessions", sessions), ("prescriptions", prescriptions)):
        assert sorted(clinic.query(query)) == inputs[2][name] != []


def test_what_is_unchanged_is_stored_once_however_it_arrives(clinic):
    assert keep(clinic.typical())[0] == 1
    clinic.rows["sessions"].reverse()
    assert keep(clinic)[0] == 1
    clinic.prescribe("1", 204, day(16))
    clinic.enrol("0")  # Everyone's key changes.
    input_id, rows = keep(clinic)
    assert input_id == 2
    assert {name: clinic.value(f"SELECT count(*) FROM kept_{name}") for name in KEPT} == {
        name: len(table) for name, table in rows.items()
    }


@pytest.mark.parametrize("last_is_kept", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_changes_say_whose_input_differs_and_from_when(clinic, last_is_kept):
    keep(clinic.typical())
    clinic.prescribe("1", 204, day(23))
    keep(clinic)
    clinic.rows["sessions"][25]["DM_VALUE"] = 0.99
    clinic.add("exclusions", "3", 201, day(10))
    (clinic.data / "protocol_whitelist.yaml").write_text("recommendations: {allowed_protocols: [201, 202, 203, 204]}")
    if last_is_kept:
        keep(clinic)
    with clinic.write().opened(week(0)) as run:
        run.read_inputs()
        found = run.db.execute(changes(run.db, clinic.home, [1, 2])).fetchall()
    later = {("sessions", "2", week(1), False), ("exclusions", "3", day(10), True), ("whitelist", None, None, False)}
    earlier = {("sessions", "1", week(3), True), ("prescriptions", "1", week(3), True)}
    assert set(found) == {(2, *row) for row in later} | {(1, *row) for row in later | earlier}


@pytest.mark.slow
def test_a_year_of_weekly_runs_takes_at_most_twice_the_space_of_its_last_input(clinic, tmp_path):
    def size(home):
        return sum(file.stat().st_size for file in (home.published, *home.kept.glob("*")))

    pick = random.Random(1)
    for patient in map(str, range(20)):
        clinic.enrol(patient)
        for number in range(52 * 35):
            clinic.prescribe(patient, 201 + number % 5, day(number // 5), dm=pick.random())
    rows, weekly = keep(clinic)[1], Home(tmp_path / "weekly")
    with clinic.opened(week(0)) as run, weekly.turn(print):
        run.read_inputs()
        for monday in map(week, range(1, 53)):
            # As in RGS, a prescription is open until the next one is written.
            run.db.execute(
                f"""CREATE OR REPLACE TEMP VIEW sessions AS FROM memory.sessions WHERE session_date < '{monday}';
                CREATE OR REPLACE TEMP VIEW prescriptions AS
                SELECT * REPLACE (if(ends < '{monday}', ends, '2100-01-01') AS ends) FROM memory.prescriptions
                WHERE starts < '{monday}';
                DROP TABLE IF EXISTS sessions_digests; DROP TABLE IF EXISTS prescriptions_digests"""
            )
            with drafting(run.db, weekly):
                keeping.keep_input(run.db, weekly, monday)
    assert size(weekly) <= 2 * size(clinic.home)
    with open_results(weekly) as results:
        for name, times in (("sessions", 1), ("prescriptions", 2), ("patients", 1)):
            stored = scalar(results.db, f"SELECT count(*) FROM ({lasting_rows(results.db, weekly, KEPT[name])})")
            assert len(rows[name]) <= stored <= times * len(rows[name])
