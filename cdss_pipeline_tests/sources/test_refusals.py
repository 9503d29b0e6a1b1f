"""A fault of a whole file is refused, with its true cause."""

import gzip
import re
from datetime import date
from functools import cache
from itertools import zip_longest

import openpyxl
import pytest

from cdss_pipeline.errors import CdssError
from cdss_pipeline.sources.files import formats
from cdss_pipeline.sources.files.folder import DataFolder
from cdss_pipeline_tests.clinic import Clinic, day
from cdss_pipeline_tests.sources.folders import filled, take


def text(change):
    """Each fault is a function of the clinic and the name of the file that it spoils."""
    return lambda clinic, name: (clinic.data / name).write_text(change((clinic.data / name).read_text()))


def swap(old, new):
    return text(lambda content: content.replace(old, new, 1))


def replace(content):
    return lambda clinic, name: (clinic.data / name).write_text(content)


def rows(change, suffix="csv", **options):
    def plant(clinic, name):
        frame = change(take(clinic, table := name.removesuffix(".csv")))
        save = {"csv": frame.to_csv, "csv.gz": frame.to_csv, "parquet": frame.to_parquet, "xlsx": frame.to_excel}
        save[suffix](path := clinic.data / f"{table}.{suffix}", **{"index": False} | options)
        return path

    return plant


def truncated(suffix):
    def plant(clinic, name):
        path = rows(lambda frame: frame, suffix)(clinic, name)
        path.write_bytes(path.read_bytes()[:-40])

    return plant


def book(change):
    def plant(clinic, name):
        change(workbook := openpyxl.load_workbook(path := rows(lambda frame: frame, "xlsx")(clinic, name)))
        workbook.save(path)

    return plant


def cell(place, value):
    return book(lambda workbook: workbook.active.__setitem__(place, value))


def sheet(*lines):
    return book(lambda workbook: list(map(workbook.create_sheet("Ward B").append, lines)))


def folder(**files):
    """Each file has the table's rows, with some values changed."""

    def plant(clinic, name):
        frame = take(clinic, table := name.removesuffix(".csv"))
        for file, changes in files.items():
            (path := clinic.data / table / f"{file}.csv").parent.mkdir(parents=True, exist_ok=True)
            frame.assign(**changes).to_csv(path, index=False)

    return plant


