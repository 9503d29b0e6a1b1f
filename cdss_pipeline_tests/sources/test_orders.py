"""The orders table."""

import pandas as pd

from cdss_pipeline_tests.clinic import day, week, write_csv

BAD = {
    "until": {"from_date": day(9), "until_date": day(8), "pause": 1},
    "pause": {"pause": "maybe"},
    "resume": {"pause": 0},
    "only id": {},
    "day name": {"days_off": "Sun Funday"},
    "day number": {"days_off": "6"},
    "none a day": {"protocols_per_day": 0},
    "fraction": {"protocols_per_week": 2.5},
    "huge": {"protocols_per_week": 10**15},
    "minutes": {"session_seconds": 5},
}


def test_an_order_is_typed(clean):
    assert clean["orders"] == [
        ("007", 1, day(16), None, True, [], None, None, None, [], None, None),
        ("1", 1, day(8), day(24), False, [5, 6], 2, None, 120, [201, 202], "tired", "Dr. Ruiz"),
    ]


def test_a_bad_or_impossible_order_holds_its_patient(clinic):
    for patient, order in BAD.items():
        clinic.add("orders", patient, **order)
    write_csv(clinic.data / "orders/1.csv", clinic.rows["orders"])
    more = {"unknown game": "201 999", "game name": "201 Fishing", "fine": "201.0"}
    write_csv(clinic.data / "orders/2.csv", [{"PATIENT_ID": patient, "KEEP": keep} for patient, keep in more.items()])
    for patient in (*BAD, *more):
        clinic.enrol(patient)
    (clinic.write().data / "orders.csv").unlink()
    planned = clinic.publish(week(0)).query("SELECT patient_id FROM patient_weeks WHERE branch <> 'held'")
    assert planned == [("fine",)]


def test_lists_of_any_kind_and_the_later_row_and_file(clinic):
    clinic.enrol("1")
    (clinic.write().data / "orders.csv").unlink()
    pause, two, three = (
        {"PATIENT_ID": "1", "FROM_DATE": day(0), **says}
        for says in ({"PAUSE": 1}, {"PROTOCOLS_PER_DAY": 2}, {"PROTOCOLS_PER_DAY": 3})
    )
    (clinic.data / "orders").mkdir()
    first = [pause, two, three, two, {"PATIENT_ID": "1"}, two | {"FROM_DATE": day(1), "DAYS_OFF": "Sundays and Sat."}]
    pd.DataFrame(first).to_csv(clinic.data / "orders/1.csv", index=False)
    later = [pause | {"UNTIL_DATE": day(3)}, {"PATIENT_ID": "1", "DAYS_OFF": ["Tue", "Mon"], "KEEP": [203, 201]}]
    pd.DataFrame(later).to_parquet(clinic.data / "orders/2.parquet")
    tables = clinic.read()[1]
    assert tables["rejected_rows"] == []
    assert [(*row[1:7], row[9]) for row in tables["orders"]] == [
        (1, day(0), None, False, [], 3, []),
        (2, day(0), None, False, [], 2, []),
        (3, day(1), None, False, [5, 6], 2, []),
        (4, day(0), day(3), True, [], None, []),
        (5, None, None, False, [0, 1], None, [201, 203]),
    ]
