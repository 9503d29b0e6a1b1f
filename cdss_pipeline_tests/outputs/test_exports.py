import json
import os
import stat
from datetime import datetime

import duckdb
import openpyxl
import pandas as pd
import pytest
import time_machine
from fhir.resources.R4B.careplan import CarePlan

from cdss_pipeline.outputs.exports import files, formats, tables, workbook
from cdss_pipeline_tests.clinic import Clinic, day, week

AWKWARD_NAMES = ["=1+1</script>'\"&", "<r>a & b</r>", "_x0041_ \ufffe \uffff 🙂", "http://a.example " + "x" * 40_000]
METRICS = ["recent_adherence", "delta_dm", "ppf"]


def at(moment):
    return time_machine.travel(f"{moment} 06:00+00:00")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Weeks 1 to 3, of which the last is under way. Patient 1's plan of week 1 was revised after it had ended."""
    clinic = Clinic(tmp_path_factory.mktemp("study")).typical()
    clinic.settings |= {"fhir_patient_system": "https://clinic.example/mrn"}
    clinic.settings |= {"amendments": [{"from": week(3), "missing_metrics": "patient_median"}]}
    for row, name in zip(clinic.rows["protocol_attributes"], AWKWARD_NAMES, strict=False):
        row["PROTOCOL_NAME"] = name
    for row, site, clinician in zip(clinic.rows["patients"], ["North", "North", "Süd"], "ABB", strict=True):
        row.update(SITE=site, CLINICIAN=clinician)
    clinic.enrol("held", scores=None)
    clinic.enrol("late", start=day(22))
    clinic.enrol("timed", start=week(1))
    clinic.prescribe("timed", 201, day(7), adherence=None, seconds=120)
    clinic.prescribe("timed", 202, day(8), adherence=1.4, seconds=240)
    aborted = clinic.prescribe("timed", 203, day(9), adherence=0.25, seconds=60)
    clinic.rows["sessions"].append(aborted | {"SESSION_ID": 1, "ADHERENCE": 0.5})
    clinic.prescribe("timed", 201, day(14), seconds=120)
    clinic.prescribe("timed", 202, day(15), seconds=240)["ADHERENCE"] = None
    clinic.prescribe("3", 204, day(10))["STATUS"] = "?"
    with at(week(1)):
        clinic.write().publish(week(1))
    clinic.add(
        "exclusions", "1", clinic.value("SELECT min(protocol_id) FROM weekly_recommendations WHERE patient_id = '1'")
    )
    clinic.add("orders", "2", week(3), keep=208, days_off="Tuesday")
    with at(week(3)):
        return clinic.write().publish(week(1), week(3))


@pytest.fixture
def export(study, tmp_path):
    def run(*arguments, status=0):
        with at(week(3)):
            assert study.cli("export", *arguments, "--out", tmp_path) == status
        return tmp_path

    return run


def read(path):
    return pd.read_csv(path, dtype={"patient_id": str, "PATIENT_ID": str})


def test_the_three_table_formats_agree_and_are_private_flat_and_inert(study, export, tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "PATIENT_WEEKS_AT_ONCE", 2)
    tmp_path.chmod(0o777)
    (tmp_path / "scores.csv").touch(0o666)
    for form in ("csv", "parquet", "xlsx"):
        out = export(form, "--from", week(2), "--to", week(3))
    assert {stat.S_IMODE(path.stat().st_mode) for path in out.iterdir()} == {0o600}
    book = out / f"cdss-{week(2)}-to-{week(3)}.xlsx"
    sheets, codebook = pd.read_excel(book, None), read(out / "codebook.csv")
    assert [*codebook.table.unique(), "codebook"] == list(sheets) and codebook.meaning.notna().all()
    for table, columns in codebook.groupby("table"):
        parquet = duckdb.read_parquet(str(out / f"{table}.parquet"))
        assert list(map(str, parquet.types)) == columns.type.tolist() and not columns.type.str.contains(r"\[").any()
        for frame in (read(out / f"{table}.csv"), sheets[table]):
            assert (list(frame), len(frame)) == (columns.column.tolist(), len(parquet))

    scores = study.query(f"SELECT score FROM scores WHERE week >= '{week(2)}' ORDER BY week, patient_id, protocol_id")
    csv, parquet = read(out / "scores.csv"), pd.read_parquet(out / "scores.parquet")
    for table in (csv, parquet, sheets["scores"]):
        assert table.score.tolist() == pytest.approx([score for (score,) in scores])
    names = [table.groupby("protocol_id").protocol_name.first().tolist() for table in (csv, parquet, sheets["scores"])]
    assert [each[0] for each in names] == ["'" + AWKWARD_NAMES[0], AWKWARD_NAMES[0], AWKWARD_NAMES[0]]
    assert (
        names[2][1] == AWKWARD_NAMES[1] and names[2][2].endswith("🙂") and names[2][3].startswith("http://a.example x")
    )
    assert "f" not in {cell.data_type for sheet in openpyxl.load_workbook(book) for row in sheet for cell in row}
    assert sheets["scores"].week[0] == datetime(2026, 1, 19)

    def row(table, patient):
        return read(out / f"{table}.csv").query(f"patient_id == '{patient}' and week == '{week(3)}'")

    plan, dose = row("weekly_recommendations", "2"), row("weekly_doses", "2").iloc[0]
    assert plan.filter(regex="^on_").sum().tolist() == [2, 0, 2, 0, 0, 0, 0]
    assert (dose.off_monday, dose.off_tuesday, dose.protocols_on_monday, dose.protocols_on_tuesday) == (0, 1, 2, 0)
    assert row("pinned_protocols", "2").protocol_id.tolist() == [208] and len(row("excluded_protocols", "1")) == 1


