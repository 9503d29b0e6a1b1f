"""Files as people really save them give the same tables as clean ones."""

import re
from datetime import datetime

import pandas as pd
import pytest

from cdss_pipeline.sources.files import delimited
from cdss_pipeline.weeks import WEEKDAYS
from cdss_pipeline_tests.clinic import Clinic, day, write_csv
from cdss_pipeline_tests.mariadb import as_trials

SESSION_COLUMNS = ["SESSION_ID", "SESSION_DATE", "STATUS", "ADHERENCE", "DM_VALUE"]


def filled(clinic):
    clinic.settings["timezone"] = "Europe/Madrid"
    clinic.typical(patients=["1", "007", "Muñoz"])
    clinic.rows["protocol_attributes"][0]["PROTOCOL_NAME"] = "Pêche, “à la ligne”; 2€"
    clinic.add("clinical_scores", "1", day(15), 9.5, None, 1)
    clinic.add("exclusions", "007", 208, day(1), day(20), "dolor\nde hombro")
    clinic.add("orders", "1", day(8), day(24), None, "Sun, Sat", 2, None, 120, "202; 201", "tired", "Dr. Ruiz")
    clinic.add("orders", "007", day(16), pause=1)
    clinic.rows["patients"][0]["END_DATE"] = day(80)
    return clinic.write()


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return filled(Clinic(tmp_path_factory.mktemp("clean"))).read()[1]


def assert_reads_as(clinic, clean):
    findings, tables = clinic.read()
    assert findings.found == []
    assert tables == clean


def dated(form):
    return lambda name, value: datetime.fromisoformat(str(value)).strftime(form) if name.endswith("DATE") else value


def in_utc(name, value):
    return (pd.Timestamp(value) - pd.Timedelta(hours=1)).isoformat() + "Z" if name.endswith("DATE") else value


CELLS = {
    "day first": dated("%d/%m/%Y %H:%M"),
    "month first, with AM and PM": dated("%-m/%-d/%Y %-I:%M:%S %p"),
    "dots and two-digit years": dated("%d.%m.%y %H:%M:%S"),
    "month names": dated("%d %b %Y %H:%M"),
    "fractions of a second": dated("%Y/%m/%d %H:%M:%S.000"),
    "an offset": dated("%Y-%m-%dT%H:%M+01"),
    "UTC": in_utc,
    "ids as floats": lambda name, value: f"{value}.0" if name.endswith("_ID") and str(value).isdigit() else value,
    "padding": lambda name, value: f" {value}\u00a0",
    "weekday names": lambda name, value: WEEKDAYS[value] if name == "WEEKDAY_INDEX" else value,
    "percentages": lambda name, value: f"{value:.0%}" if name == "ADHERENCE" else value,
    "words": lambda name, value: {"STATUS": "closed", "RECOMMEND": "True"}.get(name, value),
}


def rewrite(clinic, cell=lambda name, value: value, blank=None, header=str, suffix="csv", **options):
    for table, rows in clinic.rows.items():
        (clinic.data / f"{table}.csv").unlink()
        rows = [{header(k): blank if v is None else cell(k, v) for k, v in row.items()} for row in rows]
        write_csv(clinic.data / f"{table}.{suffix}", rows, **options)


@pytest.mark.parametrize("form", CELLS)
def test_cells(clinic, clean, form):
    rewrite(filled(clinic), CELLS[form])
    assert_reads_as(clinic, clean)


@pytest.mark.parametrize(
    "options",
    [
        {
            "delimiter": ";",
            "encoding": "cp1252",
            "cell": lambda _, v: str(v).replace(".", ",") if isinstance(v, float) else v,
        },
        {"delimiter": "\t", "encoding": "utf-16", "suffix": "tsv", "blank": "\\N"},
        {"encoding": "utf-8-sig", "blank": "NULL", "header": lambda name: name.replace("_", " ").title()},
        {"lineterminator": "\r", "blank": " na ", "header": str.lower, "suffix": "CSV", "quoting": 1},
    ],
)
def test_dialects(clinic, clean, options):
    rewrite(filled(clinic), **options)
    assert_reads_as(clinic, clean)


