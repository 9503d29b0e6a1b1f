"""A private MariaDB server on loopback, with the RGS tables."""

import getpass
import json
import os
import shutil
import subprocess
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count

import pandas as pd
import pymysql

from cdss_pipeline.weeks import WEEKDAYS
from cdss_pipeline_tests.processes import free_port

PASSWORD = "s3cret-Passw0rd"
SERVER = shutil.which("mariadbd", path=os.environ["PATH"] + ":/usr/sbin")
_WEEKDAY = f"WEEKDAY ENUM{tuple(name.upper() for name in WEEKDAYS)}"
# The types of the real database, where only row, patient and protocol ids are indexed.
SCHEMA = f"""
CREATE TABLE clinical_trials (PATIENT_ID INT, STUDY_ID INT, START_DATE DATETIME, END_DATE DATETIME, RECOMMEND TINYINT,
    CLINICAL_SCORES TEXT, KEY (PATIENT_ID));
CREATE TABLE prescription_plus (PRESCRIPTION_ID INT AUTO_INCREMENT PRIMARY KEY, PATIENT_ID INT, PROTOCOL_ID INT,
    STARTING_DATE DATETIME, ENDING_DATE DATETIME, {_WEEKDAY}, SESSION_DURATION INT, KEY (PATIENT_ID));
CREATE TABLE session_plus (SESSION_ID INT PRIMARY KEY, PRESCRIPTION_ID INT, STARTING_DATE DATETIME,
    ENDING_DATE DATETIME, STATUS ENUM('OPEN', 'CLOSED', 'ABORTED'), KEY (PRESCRIPTION_ID));
CREATE TABLE recording_plus (SESSION_ID INT, RECORDING_KEY VARCHAR(60), RECORDING_VALUE VARCHAR(60), KEY (SESSION_ID));
CREATE TABLE difficulty_modulators_plus (SESSION_ID INT, PATIENT_ID INT, PROTOCOL_ID INT, GAME_MODE VARCHAR(20),
    SECONDS_FROM_START INT, PARAMETER_KEY VARCHAR(60), PARAMETER_VALUE VARCHAR(60), KEY (SESSION_ID));
CREATE TABLE prescription_staging (PRESCRIPTION_STAGING_ID INT AUTO_INCREMENT PRIMARY KEY, PATIENT_ID INT,
    PROTOCOL_ID INT, STARTING_DATE DATETIME, ENDING_DATE DATETIME, {_WEEKDAY}, SESSION_DURATION INT,
    RECOMMENDATION_ID INT, WEEKS_SINCE_START INT, STATUS ENUM('Pending', 'Approved', 'Rejected'),
    KEY (PATIENT_ID), KEY (PROTOCOL_ID));
CREATE TABLE recsys_metrics (RECSYS_METRICS_ID INT AUTO_INCREMENT PRIMARY KEY, PATIENT_ID INT, PROTOCOL_ID INT,
    RECOMMENDATION_ID INT, METRIC_DATE DATETIME, METRIC_KEY VARCHAR(45), METRIC_VALUE VARCHAR(45),
    KEY (PATIENT_ID), KEY (PROTOCOL_ID))
"""
SPELLINGS = {"MOCA_RECALL": ("MoCa", "DelayedRecall"), "ARAT_GROSS": ("ARAT", "Gross movement"), "VAS": ("VAS", "")}
_numbers = count()


@contextmanager
def mariadb_server(folder):
    """Yields the port."""
    common = ["--no-defaults", f"--datadir={folder}/data", f"--user={getpass.getuser()}"]
    subprocess.run(["mariadb-install-db", *common, "--skip-test-db"], check=True, capture_output=True)
    (folder / "init.sql").write_text(
        f"CREATE USER rgs@'127.0.0.1' IDENTIFIED BY '{PASSWORD}';\nGRANT ALL ON *.* TO rgs@'127.0.0.1';\n"
    )
    port = free_port()
    options = [f"--port={port}", "--bind-address=127.0.0.1", "--socket=db.sock", f"--init-file={folder}/init.sql"]
    options += ["--innodb-flush-log-at-trx-commit=0", "--innodb-file-per-table=0"]  # Tables are made much faster.
    with subprocess.Popen([SERVER, *common, *options, "--skip-name-resolve"], stderr=subprocess.DEVNULL) as server:
        try:
            for _ in range(300):
                with suppress(pymysql.OperationalError), Rgs(port).connect():
                    break
                time.sleep(0.1)
            yield port
        finally:
            server.kill()


