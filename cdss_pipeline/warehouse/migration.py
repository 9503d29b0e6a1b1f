"""Format 1, which release 0.1.0 wrote. A reader sees it through views, and the next writer migrates it."""

from cdss_pipeline.warehouse.published_tables import declared_layout
from cdss_pipeline.warehouse.sql import Db, identifier, scalar


def _plan_length(earlier: str, same_revision: str) -> str:
    return f"""(SELECT plan.session_seconds FROM {{database}}.{earlier}patient_weeks plan
        WHERE plan.week = old_row.week AND plan.patient_id = old_row.patient_id {same_revision})"""


_PLANNED_MINUTES = "coalesce(planned_sessions * session_seconds / 60, 0)"
# The new columns that follow from an `old_row`. The others stay NULL.
_DERIVED = {
    "weekly_recommendations": {"session_seconds": _plan_length("", "")},
    "superseded_weekly_recommendations": {
        "session_seconds": _plan_length("superseded_", "AND plan.revision = old_row.revision")
    },
    "patient_weeks": {"planned_minutes": _PLANNED_MINUTES},
    "superseded_patient_weeks": {"planned_minutes": _PLANNED_MINUTES},
    "concordance": {
        "proposed_minutes": """proposed_sessions * (
            SELECT (settings ->> 'session_seconds')::INTEGER FROM {database}.plan_revisions made
            WHERE made.week = old_row.week AND made.patient_id = old_row.patient_id
                AND made.revision = old_row.revision) / 60"""
    },
}


def stored_columns(db: Db, database: str) -> dict[str, list[str]]:
    """Of each table and view."""
    query = (
        f"SELECT table_name, list(column_name) FROM duckdb_columns() WHERE database_name = '{database}' GROUP BY ALL"
    )
    return dict(db.execute(query).fetchall())


def is_format_1(db: Db, database: str) -> bool:
    tables = f"FROM duckdb_tables() WHERE database_name = '{database}'"
    return bool(scalar(db, f"SELECT bool_and(table_name <> 'inputs') {tables}"))


def fill_new_columns(db: Db) -> None:
    """In a draft that has just been given them."""
    for table, columns in _DERIVED.items():
        values = ", ".join(f"{name} = {value.format(database='draft')}" for name, value in columns.items())
        db.execute(f"UPDATE draft.{table} old_row SET {values}")


def show_as_format_2(db: Db) -> None:
    """Make `published` a database in memory that shows the attached `format_1` as its migration would leave it."""
    layout, found, statements = declared_layout(), stored_columns(db, "format_1"), []
    for table in layout.stored:
        if table.name not in found:
            statements.append(f"CREATE TABLE {table.name} ({table.definition})")
            continue
        known = {name: identifier(name) for name in found[table.name]}
        known |= {name: value.format(database="format_1") for name, value in _DERIVED.get(table.name, {}).items()}
        values = ", ".join(f"({known.get(c.name, 'NULL')})::{c.type} AS {identifier(c.name)}" for c in table.columns)
        statements.append(f"CREATE VIEW {table.name} AS SELECT {values} FROM format_1.{table.name} old_row")
    statements += [f"CREATE VIEW {view.name} AS {query}" for view, query in layout.views.items()]
    with db.cursor() as cursor:
        cursor.execute(f"ATTACH ':memory:' AS published; USE published; {'; '.join(statements)}")