def test_titles_empty_rows_short_rows_and_repeated_headers(clinic, clean, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 512)
    for path in filled(clinic).data.glob("*.csv"):
        header, body = path.read_text().split("\n", 1)
        body = re.sub(r",+$", "", body, flags=re.MULTILINE)
        path.write_text(f"Export, January\n\n{header}\n\n{body},,,\n{header}\n\n")
    assert_reads_as(clinic, clean)


@pytest.mark.parametrize("suffix", ["parquet", "xlsx"])
def test_typed_files(clinic, clean, suffix):
    for table, rows in filled(clinic).rows.items():
        (clinic.data / f"{table}.csv").unlink()
        frame = pd.DataFrame(rows).assign(AGE=70)
        for name in frame.columns[frame.columns.str.endswith("DATE")]:
            frame[name] = pd.to_datetime(frame[name])
            if suffix == "parquet" and name == "SESSION_DATE":
                frame[name] = frame[name].dt.tz_localize("Europe/Madrid").dt.tz_convert("UTC")
        if suffix == "xlsx":
            frame.to_excel(clinic.data / f"{table}.xlsx", startrow=2, startcol=1, index=False)
        else:
            frame.to_parquet(clinic.data / f"{table}.parquet")
    assert_reads_as(clinic, clean)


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


@pytest.mark.parametrize(
    "owners", [["PATIENT_ID", "PROTOCOL_ID", "PRESCRIPTION_STARTING_DATE", "WEEKDAY_INDEX"], ["PATIENT_ID"], []]
)
def test_a_separate_prescriptions_table(clinic, clean, owners):
    export = pd.DataFrame(filled(clinic).rows["sessions"])
    names = {
        "PRESCRIPTION_STARTING_DATE": "STARTING_DATE",
        "PRESCRIPTION_ENDING_DATE": "ENDING_DATE",
        "WEEKDAY_INDEX": "WEEKDAY",
    }
    prescriptions = export.drop(columns=SESSION_COLUMNS).rename(columns=names).assign(STATUS="ACTIVE")
    prescriptions.to_csv(clinic.data / "prescriptions.csv", index=False)
    export.dropna(subset="SESSION_ID")[["PRESCRIPTION_ID", *owners, *SESSION_COLUMNS]].to_csv(
        clinic.data / "sessions.csv"
    )
    assert_reads_as(clinic, clean | {"prescriptions": [(*row[:-1], None) for row in clean["prescriptions"]]})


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
    assert_reads_as(clinic, clean | {"patients": [(*row[:-1], "1") for row in clean["patients"]]})
    clinic.settings["study_id"] = 3
    (clinic.data / "cdss.yaml").write_text("study_id: 3")
    assert "no patient is in study 3" in clinic.errors()


def test_scores_that_are_not_a_list_of_assessments_reject_their_patient(clinic):
    use_trials(filled(clinic), lambda trials: trials.assign(CLINICAL_SCORES=["[{", "[" * 5000 + "]" * 5000, "[1]"]))
    reasons = [row[4] for row in clinic.read()[1]["rejected_rows"]]
    assert reasons == ["not valid JSON", "nested over 16 levels deep", "not a list of assessments"]


def test_text_ids_order_sessions_of_one_moment(clinic):
    clinic.enrol("1")
    for label, adherence in (("s-c", 0.75), ("s-a", 0), ("s-b", 0.5)):
        clinic.prescribe("1", 201, day(0), adherence=adherence).update(SESSION_ID=label, PRESCRIPTION_ID="rx-1")
    clinic.settings["alpha"] = 1
    assert clinic.write().publish(day(7)).value("SELECT max(recent_adherence) FROM scores") == 0.75


def test_an_accent_is_the_same_however_it_is_composed(clinic, clean):
    path = filled(clinic).data / "sessions.csv"
    path.write_text(path.read_text().replace("ñ", "n\u0303"))
    assert_reads_as(clinic, clean)


def test_dates_that_could_be_read_both_ways_need_the_setting(clinic):
    clinic.enrol("1")["START_DATE"] = "05/01/2026"
    assert re.search(r"patients.csv, row 2: 05/01/2026 .*date_order", clinic.write().errors())
    clinic.settings["date_order"] = "month_first"
    assert str(clinic.write().read()[1]["patients"][0][1]) == "2026-05-01"
    clinic.rows["patients"][0]["END_DATE"] = "25/06/2026"
    assert "is day_first, but date_order is month_first" in clinic.write().errors()
