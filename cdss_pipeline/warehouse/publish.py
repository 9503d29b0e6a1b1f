"""Publishing: a copy of `cdss.duckdb` takes the run's weeks, and then takes its place in one rename.

Readers keep the file that they opened, so they neither block a run nor see half of one.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from cdss_pipeline import __version__
from cdss_pipeline.arrays import DECIMALS
from cdss_pipeline.errors import CdssError
from cdss_pipeline.files import replace_durably
from cdss_pipeline.home import Home
from cdss_pipeline.warehouse import published_tables as tables
from cdss_pipeline.warehouse.input_tables import SESSION_HISTORY
from cdss_pipeline.warehouse.schema import Table
from cdss_pipeline.warehouse.sql import Db, column, dates, discard, identifier, literal, scalar
from cdss_pipeline.warehouse.work import Work
from cdss_pipeline.weeks import Weeks, now

ANOTHER_COHORT = 5  # Patients, all gone at once.


@dataclass(frozen=True)
class Provenance:
    run_id: str
    settings: str
    input_fingerprint: str

    @property
    def sql(self) -> str:
        return ", ".join(map(literal, (__version__, self.settings, self.input_fingerprint)))


@contextmanager
def publishing(home: Home, work: Work) -> Iterator[Db]:
    """A connection that sees the working tables, and the next `cdss.duckdb` as `draft`."""
    draft = work.scratch / "published.duckdb"
    if exists := home.published.exists():
        shutil.copyfile(home.published, draft)
    with work.drafting(draft, "STORAGE_VERSION 'v1.0.0'") as db:
        db.begin()
        if not exists:
            db.execute(";".join(f"CREATE TABLE {table.name} ({table.definition})" for table in tables.STORED_TABLES))
            db.execute(";".join(f"CREATE VIEW {view.name} AS {query}" for view, query in tables.VIEWS.items()))
        work.see_all(db)
        yield db
        db.commit()

    if exists:
        _restore_tail(home.published, draft)
    history = work.scratch / "published_history.duckdb"
    _share(work.file(SESSION_HISTORY.name), history)
    for path in (history, draft):
        path.chmod(0o440)
        with suppress(PermissionError):  # The group that may enter the home may read its results.
            os.chown(path, -1, home.path.stat().st_gid)
    replace_durably(history, home.history)
    discard(home.published, keep_database=True)
    replace_durably(draft, home.published)


def _restore_tail(old: Path, new: Path) -> None:
    """DuckDB reads a file's header and then opens it again, so a reader can pair the old header with the new file.

    One checkpoint overwrites no block of the one before, and only cuts some off. With those put back, such a reader
    gets the old results whole.
    """
    with old.open("rb") as source, new.open("ab") as target:
        source.seek(new.stat().st_size)
        shutil.copyfileobj(source, target)


def _share(source: Path, target: Path) -> None:
    """The history file is never written again, so a link serves as a copy."""
    target.unlink(missing_ok=True)
    try:
        os.link(source, target)
    except OSError:  # Some network file systems have no links.
        shutil.copyfile(source, target)


def new_rows(table: Table, scope: str) -> str:
    return table.readable(f"(FROM {table.name} WHERE {scope})")


def changed_results(published: str, scope: str) -> str:
    """A query for the patient-weeks whose working rows differ from those in the database `published`."""

    def hashes(table: Table, rows: str, sign: str) -> str:
        # Another machine's last bit is no change.
        values = (
            f"round({identifier(c.name)} * 1e{DECIMALS})::HUGEINT" if c.type == "DOUBLE" else identifier(c.name)
            for c in table.columns
        )
        digest = f"{sign}sum(hash(hash('{table.name}', {', '.join(values)})))"
        return f"SELECT week, patient_id, {digest} AS digest FROM ({rows}) GROUP BY week, patient_id"

    sides = [hashes(table, new_rows(table, scope), "+") for table in tables.RESULT_TABLES]
    sides += [hashes(table, f"FROM {published}.{table.name} WHERE {scope}", "-") for table in tables.RESULT_TABLES]
    return f"SELECT week, patient_id FROM ({' UNION ALL '.join(sides)}) GROUP BY ALL HAVING sum(digest) <> 0"


def refuse_another_cohort(db: Db, home: Home, weeks: Weeks) -> None:
    """With the wrong home or the wrong data folder, a run would withdraw every plan of its weeks."""
    published, still_here = db.execute(
        f"""SELECT count(*), count(start_date) FROM (SELECT DISTINCT patient_id FROM draft.patient_weeks
        WHERE {weeks.sql})
        LEFT JOIN (FROM patients JOIN patient_keys USING (patient_key)) USING (patient_id)"""
    ).fetchall()[0]
    if published >= ANOTHER_COHORT and not still_here:
        raise CdssError(
            f"{home.path} has results for {published:,} patients in {weeks}, and the input has none of them. "
            "Check the data folder, or give this cohort a --home of its own."
        )


def write_results(db: Db, weeks: Weeks, provenance: Provenance) -> dict[date, int]:
    """Returns how many results of each week are new revisions."""
    again = column(db, f"SELECT week FROM draft.published_weeks WHERE {weeks.sql}")
    republished = f"{weeks.sql} AND week IN ({dates(again)})" if again else "false"
    fresh = f"{weeks.sql} AND NOT ({republished})"
    db.execute(
        f"""CREATE TEMP TABLE revised AS
        SELECT week, patient_id, coalesce(latest, 0) AS latest FROM (
            {changed_results("draft", republished) + " UNION ALL" if again else ""}
            SELECT week, patient_id FROM patient_weeks JOIN patient_keys USING (patient_key) WHERE {fresh}
        ) LEFT JOIN (
            SELECT week, patient_id, max(revision) AS latest FROM draft.plan_revisions WHERE {republished} GROUP BY ALL
        ) USING (week, patient_id)"""
    )
    some_changed = scalar(db, f"SELECT count(*) FROM revised WHERE {republished}")
    for table in tables.RESULT_TABLES:
        if some_changed:
            db.execute(
                f"""INSERT INTO draft.{tables.SUPERSEDED[table].name} BY NAME
                SELECT * RENAME (latest AS revision) FROM draft.{table.name} JOIN revised USING (week, patient_id)
                WHERE {republished};
                DELETE FROM draft.{table.name} WHERE {republished}
                    AND (week, patient_id) IN (SELECT week, patient_id FROM revised);
                INSERT INTO draft.{table.name} FROM ({new_rows(table, republished)}) SEMI JOIN revised
                    USING (week, patient_id)"""
            )
        if len(again) < len(weeks):
            db.execute(f"INSERT INTO draft.{table.name} {new_rows(table, fresh)}")
    db.execute(
        f"""INSERT INTO draft.plan_revisions
        SELECT week, patient_id, latest + 1, plan_id, {literal(provenance.run_id)},
               TIMESTAMP '{now().replace(tzinfo=None)}', {provenance.sql}
        FROM revised LEFT JOIN (FROM draft.patient_weeks WHERE {weeks.sql}) USING (week, patient_id)"""
    )
    return dict.fromkeys(weeks, 0) | dict(db.execute("SELECT week, count(*) FROM revised GROUP BY week").fetchall())


def write_context(db: Db, weeks: Weeks, provenance: Provenance, next_due: str) -> None:
    """What the results are read with. `next_due` is a query for each `week`'s first plan still waiting."""
    mondays = f"(SELECT unnest([{dates(weeks)}]) AS week)"
    synchronise(
        db,
        tables.PUBLISHED_WEEKS,
        f"""SELECT week, {provenance.sql}, next_due
        FROM {mondays} LEFT JOIN ({next_due}) USING (week)""",
        weeks.sql,
    )
    synchronise(
        db,
        tables.WEEK_ATTRIBUTES,
        f"""SELECT {tables.WEEK_ATTRIBUTES.names} FROM {mondays}, protocol_attributes
        JOIN subscales USING (subscale) JOIN protocols USING (protocol_id) WHERE allowed ORDER BY ALL""",
        weeks.sql,
    )
    retired = (
        "SELECT protocol_id, protocol_name, false FROM draft.protocols was ANTI JOIN protocols USING (protocol_id)"
    )
    synchronise(db, tables.PROTOCOLS, f"FROM protocols UNION ALL {retired} ORDER BY ALL")
    for table in tables.LATEST_TABLES:
        synchronise(db, table, f"{table.readable()} ORDER BY ALL")


def synchronise(db: Db, table: Table, rows: str, scope: str = "true") -> None:
    """Make `rows` the table's rows within `scope`, writing nothing if they already are."""
    db.execute(f"CREATE OR REPLACE TEMP TABLE wanted ({table.definition}); INSERT INTO wanted {rows}")
    digest = f"SELECT (count(*), sum(hash(hash({table.names}))))"
    if scalar(db, f"SELECT ({digest} FROM wanted) IS DISTINCT FROM ({digest} FROM draft.{table.name} WHERE {scope})"):
        db.execute(f"DELETE FROM draft.{table.name} WHERE {scope}; INSERT INTO draft.{table.name} FROM wanted")
