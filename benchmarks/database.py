"""Reading from MariaDB and staging in it, against its own client."""

import os
import shutil
import time

from benchmarks.cohorts import NEXT_WEEK, Cohort
from benchmarks.measure import Timing, timed
from cdss_pipeline.sources.rgs.connection import URL_VARIABLE
from cdss_pipeline_tests import mariadb


def database(bench):
    if not mariadb.SERVER:
        print("| MariaDB is not installed, so it is not measured | | | | | |")
        return
    cohort = Cohort(1_000, 12, "csv")
    (folder := bench.folder / "mariadb").mkdir()
    with mariadb.mariadb_server(folder) as port:
        rgs = mariadb.Rgs.create(port)
        rgs.load(bench.data(cohort))
        os.environ[URL_VARIABLE] = rgs.url
        login = ["--no-defaults", "-h127.0.0.1", f"-P{port}", "-urgs", f"-p{mariadb.PASSWORD}"]
        tables = (
            "clinical_trials",
            "prescription_plus",
            "session_plus",
            "recording_plus",
            "difficulty_modulators_plus",
        )
        everything = ";".join(f"SELECT * FROM {table}" for table in tables)

        def read():
            from cdss_pipeline.settings import Settings
            from cdss_pipeline.sources.rgs.snapshot import read_rgs

            start = time.perf_counter()
            read_rgs(Settings())
            return Timing(time.perf_counter() - start)

        def client_read():
            return timed("mariadb", *login, "--quick", rgs.name, "-e", everything)

        bench.compare("Reading 1,000 × 12 from MariaDB, against its client", read, client_read, repeats=1)
        bench.compare("The whole `cdss run` from MariaDB", lambda: bench.run(cohort), repeats=1)
        unstaged = shutil.copytree(bench.home, folder / "unstaged")
        bench.cdss("stage", "--week", NEXT_WEEK)
        staged, dump = ("prescription_staging", "recsys_metrics"), folder / "staged.sql"
        timed("mariadb-dump", *login, "--compact", "--no-create-info", f"--result-file={dump}", rgs.name, *staged)

        def emptied(write):
            rgs.execute(*(f"TRUNCATE {table}" for table in staged))
            # A home that remembers staging them would take the deleted rows for a rejection.
            shutil.rmtree(bench.home)
            shutil.copytree(unstaged, bench.home)
            return write()

        bench.compare(
            "`cdss stage` of their week, against the client",
            lambda: emptied(lambda: bench.cdss("stage", "--week", NEXT_WEEK)),
            lambda: emptied(lambda: timed("mariadb", *login, rgs.name, "-e", f"source {dump}")),
            repeats=1,
        )
        del os.environ[URL_VARIABLE]