def test_the_summary_has_minutes_proposed_prescribed_and_played_and_unknown_is_blank(export):
    summary = read(export("csv", "--all") / "patient_week_summary.csv").set_index(["patient_id", "week"])

    def minutes(patient, number):
        row = summary.loc[patient, str(week(number))]
        names = ["proposed_minutes", "prescribed_minutes", "played_minutes", "played_minutes_known"]
        return [None if pd.isna(value) else value for value in row[names]]

    assert minutes("timed", 1) == [30, 7, 4.75, 4.75]  # Missed, played for too long, and aborted and tried again.
    assert minutes("timed", 2)[1:] == [6, None, 2]  # A blank adherence.
    assert minutes("timed", 3) == [6, None, None, None]  # The week is not over.
    assert minutes("late", 3)[0] == 20  # Monday does not apply.
    assert minutes("3", 1)[2] is None and minutes("3", 2)[2] > 0  # A rejected session.
    assert minutes("held", 1) == [0, 0, 0, 0]
    timed, first = summary.loc["timed", str(week(3))], summary.loc["1", str(week(1))]
    assert (timed.branch, timed.flag_reduced_dose, timed.flag_weak_fit, timed.weeks_since_start) == ("update", 1, 0, 2)
    assert (first.site, first.clinician, first.revision) == ("North", "A", 2)


def test_as_issued_gives_the_revision_of_its_time_in_every_table(study, export, capsys):
    export("parquet", "--week", week(1))
    assert "Revised after the plan's end: 1 result" in capsys.readouterr().out
    out = export("parquet", "--week", week(1), "--as-issued")
    issued = study.query(
        "SELECT protocol_id FROM superseded_weekly_recommendations WHERE patient_id = '1' ORDER BY ALL"
    )

    def rows(table):
        return pd.read_parquet(out / f"{table}.parquet").query("patient_id == '1'")

    assert rows("weekly_recommendations").protocol_id.tolist() == [protocol for (protocol,) in issued]
    assert rows("patient_week_summary")[["revision", "latest_revision"]].to_numpy().tolist() == [[1, 2]]
    assert rows("ppf_contributions").protocol_id.nunique() == len(rows("scores")) == 8


def test_a_site_or_a_clinician_gets_only_their_patients_in_every_file(export, capsys):
    def patients(*arguments):
        out = export("csv", "--all", *arguments)
        tables = {path.stem: read(path) for path in out.glob("*.csv") if path.stem != "codebook"}
        assert len(tables["concordance"]) > 0
        return {*pd.concat(table.patient_id for table in tables.values() if len(table))}, len(tables["rejected_rows"])

    assert patients("--site", "north") == ({"1", "2"}, 0)
    assert patients("--site", "SU\u0308D", "--site", "North", "--clinician", "b") == ({"2", "3"}, 1)
    assert len((export("fhir", "--site", "Süd") / "CarePlan.ndjson").read_text().splitlines()) == 1
    export("csv", "--site", "Nord", status=1)
    assert "No patient has the site 'Nord'. Give one of: North, Süd." in capsys.readouterr().err
    export("csv", "--site", "Süd", "--clinician", "A", status=1)


def test_a_range_says_which_weeks_it_lacks(export, capsys):
    export("fhir", "--from", week(0), "--to", week(1))
    assert f"Not published, so left out: week {week(0)}" in capsys.readouterr().out
    export("fhir", "--from", week(5), "--to", week(6), status=1)
    assert f"The home has weeks {week(1)} to {week(3)}" in capsys.readouterr().err


