import json

import openpyxl
import pandas as pd
from fhir.resources.R4B.careplan import CarePlan

from cdss_pipeline_tests.clinic import day, week
from cdss_pipeline_tests.outputs.conftest import HOSTILE_NAME

LATEST = f"week = '{week(3)}'"


def test_the_three_table_formats_hold_the_same_and_no_formula(ward, tmp_path):
    for form in ("csv", "parquet", "xlsx"):
        assert ward.cli("export", form, "--out", tmp_path) == 0
    scores = [row[0] for row in ward.query(f"SELECT score FROM scores WHERE {LATEST} ORDER BY patient_id, protocol_id")]
    (book,) = tmp_path.glob("*.xlsx")
    for table, name in (
        (pd.read_csv(tmp_path / "scores.csv"), "'" + HOSTILE_NAME),
        (pd.read_parquet(tmp_path / "scores.parquet"), HOSTILE_NAME),
        (pd.read_excel(book, "scores", engine="openpyxl"), HOSTILE_NAME),
    ):
        assert table.score.round(12).tolist() == pd.Series(scores).round(12).tolist() and table.protocol_name[0] == name
    assert "f" not in {cell.data_type for sheet in openpyxl.load_workbook(book) for row in sheet for cell in row}
    assert (tmp_path / "rejected_rows.csv").read_text(encoding="utf-8-sig").count("\n") == 1


def test_rgs_rows(ward, tmp_path):
    assert ward.cli("export", "rgs", "--out", tmp_path) == 0
    staging = pd.read_csv(tmp_path / "prescription_staging.csv").set_index("PATIENT_ID")
    assert staging.groupby(level=0).size().tolist() == [6] * 5
    first = staging.loc["late", ["STARTING_DATE", "ENDING_DATE", "WEEKS_SINCE_START", "STATUS"]].iloc[0]
    assert first.tolist() == [f"{day(22)} 00:00:00", f"{week(4)} 00:00:00", 0, "PENDING"]
    metrics = pd.read_csv(tmp_path / "recsys_metrics.csv").query("PATIENT_ID == 'skipped' and PROTOCOL_ID == 201")
    values = metrics.set_index("METRIC_KEY").METRIC_VALUE
    assert len(values) == 7 and values[["total_usage", "usage_week", "total_prescribed_sessions"]].tolist() == [0, 0, 1]


def test_care_plans_are_valid_fhir_with_stable_ids(ward, tmp_path):
    assert ward.cli("export", "fhir", "--out", tmp_path) == 0
    lines = (tmp_path / "CarePlan.ndjson").read_text().splitlines()
    plans = {plan.subject.identifier.value: plan for plan in map(CarePlan.model_validate, map(json.loads, lines))}
    assert {patient: plan.id for patient, plan in plans.items()} == dict(
        ward.query(f"SELECT patient_id, plan_id FROM patient_weeks WHERE {LATEST} AND branch <> 'held'")
    )
    repeats = {int(a.detail.code.coding[0].code): a.detail.scheduledTiming.repeat for a in plans["1"].activity}
    expected = ward.query(f"SELECT protocol_id, days FROM weekly_recommendations WHERE {LATEST} AND patient_id = '1'")
    assert {key: repeat.dayOfWeek for key, repeat in repeats.items()} == {
        p: [["mon", "tue", "wed"][d] for d in days] for p, days in expected
    }
    assert plans["1"].intent == "proposal" and {(r.duration, r.durationUnit) for r in repeats.values()} == {(300, "s")}
