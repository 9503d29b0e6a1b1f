"""A data folder and a home, for tests to change and run."""

import csv
from contextlib import contextmanager
from datetime import date, timedelta
from itertools import count

import duckdb
import yaml

from cdss_pipeline.cli.main import main
from cdss_pipeline.engine.publishing import publish
from cdss_pipeline.engine.run import home_run, scratch_run
from cdss_pipeline.home import Home
from cdss_pipeline.settings import load_settings
from cdss_pipeline.warehouse.input_tables import INPUT_TABLES
from cdss_pipeline.weeks import Weeks

MONDAY = date(2026, 1, 5)
HEADERS = {
    "patients": "PATIENT_ID START_DATE END_DATE RECOMMEND SITE CLINICIAN",
    "clinical_scores": "PATIENT_ID EVALUATION_DATE ARAT_GRASP MOCA_RECALL VAS",
    "protocol_attributes": "PROTOCOL_ID PROTOCOL_NAME REACH GRIP MEMORY CALM",
    "exclusions": "PATIENT_ID PROTOCOL_ID FROM_DATE UNTIL_DATE REASON",
    "orders": "PATIENT_ID FROM_DATE UNTIL_DATE PAUSE DAYS_OFF PROTOCOLS_PER_DAY PROTOCOLS_PER_WEEK SESSION_SECONDS "
    "KEEP REASON ORDERED_BY",
    "sessions": "PATIENT_ID PRESCRIPTION_ID PROTOCOL_ID PRESCRIPTION_STARTING_DATE PRESCRIPTION_ENDING_DATE "
    "WEEKDAY_INDEX SESSION_ID SESSION_DATE STATUS ADHERENCE DM_VALUE PRESCRIBED_SESSION_DURATION",
}
MAPPING = {"ARAT_GRASP": ["REACH", "GRIP"], "MOCA_RECALL": ["MEMORY"], "VAS": ["CALM"]}
SMALL_PLANS = {"protocols_per_week": 3, "protocols_per_day": 2, "days_per_week": 3}
RESULTS = ("patient_weeks", "scores", "swap_decisions", "weekly_recommendations")
_run_numbers = count()


def day(number):
    return MONDAY + timedelta(days=number)


def week(number):
    return day(7 * number)


class Clinic:
    """Eight protocols, 201 to 208, and plans of three protocols, two a day from Monday to Wednesday."""

    def __init__(self, folder):
        self.folder, self.data, self.home = folder, folder / "data", Home(folder / "home")
        self.data.mkdir(parents=True)
        self.rows = {name: [] for name in HEADERS}
        self.settings = dict(SMALL_PLANS)
        self.ids = count(1000)
        for number in range(1, 9):
            self.add(
                "protocol_attributes", 200 + number, f"Game {number}", number / 10, 0.5, (10 - number) / 10, number % 3
            )

    def add(self, table, *values, **named):
        names = HEADERS[table].split()
        row = dict.fromkeys(names) | dict(zip(names, values, strict=False))
        self.rows[table].append(row := row | {name.upper(): value for name, value in named.items()})
        return row

    def enrol(self, patient, start=MONDAY, end=None, scores=(9, 3, 2)):
        if scores:
            self.add("clinical_scores", patient, start, *scores)
        return self.add("patients", patient, start, end, 1)

    def prescribe(self, patient, protocol, on, *, adherence=1.0, dm=0.5, starts=None, ends=None, seconds=None):
        """For the weekday of `on`, that week. With `adherence=None` it is not performed."""
        monday = on - timedelta(days=on.weekday())
        session = () if adherence is None else (next(self.ids), f"{on} 10:00:00", "CLOSED", adherence, dm)
        span = (starts or monday, ends or monday + timedelta(days=7))
        prescription = (patient, next(self.ids), protocol, *span, on.weekday())
        return self.add("sessions", *prescription, *session, prescribed_session_duration=seconds)

    def typical(self, patients=("1", "2", "3"), weeks=3):
        """Patients who play 201 to 203, with some sessions cut short and some missed."""
        for index, patient in enumerate(patients):
            self.enrol(patient, scores=(3 + index % 12, 1 + index % 4, 2))
            for number in range(6 * weeks):
                adherence = [1.0, 0.85, None, 0.4, 1.0][(number + index) % 5]
                dm = round(0.2 + 0.01 * number * (number % 3) + 0.03 * (number % 4), 3)
                self.prescribe(
                    patient, 201 + number % 3, day(number // 6 * 7 + number % 6 // 2), adherence=adherence, dm=dm
                )
        return self

    def write(self):
        for table, rows in self.rows.items():
            write_csv(self.data / f"{table}.csv", rows, HEADERS[table].split())
        (self.data / "mapping.yaml").write_text(yaml.safe_dump({"data": MAPPING}))
        (self.data / "cdss.yaml").write_text(yaml.safe_dump(self.settings))
        return self

    @contextmanager
    def opened(self, first, last=None, *, believing=True):
        with home_run(self.data, self.home, print) as run:
            run.run_id = f"test-{next(_run_numbers)}"
            run.believing = believing
            run.choose(Weeks.holding(first, last))
            yield run

    def publish(self, first, last=None, **options):
        """The engine with its checks, without Dagster. Doubts are raised only with `believing=False`."""
        with self.opened(first, last, **options) as run:
            publish(run, self.home)
        return self

    def cli(self, command, *arguments):
        data = [self.data] if command in ("run", "validate", "compare", "accept", "preview") else []
        home = [] if command == "validate" else ["--home", self.home.path]
        return main([command, *map(str, [*data, *arguments, *home])])

    def query(self, sql):
        with duckdb.connect() as db:
            db.execute(f"ATTACH '{self.home.published}' AS published (READ_ONLY); USE published")
            return db.execute(sql).fetchall()

    def value(self, sql):
        ((value,),) = self.query(sql)
        return value

    def results(self):
        return {table: self.query(f"FROM {table} ORDER BY ALL") for table in RESULTS}

    def read(self):
        """The findings, and each input table's rows."""
        with scratch_run(self.data, load_settings(self.data)) as run:
            snapshot = run.read_inputs()
            tables = INPUT_TABLES if snapshot.fingerprint else ()
            return snapshot.findings, {
                t.name: run.db.execute(f"{t.readable()} ORDER BY ALL").fetchall() for t in tables
            }

    def errors(self):
        return "\n".join(self.read()[0].messages("error"))


def write_csv(path, rows, names=None, **options):
    path.parent.mkdir(exist_ok=True)
    with path.open("w", newline="", encoding=options.pop("encoding", "utf-8")) as file:
        writer = csv.DictWriter(file, list(rows[0]) if rows else names, **options)
        writer.writeheader()
        writer.writerows(rows)
