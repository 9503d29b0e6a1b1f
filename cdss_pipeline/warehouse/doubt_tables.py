"""What `cdss.duckdb` keeps of doubts about the input."""

from cdss_pipeline.home import Home
from cdss_pipeline.warehouse.results import Record, Results, open_results
from cdss_pipeline.warehouse.schema import Column, Table
from cdss_pipeline.warehouse.sql import literal, scalar

IDENTITY = (
    Column("kind", "VARCHAR", "`feed`, `past`, `values` or `cohort`: the check that raises it"),
    Column("input_table", "VARCHAR", "The input table that is doubted"),
    Column("subject", "VARCHAR", "What tells it from other doubts of that kind and table"),
    Column("patient_id", "VARCHAR", "The patient it is about; NULL for a whole table"),
    Column("week", "DATE", "The week whose plans it concerns; NULL for every week"),
    Column("size", "DOUBLE", "A count or a share. A doubt that outgrows its acceptance is raised afresh"),
    Column("seen", "VARCHAR", "What was seen"),
)
ADVICE = Column("advice", "VARCHAR", "The likely cause, and the remedy")
WHOSE = (
    Column("site", "VARCHAR", "The patient's site"),
    Column("clinician", "VARCHAR", "The patient's clinician"),
)
OPEN_DOUBTS = Table(
    "open_doubts",
    "a doubt about a patient that stood when results were last published",
    (),
    (
        *IDENTITY,
        ADVICE,
        *WHOSE,
        Column("believed_input_id", "INTEGER", "The kept input with which this patient's table is still compared"),
        Column("since", "DATE", "It concerns no week before this one; NULL is any"),
        Column("until", "DATE", "It concerns no week after this day, on which the lost enrolment or exclusion ends"),
    ),
)
ACCEPTANCES = Table(
    "acceptances",
    "a doubt that a person has accepted as a true fact",
    (),
    (
        Column("accepted_at", "TIMESTAMP", "When, in UTC"),
        Column("accepted_by", "VARCHAR", "The operating system's user"),
        Column("reason", "VARCHAR", "As they gave it"),
        *IDENTITY,
        Column("spent_at", "TIMESTAMP", "When the accepted loss was published, in UTC. A later one is doubted afresh"),
    ),
)


def stored(results: Results, table: Table, condition: str = "true") -> list[Record]:
    """Empty for a home that an earlier release wrote."""
    exists = scalar(results.db, f"SELECT count(*) FROM duckdb_tables() WHERE table_name = {literal(table.name)}")
    return results.records(f"FROM {table.name} WHERE {condition}") if exists else []


def stored_in(home: Home | None, table: Table, condition: str = "true") -> list[Record]:
    if not home or not home.published.exists():
        return []
    with open_results(home) as results:
        return stored(results, table, condition)


def accepted_mark(home: Home) -> str:
    """It changes with each acceptance, and with nothing that a run does."""
    return str(len(stored_in(home, ACCEPTANCES)))
