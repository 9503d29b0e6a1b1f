"""Files as people really save them give the same tables as clean ones."""

import gzip
import re
from datetime import datetime

import openpyxl
import pandas as pd
import pytest

from cdss_pipeline.sources.files import delimited
from cdss_pipeline.weeks import WEEKDAYS
from cdss_pipeline_tests.clinic import day, write_csv
from cdss_pipeline_tests.mariadb import as_trials
from cdss_pipeline_tests.sources.folders import assert_reads_as, filled, rewrite, take

SESSION_COLUMNS = ["SESSION_ID", "SESSION_DATE", "STATUS", "ADHERENCE", "DM_VALUE"]


def dated(form):
    return lambda name, value: datetime.fromisoformat(str(value)).strftime(form) if name.endswith("DATE") else value


def serial(name, value):
    return (pd.Timestamp(value) - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1) if name.endswith("DATE") else value


def respelled(name, value):
    if name.endswith("_ID") and str(value).isdigit():
        return f"{value}.0"
    if name == "ADHERENCE":
        return f"{value:.0%}"
    if name == "WEEKDAY_INDEX":
        return WEEKDAYS[value]
    return {"STATUS": "closed", "RECOMMEND": "True", "PAUSE": "yes"}.get(name, value)


FORMS = {
    "a Spanish spreadsheet": {
        "delimiter": ";",
        "encoding": "cp1252",
        "blank": "#NULL!",
        "cell": lambda n, v: str(v).replace(".", ",") if isinstance(v, float) else dated("%d/%m/%Y %H:%M")(n, v),
    },
    "an American one": {
        "encoding": "utf-8-sig",
        "blank": "NULL",
        "header": lambda name: name.replace("_", " ").title(),
        "cell": dated("%-m/%-d/%Y %-I:%M:%S %p"),
    },
    "serial dates": {"delimiter": "\t", "encoding": "utf-16", "suffix": "tsv", "blank": "\\N", "cell": serial},
    "a statistics package": {"blank": ".", "cell": dated("%d%b%Y:%H:%M:%S"), "header": str.lower},
    "words, floats and percentages": {"cell": respelled, "blank": "0000-00-00", "suffix": "CSV"},
    "padding": {"cell": lambda _, value: f" {value}\u00a0", "lineterminator": "\r", "blank": " na ", "quoting": 1},
}


@pytest.mark.parametrize("form", FORMS)
def test_text_files(clinic, clean, form):
    rewrite(filled(clinic), **FORMS[form])
    assert_reads_as(clinic, clean)


def test_titles_totals_short_rows_repeated_headers_and_gzip(clinic, clean, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 512)
    filled(clinic)
    for table in ("patients", "clinical_scores", "exclusions", "orders", "sessions"):
        clinic.add(table, "007")  # A study database's row for another event.
    for path in clinic.write().data.glob("*.csv"):
        header, body = path.read_text().split("\n", 1)
        body = re.sub(r",+$", "", body, flags=re.MULTILINE)
        totals = "" if path.stem == "sessions" else "Total,,,3\n"
        content = f"Sorted by,Patient ID\nExported,2026-01-31\n\n{header}\n\n{body},,,\n\ufeff{header}\n{totals}\n"
        path.with_suffix(".csv.gz").write_bytes(gzip.compress(content.encode()))
        path.unlink()
    assert_reads_as(clinic, clean)


def test_partitioned_parquet(clinic, clean):
    columns = {"patients": ["SITE", "RECOMMEND"], "sessions": ["PATIENT_ID", "STATUS"], "orders": ["PATIENT_ID"]}
    for table in filled(clinic).rows:
        frame = take(clinic, table).assign(AGE=70)
        if table == "sessions":
            frame["SESSION_DATE"] = frame.SESSION_DATE.dt.tz_localize("Europe/Madrid")
        frame.to_parquet(clinic.data / f"{table}.parquet", partition_cols=columns.get(table))
    (clinic.data / "sessions.parquet/_SUCCESS").touch()
    assert_reads_as(clinic, clean)


def test_workbooks_with_merged_cells_notes_and_formulas_that_are_not_read(clinic, clean):
    for table in filled(clinic).rows:
        frame = take(clinic, table).assign(AGE="=70")
        frame.to_excel(path := clinic.data / f"{table}.xlsx", startrow=2, startcol=1, index=False)
        book = openpyxl.load_workbook(path)
        book.active.cell(len(frame) + 5, 2, "Checked by the ward")
        book.active.merge_cells(f"B{len(frame) + 5}:E{len(frame) + 5}")
        if merged := {"patients": "C4:C6", "sessions": "B4:B21"}.get(table):
            book.active.merge_cells(merged)
        codebook = book.create_sheet("Codebook", 0)
        codebook.append(["PATIENT_ID", "The patient"]), codebook.append(["START_DATE", "Day 1"])
        book.save(path)
    assert_reads_as(clinic, clean)