FAULTS = {
    "sessions.csv": {
        "it has no column STATUS": rows(lambda r: r.drop(columns="STATUS")),
        "ADHERENCE looks like 0 to 100": rows(lambda r: r.assign(ADHERENCE=r.ADHERENCE * 100)),
        r"54 of 54 rows are bad(?s:.*)'7' is not a weekday": rows(lambda r: r.assign(WEEKDAY_INDEX=7)),
        "'STATUS' and 'status' all mean STATUS": rows(lambda r: r.assign(status="CLOSED")),
        "it stops in the middle of row 55": text(lambda content: content[:-50]),
        "row 2: it has 13 values under 12": swap("1.0", "1,0"),
        r"sessions.parquet: .*truncated": truncated("parquet"),
        r"sessions.csv.gz: .*truncated": truncated("csv.gz"),
        "Rename it to PRESCRIBED_SESSION_DURATION": swap("PRESCRIBED_SESSION_DURATION", "Prescribed duration"),
        "prescriptions.csv: it has no SESSION_DURATION": lambda clinic, _: (
            clinic.data / "prescriptions.csv"
        ).write_text("PRESCRIPTION_ID,PATIENT_ID,PROTOCOL_ID,STARTING_DATE,ENDING_DATE,WEEKDAY\n"),
        "One SESSION_ID names different patients": folder(north={"PATIENT_ID": "1"}, south={"PATIENT_ID": "007"}),
        "sessions/feb.csv comes before sessions/jan.csv": folder(jan={"DM_VALUE": 0.1}, feb={}),
        "log of a Delta Lake table": folder(part={}, **{"_delta_log/0": {}}),
        "row 2: 2026-01-05T10:00:00-05:00 has an offset": swap("2026-01-05 10:00:00", "2026-01-05T10:00:00-05:00"),
        "SESSION_DATE, in Asia/Tokyo, has an offset": rows(
            lambda r: r.assign(SESSION_DATE=r.SESSION_DATE.dt.tz_localize("Asia/Tokyo")), "parquet"
        ),
    },
    "patients.csv": {
        "over 2,000 columns": swap("RECOMMEND", "x," * 3000),
        "has no patients table": lambda clinic, name: (clinic.data / name).unlink(),
        "Rename it to RECOMMEND": swap("RECOMMEND", "RECOMMENDED"),
        "'Days off' would not be read. Orders go in the orders table": swap("SITE", "Days off"),
        "'PAUSED_UNTIL' would not be read. Orders go": swap("SITE", "PAUSED_UNTIL"),
        "'EXCLUDED_GAMES' would not be read": swap("SITE", "EXCLUDED_GAMES"),
        "patients.xlsx, cell D2: its formula has no saved value": cell("D2", "=1"),
        "patients/19-01-2026.csv comes before": folder(**{"29-12-2025": {}, "19-01-2026": {"RECOMMEND": 0}}),
        "patients.csv: every row has one value more than the header": rows(
            lambda r: r.set_axis([1, 2, 3]).assign(AGE=70), index=True, index_label=False
        ),
        r"patients.xlsx: .*truncated": truncated("xlsx"),
        "patients.csv and patients.tsv both hold": lambda clinic, _: (clinic.data / "patients.tsv").touch(),
    },
    "exclusions.csv": {
        "row 3: a quote is not closed": text(lambda content: content + '1,201,,,"pain\n2,201,,,pain\n'),
        "row 4: a quote is not closed": text(lambda content: content + '1,1,,,x\n1,2,,,"\n1,3,,,"\n'),
        'row 3: it writes a quote as \\\\"': text(lambda content: content + '1,1,,,"\\"ow\\", he said"\n'),
        "row 3: the exclusion names no patient": text(lambda content: content + ",201,,,pain\n"),
        "'Sheet1' and 'Ward B' both hold a table": sheet(["PATIENT_ID", "PROTOCOL_ID"], ["Muñoz", 201]),
        "and 'Ward B' both hold": sheet([1, 201]),
        "dates in 'END_DATE' would not be read": swap("UNTIL_DATE", "END_DATE"),
        "dates in 'Desde' would not be read": swap("FROM_DATE", "Desde"),
        "row 1: it looks like a row of the table, but the header is below": text(lambda content: "1,201\n" + content),
        "exclusions.csv: every row has one value more": replace('"PATIENT_ID","PROTOCOL_ID","REASON"\n"1",7,201,\n'),
        "exclusions/_old.csv: a name that begins with _": folder(new={}, _old={}),
    },
    "orders.csv": {
        "row 4: the order names no patient": text(lambda content: content + ",,,1\n"),
        "'SESSION_MINUTES' would not be read": swap("SESSION_SECONDS", "SESSION_MINUTES"),
        "'PROTOCOLS_PER_DYA' would not be read": swap("PROTOCOLS_PER_DAY", "PROTOCOLS_PER_DYA"),
        "'PROTOCOL_ID' would not be read. Rename it to KEEP": swap("KEEP", "PROTOCOL_ID"),
        "dates in 'To' would not be read": swap("UNTIL_DATE", "To"),
        "orders.csv: none of its first 50 rows is a header": replace("1,2\n"),
        "^orders.csv, row 4: it is a second header": text(lambda rows: rows + "PATIENT_ID,UNTIL_DATE,FROM_DATE\n"),
        "orders.csv: it is not text, and looks like a .gz": lambda clinic, name: (clinic.data / name).write_bytes(
            gzip.compress(b"PATIENT_ID,PAUSE\n", mtime=0)
        ),
        "orders.csv: every row has one value more": replace("PATIENT_ID,PAUSE,REASON\n0,9001,1,\n4,9002,1,\n"),
        "orders.csv: it is empty": replace(""),
    },
    "clinical_scores.csv": {
        "dates in 'VISIT' would not be read": swap("EVALUATION_DATE", "VISIT"),
        "'MOCA_RECAL' would not be read": swap("MOCA_RECALL", "MOCA_RECAL"),
        "'VAS score' would not be read": swap("VAS", "VAS score"),
        "xlsx, row 2: 05/02/2026 is text": cell("B2", "05/02/2026"),
        "csv, row 5: 20/01/2026 is text": swap("2026-01-20", "20/01/2026"),
        "has the day first, but .* has the month first": text(
            lambda content: content.replace("2026-01-20", "20/01/2026").replace("2026-01-05", "01/25/2026")
        ),
    },
    "protocol_attributes.csv": {
        "two protocols have the id 201": swap("202", "201"),
        "row 3, REACH: '-0.2' is negative": swap("0.2", "-0.2"),
        "no column GRIP, which mapping.yaml names": swap("GRIP", "JUGGLING"),
    },
    "protocol_whitelist.yaml": {
        "the whitelist is empty": replace("recommendations:\n  allowed_protocols: []"),
        "nested more than 16": replace("[" * 100_000),
        "over the limit of 256 KiB": replace("#" * 300_000),
        "recommendations appears a second time": replace("recommendations:\nrecommendations:\n"),
    },
}
# One reading reports every table's fault, so a round plants one in each. Some need the patients, so those come last.
_ORDERED = {name: list(faults) for name, faults in FAULTS.items()}
_ORDERED["patients.csv"][:0] = [None] * 4
_ORDERED["sessions.csv"].sort(key=lambda message: not re.search("100|54 of|One SESSION|feb", message))
ROUNDS = list(zip_longest(*_ORDERED.values()))


