"""Rows that stay, and hold an excluded game or break an order."""

import pytest

from cdss_pipeline_tests.clinic import day, week


@pytest.mark.slow
def test_each_is_named_until_it_is_resolved(trial, clock, capsys):
    trial = trial(11)
    clinic = trial.clinic
    trial.stage()
    trial.rgs.execute("UPDATE prescription_staging SET STATUS = 'Approved' WHERE PATIENT_ID < 11")
    excluded, unplanned = trial.planned(1)[0], min({*range(201, 209)} - {*trial.planned(7)})
    clinic.add("exclusions", "1", excluded, reason="seizures")
    clinic.add("orders", "2", day(22), pause=1)
    clinic.add("orders", "3", days_off="Tuesday")
    clinic.add("orders", "4", protocols_per_day=1)
    clinic.add("orders", "5", protocols_per_week=2)
    clinic.add("orders", "6", session_seconds=120)
    clinic.add("orders", "7", keep=unplanned)
    # These are obeyed, or are for other days.
    clinic.add("orders", "9", protocols_per_day=1)
    clinic.add("orders", "9", day(21), day(23), protocols_per_day=2)
    clinic.add("exclusions", "8", trial.planned(8)[0], week(4))
    clinic.add("orders", "9", day(24), pause=1)
    clinic.add("orders", "10", session_seconds=120)
    clinic.add("orders", "10", day(1), session_seconds=600, days_off="Sunday", keep=trial.planned(10)[0])
    clinic.add("exclusions", "11", trial.planned(11)[0])
    clinic.add("orders", "11", day(22), day(22), pause=1, session_seconds=60, keep="207 208")

    assert trial.publish().stage(status=1)["11"] == "replaced"
    faults = [
        f"hold the excluded protocol {excluded} (seizures)",
        "have sessions during an ordered pause",
        "have sessions on an ordered day off",
        "have more protocols a day than the 1 ordered",
        "have more protocols than the 2 ordered",
        "have sessions longer than the 120 s ordered",
        f"lack protocol {unplanned}, which an order keeps",
    ]
    assert [problem.split(". Have")[0] for problem in trial.told["problems"]] == [
        f"Patient {patient}: the rows in prescription_staging {fault}" for patient, fault in enumerate(faults, 1)
    ]
    capsys.readouterr()
    assert clinic.cli("status", "--check") == 1 and faults[0] in "".join(capsys.readouterr())

    trial.rgs.execute(
        f"""INSERT INTO prescription_plus SELECT NULL, PATIENT_ID, PROTOCOL_ID, STARTING_DATE,
            STARTING_DATE + INTERVAL 5 HOUR, WEEKDAY, SESSION_DURATION
        FROM prescription_staging WHERE PATIENT_ID = 1 AND PROTOCOL_ID = {excluded}""",
        "UPDATE prescription_staging SET STATUS = 'Rejected' WHERE PATIENT_ID IN (2, 4, 5)",
    )
    trial.delete(3, "WEEKDAY = 'TUESDAY'")
    trial.edit(6, "SESSION_DURATION = 100")
    trial.add(7, unplanned)
    clock(day(24))
    trial.stage()
    assert clinic.cli("status", "--check") == 0