@pytest.mark.usefixtures("at_any_size")
def test_a_folder_of_overlapping_exports_in_which_the_later_wins(clinic, clean):
    rows = filled(clinic).rows["sessions"]
    (clinic.data / "sessions.csv").unlink()
    corrected_later = [row | {"ADHERENCE": "?", "PRESCRIPTION_ENDING_DATE": None} for row in rows[20:30]]
    not_yet = rows[40] | {"SESSION_ID": None, "SESSION_DATE": rows[40]["SESSION_DATE"][:10], "STATUS": "NOT_PERFORMED"}
    write_csv(clinic.data / "sessions/week9.csv", rows[:20] + corrected_later + rows[:3] + [not_yet])
    for table, fault in (("clinical_scores", {"ARAT_GRASP": 33, "VAS": "?"}), ("exclusions", {"FROM_DATE": "?"})):
        write_csv(clinic.data / table / "1.csv", [clinic.rows[table][0] | fault])
        (clinic.data / f"{table}.csv").rename(clinic.data / table / "2.csv")
    write_csv(clinic.data / "sessions/week10.tsv", rows[15:], delimiter="\t")
    (clinic.data / "sessions/~$week9.xlsx").touch()
    assert_reads_as(clinic, clean)


@pytest.mark.parametrize("owners", [["PATIENT_ID", "PROTOCOL_ID", "PRESCRIPTION_STARTING_DATE", "WEEKDAY_INDEX"], []])
def test_a_separate_prescriptions_table(clinic, clean, owners):
    export = pd.DataFrame(filled(clinic).rows["sessions"])
    names = {
        "PRESCRIPTION_STARTING_DATE": "STARTING_DATE",
        "PRESCRIPTION_ENDING_DATE": "ENDING_DATE",
        "WEEKDAY_INDEX": "WEEKDAY",
        "PRESCRIBED_SESSION_DURATION": "SESSION_DURATION",
    }
    prescriptions = export.drop(columns=SESSION_COLUMNS).rename(columns=names).assign(STATUS="ACTIVE")
    prescriptions.to_csv(clinic.data / "prescriptions.csv", index=False)
    export.dropna(subset="SESSION_ID")[["PRESCRIPTION_ID", *owners, *SESSION_COLUMNS]].to_csv(
        clinic.data / "sessions.csv"
    )
    assert_reads_as(clinic, clean | {"prescriptions": [(*row[:-1], None) for row in clean["prescriptions"]]})


@pytest.mark.slow
def test_the_prescriptions_table_wins_over_an_older_copy_in_sessions(clinic):
    write_csv(filled(clinic).data / "prescriptions.csv", [clinic.rows["sessions"][0] | {"WEEKDAY_INDEX": 6}])
    assert [row[5] for row in clinic.read()[1]["prescriptions"][:2]] == [6, 0]


def use_trials(clinic, change=lambda trials: trials):
    trials = as_trials(
        *(
            pd.DataFrame(clinic.rows[name]).astype({"PATIENT_ID": str}).map(_text)
            for name in ("patients", "clinical_scores")
        )
    )
    change(trials).to_csv(clinic.data / "clinical_trials.csv", index=False)
    for name in ("patients", "clinical_scores"):
        (clinic.data / f"{name}.csv").unlink()


def _text(value):
    return str(value) if hasattr(value, "year") else value


def test_clinical_trials_with_rgs_spellings_and_a_chosen_study(clinic, clean):
    clinic.settings["study_id"] = 1

    def with_another_study(trials):
        both = pd.concat([trials, trials.assign(STUDY_ID=2, START_DATE="2025-01-01")])
        return both.rename(columns={"START_DATE": "CLINICAL_TRIAL_START_DATE"})

    use_trials(filled(clinic), with_another_study)
    assert_reads_as(clinic, clean | {"patients": [(*row[:3], None, None, "1") for row in clean["patients"]]})
    (clinic.data / "cdss.yaml").write_text("study_id: 3")
    assert "no patient is in study 3" in clinic.errors()


@pytest.mark.slow
def test_scores_that_are_not_a_list_of_assessments_reject_their_patient(clinic):
    use_trials(filled(clinic), lambda trials: trials.assign(CLINICAL_SCORES=["[{", "[" * 5000 + "]" * 5000, "[1]"]))
    reasons = [row[4] for row in clinic.read()[1]["rejected_rows"]]
    assert reasons == ["not valid JSON", "nested over 16 levels deep", "not a list of assessments"]


@pytest.mark.slow
def test_text_ids_order_sessions_of_one_moment(clinic):
    clinic.enrol("1")
    for label, adherence in (("s-c", 0.75), ("s-a", 0), ("s-b", 0.5)):
        clinic.prescribe("1", 201, day(0), adherence=adherence).update(SESSION_ID=label, PRESCRIPTION_ID="rx-1")
    clinic.settings["alpha"] = 1
    assert clinic.write().publish(day(7)).value("SELECT max(recent_adherence) FROM scores") == 0.75


@pytest.mark.slow
def test_an_accent_is_the_same_however_it_is_composed(clinic, clean):
    path = filled(clinic).data / "sessions.csv"
    path.write_text(path.read_text().replace("ñ", "n\u0303"))
    assert_reads_as(clinic, clean)