@pytest.fixture(scope="module")
def errors_of(tmp_path_factory):
    @cache
    def errors(messages):
        clinic = filled(Clinic(tmp_path_factory.mktemp("faults")))
        (clinic.data / "cdss.yaml").unlink()
        for (name, faults), message in zip(FAULTS.items(), messages, strict=True):
            if message:
                faults[message](clinic, name)
        return clinic.errors()

    return errors


@pytest.mark.parametrize("message", [message for faults in FAULTS.values() for message in faults])
def test_a_fault_of_a_whole_file(errors_of, message):
    assert re.search(message, errors_of(next(messages for messages in ROUNDS if message in messages)), re.MULTILINE)


@pytest.mark.parametrize(
    ("name", "content", "meant"),
    [
        ("exclusion.csv", "", "exclusions.csv"),
        ("exclusions (1).xlsx", "", "exclusions.xlsx"),
        ("contraindications.csv", "PATIENT_ID,PROTOCOL_ID\n", "exclusions.csv"),
        ("pins.csv", "", "orders.csv"),
        ("order.csv", "", "orders.csv"),
        ("Clinician Orders.ods", "", "orders.csv"),
        ("holidays.csv", "PATIENT_ID,DAYS_OFF\n", "orders.csv"),
        ("sessions_2.csv.gz", "", "sessions.csv.gz"),
        ("whitelist.yaml", "", "protocol_whitelist.yaml"),
    ],
)
def test_a_file_that_is_meant_as_input_is_not_passed_over(tmp_path, name, content, meant):
    (tmp_path / name).write_text(content)
    with pytest.raises(CdssError, match=f"Rename it to {meant} "):
        DataFolder(tmp_path).unread()


def test_other_files_are_only_named(tmp_path):
    for name in ("disorders.csv", "patients consent.pdf", "recorder.log"):
        (tmp_path / name).write_text("PATIENT_ID,NOTE\n")
    assert DataFolder(tmp_path).unread() == ["disorders.csv"]


def test_a_mapped_subscale_needs_a_maximum(clinic):
    swap("VAS", "MOOD")(clinic.typical().write(), "mapping.yaml")
    assert "MOOD has no maximum" in clinic.errors()


def test_a_file_over_the_limit_is_refused_unread(clinic, monkeypatch):
    monkeypatch.setattr(DataFolder, "fingerprint", lambda _: pytest.fail("the whole file was read"))
    with (clinic.typical().write().data / "sessions.csv").open("ab") as file:
        file.truncate(33 << 30)
    assert "sessions.csv: it holds over 32 GiB" in clinic.errors()
    monkeypatch.setattr(formats, "MAX_FILE_BYTES", 1 << 20)
    (packed := clinic.folder / "sessions.csv.gz").write_bytes(gzip.compress(b"1,2\n" * (1 << 20)))
    with pytest.raises(CdssError, match="the limit"):
        formats.open_table(packed, packed.name)


def test_decades_of_history_from_a_few_rows_are_refused(clinic):
    start = date(1990, 1, 1)
    for patient in range(40):
        clinic.enrol(patient, start)
        for number in range(35):
            clinic.prescribe(patient, 201, day(number), adherence=None, starts=start, ends="2100-01-01")
    assert re.search("in force since 1990-01-01, imply .* over the limit of 2,028,000", clinic.write().errors())