@dataclass
class Rgs:
    port: int
    name: str | None = None

    @classmethod
    def create(cls, port):
        rgs = cls(port, f"rgs{next(_numbers)}")
        cls(port).execute(f"CREATE DATABASE {rgs.name}")
        rgs.execute(*SCHEMA.split(";"))
        return rgs

    @property
    def url(self):
        return f"mysql://rgs:{PASSWORD}@127.0.0.1:{self.port}/{self.name}"

    def connect(self):
        return pymysql.connect(
            host="127.0.0.1", port=self.port, user="rgs", password=PASSWORD, database=self.name, autocommit=True
        )

    def execute(self, *statements):
        with self.connect() as connection, connection.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement)
            return list(cursor.fetchall())

    def insert(self, table, frame):
        rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
        with self.connect() as connection, connection.cursor() as cursor:
            cursor.executemany(f"INSERT INTO {table} VALUES ({', '.join(['%s'] * frame.shape[1])})", rows)

    def load(self, data):
        """Move a folder's patients, scores and sessions into the database. Prescriptions last 10,000 seconds."""
        patients, scores, export = (pd.read_csv(data / f"{n}.csv") for n in ("patients", "clinical_scores", "sessions"))
        self.insert("clinical_trials", as_trials(patients, scores))
        self.insert(
            "prescription_plus",
            export.drop_duplicates("PRESCRIPTION_ID")[
                [
                    "PRESCRIPTION_ID",
                    "PATIENT_ID",
                    "PROTOCOL_ID",
                    "PRESCRIPTION_STARTING_DATE",
                    "PRESCRIPTION_ENDING_DATE",
                ]
            ].assign(weekday=export.WEEKDAY_INDEX.map(lambda index: WEEKDAYS[index].upper()), seconds=10_000),
        )
        played = export.dropna(subset="SESSION_ID").astype({"SESSION_ID": int})
        self.insert("session_plus", played[["SESSION_ID", "PRESCRIPTION_ID", "SESSION_DATE", "SESSION_DATE", "STATUS"]])
        seconds = (played.ADHERENCE * 10_000).round()
        self.insert("recording_plus", played[["SESSION_ID"]].assign(key="sessionDuration(seconds)", value=seconds))
        for offset in (-0.125, 0.125):
            values = {"mode": "STANDARD", "at": 0, "key": "speed", "value": (played.DM_VALUE + offset).round(6)}
            self.insert(
                "difficulty_modulators_plus", played[["SESSION_ID", "PATIENT_ID", "PROTOCOL_ID"]].assign(**values)
            )
        for name in ("patients", "clinical_scores", "sessions"):
            (data / f"{name}.csv").unlink()


def as_trials(patients, scores):
    """The `clinical_trials` table, with each patient's assessments as JSON, newest first."""
    lists = {}
    for row in scores.sort_values("EVALUATION_DATE", ascending=False).to_dict("records"):
        patient, assessment = row.pop("PATIENT_ID"), {"evaluation_date": row.pop("EVALUATION_DATE"), "condition": "pre"}
        for subscale, score in row.items():
            instrument, key = SPELLINGS.get(subscale) or subscale.title().split("_")
            assessment.setdefault(instrument, {})[key] = None if pd.isna(score) else score
        lists.setdefault(patient, []).append(assessment)
    return patients[["PATIENT_ID"]].assign(
        STUDY_ID=1,
        START_DATE=patients.START_DATE,
        END_DATE=patients.END_DATE,
        RECOMMEND=patients.get("RECOMMEND", 1),
        CLINICAL_SCORES=patients.PATIENT_ID.map({patient: json.dumps(each) for patient, each in lists.items()}),
    )
