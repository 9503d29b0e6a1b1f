"""Who gets plans, and whose row is whose."""

import re
from datetime import date

import pandas as pd
import pytest

from cdss_pipeline.settings import load_settings
from cdss_pipeline.sources.ingest import ingest
from cdss_pipeline.sources.tables.identities import loosely
from cdss_pipeline.warehouse.sql import connect
from cdss_pipeline_tests.clinic import day, week, write_csv
from cdss_pipeline_tests.sources.folders import rejections, take


def test_a_blank_recommend_is_a_yes_only_in_a_file_with_no_yes(clinic):
    (clinic.write().data / "patients.csv").unlink()
    for name, arms in {"north": {"1": None, "2": 0}, "south": {"3": None, "4": 1}}.items():
        rows = [{"PATIENT_ID": p, "START_DATE": day(0), "END_DATE": None, "RECOMMEND": arm} for p, arm in arms.items()]
        write_csv(clinic.data / f"patients/{name}.csv", rows)
    tables = clinic.read()[1]
    assert [row[0] for row in tables["patients"]] == ["1", "3", "4"]
    assert rejections(tables) == [("3", "RECOMMEND")]


def test_many_blanks_hold_their_patients_and_a_summary_row_is_nobody(clinic):
    for number in range(12):
        clinic.add("patients", number, day(0))
    clinic.add("patients", "Total (n=13)", None, None, 13)
    clinic.add("patients", "mean", day(0), None, 1)
    clinic.add("patients", "Average", None, None, 0.9), clinic.add("patients", "Exported on 31 January")
    clinic.add("patients", None, None, None, 13), clinic.add("clinical_scores", None, None, 300)
    tables = clinic.write().read()[1]
    assert {row[0] for row in tables["patients"]} == {*map(str, range(12)), "mean"}
    assert {column for _, column in rejections(tables)} == {"RECOMMEND"}


def test_partitions_by_a_column_that_is_read_are_one_export(clinic):
    for patient, arm in (("blank", None), ("both", "0"), ("both", "1"), ("yes", "1")):
        clinic.enrol(patient)["RECOMMEND"] = arm
    take(clinic.write(), "patients").to_parquet(clinic.data / "patients", partition_cols=["RECOMMEND"])
    assert set(rejections(clinic.read()[1])) == {("blank", "RECOMMEND"), ("both", "PATIENT_ID")}


def test_several_studies_must_be_chosen_among(clinic):
    for patient, study in (("1", "A"), ("2", "B"), ("3", "C"), ("4", None)):
        clinic.enrol(patient)["STUDY_ID"] = study
    assert re.search("several studies: A, B, C.*study_id", clinic.write().errors())
    clinic.settings["study_id"] = ["A", "C"]
    tables = clinic.write().read()[1]
    assert [(row[0], row[-1]) for row in tables["patients"]] == [("1", "A"), ("3", "C"), ("4", None)]
    assert rejections(tables) == [("4", "STUDY_ID")]


def test_an_id_in_another_spelling_holds_its_patient(clinic):
    misspelt = {"007": "7", "P16": "16", "9016": "9.016e3", "123456789012": "1.23E+11", "44": "44 (Ana)"}
    for patient in (*misspelt, "9001", "ab-03", "08", "8"):
        clinic.enrol(patient)
    for written in (*misspelt.values(), "8", "55"):
        clinic.add("exclusions", written, 201)
    clinic.add("clinical_scores", "AB3", day(0), 1)
    clinic.prescribe("9,001", 201, day(0))
    held = clinic.write().publish(week(1)).query("SELECT patient_id FROM patient_weeks WHERE branch = 'held'")
    assert {patient for (patient,) in held} == {*misspelt, "9001", "ab-03"}


@pytest.mark.parametrize("written", ["9,001", "9.001", "9 001", "'9001", "09001", "9,001.00", "9,001E+03", "９００１"])  # noqa: RUF001
def test_spellings_of_one_id(written):
    assert loosely(written) == loosely("9001") != loosely("901")


def test_a_far_start_date_or_a_line_break_holds_the_patient_and_forges_nothing(clinic, capsys):
    clinic.typical(patients=map(str, range(1, 13)), weeks=1)
    clinic.enrol("far")["START_DATE"] = date.max
    clinic.enrol("x\nThe input is sound.", end=date.max)
    clinic.add("exclusions", "y\rThe input is sound.", 201)
    clinic.add("clinical_scores", "1", day(0), "1\u2028The input is sound.")
    clinic.write().cli("validate")
    assert not [line for line in capsys.readouterr().out.splitlines() if line.startswith("The input is sound")]
    held = clinic.publish(week(1)).query("SELECT patient_id FROM patient_weeks WHERE branch = 'held' ORDER BY ALL")
    assert held == [("1",), ("far",), ("x\ufffdThe input is sound.",)]


def test_an_erased_patient_is_in_no_table_or_finding(clinic):
    clinic.typical(patients=["1", "Zq-77"]).enrol("Zq-77", scores=("bad",))["START_DATE"] = "bad"
    for written in ("Zq-77", "zq77", "Zq-77 (Ana)", "gone-88", "GONE-88"):
        clinic.add("exclusions", written, "bad"), clinic.add("orders", written, pause="bad")
    clinic.prescribe("ZQ 077", 201, day(0)), clinic.prescribe("Zq-77", "bad", day(0))
    with connect() as db:
        snapshot = ingest(
            db, clinic.write().data, load_settings(clinic.data), day(30), {"Zq-77", "gone-88"}.__contains__
        )
        shown = db.execute(
            "SELECT database_name || '.' || table_name FROM duckdb_tables() WHERE NOT temporary"
        ).fetchall()
        content = pd.concat(db.sql(f"FROM {table}").df().astype(str) for (table,) in shown).to_csv()
        assert db.execute("FROM patient_keys").fetchall() == [(1, "1")]
    assert snapshot.findings.found == []
    assert not re.search("zq|gone", content, re.IGNORECASE)
