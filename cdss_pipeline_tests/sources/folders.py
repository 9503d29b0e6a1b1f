"""A clinic with something in every table, and ways to save it again."""

import pandas as pd

from cdss_pipeline_tests.clinic import day, write_csv


def filled(clinic):
    clinic.settings["timezone"] = "Europe/Madrid"
    clinic.typical(patients=["1", "007", "Muñoz"])
    clinic.rows["protocol_attributes"][0]["PROTOCOL_NAME"] = "Pêche, “à la ligne”; 2€"
    clinic.add("clinical_scores", "1", day(15), 9.5, None, 1)
    clinic.add("exclusions", "007", 208, day(1), day(20), "dolor\nde hombro")
    clinic.add("orders", "1", day(8), day(24), None, "Sun, Sat", 2, None, 120, "202; 201", "tired", "Dr. Ruiz")
    clinic.add("orders", "007", day(16), pause=1)
    clinic.rows["patients"][0].update(END_DATE=day(80), SITE="North wing", CLINICIAN="Ruiz")
    for row in clinic.rows["sessions"][:9]:
        row["PRESCRIBED_SESSION_DURATION"] = 1200
    return clinic.write()


def assert_reads_as(clinic, tables):
    findings, read = clinic.read()
    assert findings.found == [], findings.found
    for name, rows in tables.items():
        assert read[name] == rows, (name, set(map(str, read[name])) ^ set(map(str, rows)))


def rewrite(clinic, cell=lambda name, value: value, blank=None, header=str, suffix="csv", **options):
    for table, rows in clinic.rows.items():
        (clinic.data / f"{table}.csv").unlink()
        rows = [{header(k): blank if v is None else cell(k, v) for k, v in row.items()} for row in rows]
        write_csv(clinic.data / f"{table}.{suffix}", rows, **options)


def take(clinic, table):
    """The table's rows with real dates, its file removed."""
    (clinic.data / f"{table}.csv").unlink()
    frame = pd.DataFrame(clinic.rows[table])
    return frame.assign(**{name: pd.to_datetime(frame[name]) for name in frame if name.endswith("DATE")})


def rejections(tables):
    """Each rejected value's patient and column."""
    return sorted((row[6], row[2]) for row in tables["rejected_rows"])
