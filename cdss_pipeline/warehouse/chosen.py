"""Showing one revision of each patient's week, as if it were the current one."""

import json
import re
from collections.abc import Collection, Sequence
from datetime import date

from cdss_pipeline.warehouse.kept import in_input
from cdss_pipeline.warehouse.sql import Db, among, column, dates, literal, scalar

_STORED = """SELECT table_name FROM duckdb_tables() WHERE database_name = 'published'
    UNION ALL SELECT view_name FROM duckdb_views() WHERE database_name = 'published'"""


def choose(db: Db, weeks: Sequence[date], which: str, patients: Collection[str] | str | None) -> None:
    """`which` is SQL for the number of the revision."""
    scope, selected = f"week IN ({dates(weeks)})" if weeks else "false", "true"
    if isinstance(patients, str):
        selected = f"patient_id IN (SELECT patient_id FROM ({patients}))"
    elif patients is not None:
        scope += f" AND {among(patients)}"
    revisions = _revisions(db, scope)
    db.execute(f"CREATE OR REPLACE TEMP TABLE chosen AS FROM ({revisions}) WHERE revision = {which} AND {selected}")

    names = column(db, _STORED)
    # Concordance is not part of a revision, and is superseded on its own.
    results = [name for name in names if f"superseded_{name}" in names and name != "concordance"]
    any_earlier = scalar(db, "SELECT bool_or(revision < latest_revision) FROM chosen")
    views = {name: _rows(name, scope, any_earlier=any_earlier) for name in results}
    views |= _views_of_results(db, results, names)
    db.execute(";".join(f"CREATE OR REPLACE TEMP VIEW chosen_{name} AS {query}" for name, query in views.items()))


def _revisions(db: Db, scope: str) -> str:
    """As issued is the last revision made by the plan's end, or else the first."""
    revisions = f"(FROM published.plan_revisions WHERE {scope})"
    if not scalar(db, f"SELECT count(*) FROM {revisions} WHERE revision > 1"):
        return f"SELECT *, 1 AS latest_revision, 1 AS issued_revision FROM {revisions}"
    stored = column(db, f"SELECT DISTINCT settings FROM {revisions}")
    zones = ", ".join(f"({literal(text)}, {literal(json.loads(text)['timezone'])})" for text in stored)
    return f"""
        WITH plan_ends AS (
            SELECT week, patient_id, plan_end FROM published.superseded_patient_weeks WHERE {scope}
            UNION ALL SELECT week, patient_id, plan_end FROM published.patient_weeks WHERE {scope}
        ), dated AS (
            SELECT *, timezone(zone, timezone('UTC', made_at))::DATE AS made_on
            FROM {revisions} JOIN (VALUES {zones}) zones(settings, zone) USING (settings)
            JOIN (SELECT week, patient_id, max(plan_end) AS plan_end FROM plan_ends GROUP BY ALL)
                USING (week, patient_id)
        )
        SELECT * EXCLUDE (zone, plan_end, made_on), max(revision) OVER plan AS latest_revision,
               coalesce(max(revision) FILTER (made_on <= plan_end) OVER plan, 1) AS issued_revision
        FROM dated WINDOW plan AS (PARTITION BY week, patient_id)"""


def _rows(table: str, scope: str, *, any_earlier: bool) -> str:
    current = f"""FROM (FROM published.{table} WHERE {scope})
        SEMI JOIN (FROM chosen WHERE revision = latest_revision) USING (week, patient_id)"""
    earlier = f"""SELECT * EXCLUDE (revision) FROM (FROM published.superseded_{table} WHERE {scope})
        SEMI JOIN chosen USING (week, patient_id, revision)"""
    return f"{current} UNION ALL BY NAME {earlier}" if any_earlier else current


def _views_of_results(db: Db, results: list[str], names: list[str]) -> dict[str, str]:
    """Each published view of results, with its own SQL reading the chosen rows."""
    listed = "SELECT view_name, sql FROM duckdb_views() WHERE database_name = 'published' ORDER BY view_oid"
    queries = {name: sql.split(" AS ", 1)[1].rstrip("; \n") for name, sql in db.execute(listed).fetchall()}
    reads = {view: set(re.findall(r"(?:FROM|JOIN) \"?(\w+)", query)) & set(names) for view, query in queries.items()}
    catalogues = _catalogues(db)

    def over_chosen(name: str, patients: str, attributes: str) -> str:
        if name in results:
            return f"FROM chosen_{name} {patients}"
        if name == "week_attributes":
            return attributes
        sources = ", ".join(f"{source} AS ({over_chosen(source, patients, attributes)})" for source in reads[name])
        return f"WITH {sources} {queries[name]}"

    def is_of_results(view: str) -> bool:
        return bool(reads.get(view)) and all(
            source in (*results, "week_attributes") or is_of_results(source) for source in reads[view]
        )

    return {
        view: " UNION ALL ".join(f"FROM ({over_chosen(view, *catalogue)})" for catalogue in catalogues)
        for view in queries
        if is_of_results(view)
    }


def _catalogues(db: Db) -> list[tuple[str, str]]:
    """For each catalogue among the chosen revisions: a join that keeps its patient-weeks, and its `week_attributes`."""
    latest = "FROM published.week_attributes"
    if not scalar(db, "SELECT count(input_id) FROM chosen WHERE revision < latest_revision"):
        return [("", latest)]
    db.execute(
        """CREATE OR REPLACE TEMP TABLE catalogue_of AS
        WITH edits AS (
            SELECT DISTINCT unnest([first_input, last_input + 1]) AS catalogue FROM (
                FROM published.kept_protocol_attributes UNION ALL BY NAME FROM published.kept_subscales))
        SELECT week, patient_id, coalesce(max(catalogue), 0) AS catalogue
        FROM chosen LEFT JOIN edits ON catalogue <= input_id GROUP BY ALL"""
    )

    def attributes(input_id: int) -> str:
        return f"""SELECT week, protocol_id, subscale, position, attribute FROM (SELECT DISTINCT week FROM chosen),
            (FROM published.kept_protocol_attributes WHERE {in_input(input_id)})
            JOIN (FROM published.kept_subscales WHERE {in_input(input_id)}) USING (subscale)"""

    return [
        (
            f"SEMI JOIN (FROM catalogue_of WHERE catalogue = {input_id}) USING (week, patient_id)",
            attributes(input_id) if input_id else latest,
        )
        for input_id in column(db, "SELECT DISTINCT catalogue FROM catalogue_of")
    ]
