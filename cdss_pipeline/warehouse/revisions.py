"""Writing a run's results into the draft, where a changed result becomes a new revision."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from cdss_pipeline import __version__
from cdss_pipeline.arrays import DECIMALS
from cdss_pipeline.warehouse.published_tables import LATEST_TABLES, PROTOCOLS, PUBLISHED_WEEKS, Layout, superseded
from cdss_pipeline.warehouse.schema import Table
from cdss_pipeline.warehouse.sql import Db, column, dates, identifier, literal, scalar
from cdss_pipeline.weeks import Weeks, now


@dataclass(frozen=True)
class Provenance:
    run_id: str
    settings: str
    input_fingerprint: str
    code_versions: str
    input_id: int

    @property
    def sql(self) -> str:
        columns = {name: value for name, value in vars(self).items() if name != "run_id"}
        return ", ".join(f"{literal(v)} AS {name}" for name, v in (columns | {"software_version": __version__}).items())


def new_rows(table: Table, scope: str) -> str:
    return table.readable(f"(FROM {table.name} WHERE {scope})")


def changed_results(tables: Sequence[Table], published: str, scope: str, only: str | None = None) -> str:
    """A query for the patient-weeks whose working rows differ from those in the database `published`.

    `only` is a query for the `patient_id`s that were computed, if not all were.
    """
    theirs = f"{scope} AND patient_id IN (SELECT patient_id FROM ({only}))" if only else scope

    def hashes(table: Table, rows: str, sign: str) -> str:
        # Another machine's last bit is no change.
        values = (
            f"round({identifier(c.name)} * 1e{DECIMALS})::HUGEINT" if c.type == "DOUBLE" else identifier(c.name)
            for c in table.columns
        )
        digest = f"{sign}sum(hash(hash('{table.name}', {', '.join(values)})))"
        return f"SELECT week, patient_id, {digest} AS digest FROM ({rows}) GROUP BY week, patient_id"

    sides = [hashes(table, new_rows(table, scope), "+") for table in tables]
    sides += [hashes(table, f"FROM {published}.{table.name} WHERE {theirs}", "-") for table in tables]
    return f"SELECT week, patient_id FROM ({' UNION ALL '.join(sides)}) GROUP BY ALL HAVING sum(digest) <> 0"


def write_results(db: Db, layout: Layout, weeks: Weeks, provenance: Provenance) -> dict[date, int]:
    """Returns how many results of each week are new revisions."""
    again = column(db, f"SELECT week FROM draft.published_weeks WHERE {weeks.sql}")
    republished = f"{weeks.sql} AND week IN ({dates(again)})" if again else "false"
    fresh = f"{weeks.sql} AND NOT ({republished})"
    db.execute(
        f"""CREATE OR REPLACE TEMP TABLE revised AS
        SELECT week, patient_id, coalesce(latest, 0) AS latest FROM (
            {changed_results(layout.results, "draft", republished) + " UNION ALL" if again else ""}
            SELECT week, patient_id FROM patient_weeks JOIN patient_keys USING (patient_key) WHERE {fresh}
        ) LEFT JOIN (
            SELECT week, patient_id, max(revision) AS latest FROM draft.plan_revisions WHERE {republished} GROUP BY ALL
        ) USING (week, patient_id)"""
    )
    some_changed = scalar(db, f"SELECT count(*) FROM revised WHERE {republished}")
    for table in layout.results:
        if some_changed:
            db.execute(
                f"""INSERT INTO draft.{superseded(table).name} BY NAME
                SELECT * RENAME (latest AS revision) FROM draft.{table.name} JOIN revised USING (week, patient_id)
                WHERE {republished};
                DELETE FROM draft.{table.name} WHERE {republished}
                    AND (week, patient_id) IN (SELECT week, patient_id FROM revised);
                INSERT INTO draft.{table.name} BY NAME FROM ({new_rows(table, republished)}) SEMI JOIN revised
                    USING (week, patient_id)"""
            )
        if len(again) < len(weeks):
            db.execute(f"INSERT INTO draft.{table.name} BY NAME {new_rows(table, fresh)}")
    db.execute(
        f"""INSERT INTO draft.plan_revisions BY NAME
        SELECT week, patient_id, latest + 1 AS revision, plan_id, {literal(provenance.run_id)} AS run_id,
               TIMESTAMP '{now().replace(tzinfo=None)}' AS made_at, {provenance.sql}
        FROM revised LEFT JOIN (FROM draft.patient_weeks WHERE {weeks.sql}) USING (week, patient_id)"""
    )
    db.execute(
        f"""DELETE FROM draft.{PUBLISHED_WEEKS.name} WHERE {weeks.sql};
        INSERT INTO draft.{PUBLISHED_WEEKS.name} BY NAME SELECT unnest([{dates(weeks)}]) AS week, {provenance.sql}"""
    )
    return dict.fromkeys(weeks, 0) | dict(db.execute("SELECT week, count(*) FROM revised GROUP BY week").fetchall())


def write_inputs(db: Db) -> None:
    """The tables that describe the latest input."""
    retired = (
        "SELECT protocol_id, protocol_name, false FROM draft.protocols was ANTI JOIN protocols USING (protocol_id)"
    )
    synchronise(db, PROTOCOLS, f"FROM protocols UNION ALL {retired} ORDER BY ALL")
    for table in LATEST_TABLES:
        synchronise(db, table, f"{table.readable()} ORDER BY ALL")


def synchronise(db: Db, table: Table, rows: str, scope: str = "true") -> None:
    """Make `rows` the table's rows within `scope`, writing nothing if they already are."""
    db.execute(f"CREATE OR REPLACE TEMP TABLE wanted ({table.definition}); INSERT INTO wanted {rows}")
    digest = f"SELECT (count(*), sum(hash(hash({table.names}))))"
    if scalar(db, f"SELECT ({digest} FROM wanted) IS DISTINCT FROM ({digest} FROM draft.{table.name} WHERE {scope})"):
        db.execute(f"DELETE FROM draft.{table.name} WHERE {scope}; INSERT INTO draft.{table.name} BY NAME FROM wanted")
