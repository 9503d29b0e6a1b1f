"""Every way to write a date gives the right moment, or a message."""

import re
from datetime import date, datetime

import pyarrow as pa
import pyarrow.parquet
import pytest

from cdss_pipeline.sources.cells.dates import read_day
from cdss_pipeline.sources.files.dated_names import out_of_order
from cdss_pipeline_tests.clinic import day
from cdss_pipeline_tests.sources.folders import take

EVENING = datetime(2026, 1, 5, 19, 30)
WRITTEN = {
    "2026-01-05T19:30": EVENING,
    "2026-01-05 19:30:00.250": EVENING.replace(microsecond=250_000),
    "2026/1/5 7:30:00,5 PM": EVENING.replace(microsecond=500_000),
    "05/01/2026 7:30:00 p.\u202fm.": EVENING,
    "5.1.26, 19:30": EVENING,
    "25/01/2026 12:05 a. m.": datetime(2026, 1, 25, 0, 5),
    "05JAN2026:19:30:00": EVENING,
    "05-Jan-26 19:30": EVENING,
    "Monday, January 5, 2026 7:30 PM": EVENING,
    "46027.8125": EVENING,
    "20260105": datetime(2026, 1, 5),
    "2026-01-05T18:30:00Z": EVENING,
    "2026-01-05 18:30:00 UTC": EVENING,
    "2026-01-05T13:00:00.000-05:30": EVENING,
    "2026-07-05 17:30:00+00": EVENING.replace(month=7),
    "2026-01-15 19:30:00": EVENING.replace(day=15),
}
UNREADABLE = (
    "Jan 2026",
    "5 Jan",
    "2026-02-30",
    "26-01-05",
    "2026-01-05 13:00 PM",
    "2026-01-05 10:00 CET",
    "12",
    "9999-12-31",
)


def test_each_form_gives_its_moment_in_the_clinics_time(clinic):
    clinic.settings["timezone"] = "Europe/Madrid"
    clinic.enrol("1")
    for text in (*WRITTEN, *UNREADABLE):
        clinic.prescribe("1", 201, day(0))["SESSION_DATE"] = text
    tables = clinic.write().read()[1]
    assert [row[5] for row in tables["sessions"]] == list(WRITTEN.values())
    assert [row[3] for row in tables["rejected_rows"]] == list(UNREADABLE)


@pytest.mark.parametrize("text", ["01-Jan-00", "1/1/00", "01jan2100"])
def test_the_open_end_survives_a_two_digit_year(text):
    assert read_day(text, "month_first") == date(2100, 1, 1)


def test_dates_that_could_be_read_both_ways_need_the_setting(clinic):
    clinic.enrol("1")["START_DATE"] = "05/01/2026"
    assert re.search(r"patients.csv, row 2: 05/01/2026 .*date_order", clinic.write().errors())
    clinic.settings["date_order"] = "month_first"
    clinic.add("exclusions", "1", 201, "25/06/2026")
    assert clinic.write().errors().endswith("is day_first, but date_order is month_first. Correct one of them.")
    clinic.rows["exclusions"].clear()
    assert clinic.write().read()[1]["patients"][0][1] == date(2026, 5, 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (pa.timestamp("ns", "UTC"), {}),
        (pa.timestamp("ns"), {"use_deprecated_int96_timestamps": True, "store_schema": False}),
        (pa.timestamp("ns", "UTC"), {"use_deprecated_int96_timestamps": True}),
    ],
)
def test_parquet_times_known_to_be_in_utc_are_converted(clinic, kind, options):
    clinic.settings["timezone"] = "Asia/Tokyo"
    clinic.enrol("1")
    clinic.prescribe("1", 201, day(0))
    table = pa.Table.from_pandas(take(clinic.write(), "sessions").astype({"PRESCRIPTION_STARTING_DATE": str}))
    table = table.set_column(7, "SESSION_DATE", table["SESSION_DATE"].cast(kind))
    pyarrow.parquet.write_table(table, clinic.data / "sessions.parquet", **options)
    assert clinic.read()[1]["sessions"][0][5] == datetime(2026, 1, 5, 19)


@pytest.mark.parametrize(
    ("names", "sorts"),
    [
        ("19-01-2026 29-12-2025", False),
        ("01-19-2026 12-29-2025", False),
        ("05012026 29122025", False),
        ("01.02.26 05.01.26", False),
        ("Feb-2026 Jan-2026", False),
        ("2026-feb 2026-jan", False),
        ("february january", False),
        ("01-2026 12-2025", False),
        ("2025-12-29 2026-01-19", True),
        ("05-01-2026 12-01-2026 19-01-2026", True),
        ("north_2026-02-01 south_2026-01-01", True),
        ("week9 week10", True),
    ],
)
def test_whether_the_dates_in_names_sort(names, sorts):
    assert (out_of_order([f"sessions/export_{name}.csv" for name in names.split()], None) is None) == sorts