def test_only_a_large_range_leaves_out_the_contributions(export, monkeypatch, capsys):
    monkeypatch.setattr(tables, "CONTRIBUTIONS_UP_TO", 3)
    assert not list(export("parquet", "--all").glob("ppf_contributions.*"))
    assert "has no ppf_contributions" in capsys.readouterr().out
    assert list(export("parquet", "--week", week(1)).glob("ppf_contributions.*"))


def test_a_table_too_long_for_a_sheet_lies_beside_the_workbook(export, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(workbook, "MAX_SHEET_ROWS", 250)
        out = export("xlsx", "--all")
    (beside,), (book,) = out.glob("*ppf_contributions.csv"), out.glob("*.xlsx")
    assert len(read(beside)) > 250 and {"scores", "ppf_contributions"} & {*pd.ExcelFile(book).sheet_names} == {"scores"}
    assert list(export("xlsx", "--all").iterdir()) == [book]


def test_a_failed_export_changes_no_file(export, tmp_path, monkeypatch):
    (tmp_path / "patient_week_summary.parquet").write_text("earlier")

    def fill_the_disk(_db, _query, path):
        path.write_text("half")
        raise OSError(28, os.strerror(28))

    monkeypatch.setattr(files, "write_csv", fill_the_disk)  # The codebook, which comes last.
    assert [path.read_text() for path in export("parquet", status=1).iterdir()] == ["earlier"]


def test_rgs_rows_have_every_scored_protocol_as_the_score_counted_it(study, export):
    out = export("rgs", "--from", week(2), "--to", week(3))
    staging = read(out / "prescription_staging.csv").set_index("PATIENT_ID")
    first = staging.loc["late", ["STARTING_DATE", "ENDING_DATE", "WEEKS_SINCE_START", "STATUS"]].iloc[0]
    assert first.tolist() == [f"{day(22)} 00:00:00", f"{week(4)} 00:00:00", 0, "PENDING"]
    assert staging.RECOMMENDATION_ID.between(1, 2**31 - 1).all()

    metrics = read(out / "recsys_metrics.csv").query("PATIENT_ID == '3'")
    for number, stand_in in ((2, lambda _: 0), (3, pd.DataFrame.median)):
        written = metrics.query(f"METRIC_DATE == '{week(number)}'")
        written = written.pivot(index="PROTOCOL_ID", columns="METRIC_KEY", values="METRIC_VALUE")
        keys = [*METRICS, "score", "total_usage", "usage_week", "total_prescribed_sessions"]
        scores = study.query(
            f"""SELECT {", ".join(METRICS)}, score, usage, usage_week, total_sessions FROM scores
            WHERE patient_id = '3' AND week = '{week(number)}' ORDER BY protocol_id"""
        )
        scores = pd.DataFrame(scores, columns=keys, dtype=float)
        assert written[keys].to_numpy() == pytest.approx(scores.fillna(stand_in(scores)).to_numpy())
        assert written[METRICS].sum(axis=1).tolist() == pytest.approx(written.score.tolist()) and len(written) == 8


def test_care_plans_are_valid_fhir_with_stable_ids_and_name_the_plan_that_they_replace(study, export):
    lines = (export("fhir", "--all") / "CarePlan.ndjson").read_text().splitlines()
    assert not any("null" in line or "[]" in line for line in lines)
    plans = {plan.id: plan for plan in map(CarePlan.model_validate, map(json.loads, lines))}
    assert {key: plan.subject.identifier.value for key, plan in plans.items()} == dict(
        study.query("SELECT plan_id, patient_id FROM patient_weeks WHERE plan_id IS NOT NULL")
    )
    assert {(plan.intent, plan.subject.identifier.system) for plan in plans.values()} == {
        ("proposal", "https://clinic.example/mrn")
    }
    written = [
        (key, int(activity.detail.code.coding[0].code), repeat.dayOfWeek, repeat.duration, repeat.durationUnit)
        for key, plan in plans.items()
        for activity in plan.activity
        for repeat in [activity.detail.scheduledTiming.repeat]
    ]
    assert sorted(written) == study.query(
        """SELECT plan_id, protocol_id, [['mon', 'tue', 'wed'][day + 1] FOR day IN days], games.session_seconds, 's'
        FROM weekly_recommendations games JOIN patient_weeks USING (week, patient_id) ORDER BY ALL"""
    )
    (earlier,), (later,) = study.query(
        f"SELECT plan_id FROM plan_revisions WHERE patient_id = '1' AND week = '{week(1)}' ORDER BY revision"
    )
    replaced = {key: plan.replaces[0].reference for key, plan in plans.items() if plan.replaces}
    assert replaced == {later: f"CarePlan/{earlier}"}
    assert any(note.text.startswith("Flag reduced_dose: ") for plan in plans.values() for note in plan.note or ())
