"""Recording the rows that cannot be used."""

from cdss_pipeline.messages import counted
from cdss_pipeline.sources.findings import Findings
from cdss_pipeline.warehouse.sql import Db, column, literal, scalar

# Beyond both of these, it is the file that is wrong and not its rows.
MAX_BAD_ROWS = 10
MAX_BAD_SHARE = 0.05
MAX_ROWS_LISTED = 1_000

DESCRIBED = """file || ', row ' || row || ', ' || "column" || coalesce(': ''' || value || ''' is ', ' is ') || reason"""


def problem_rows(rows: str) -> str:
    """One row per problem, from a query with `file`, `row` and `problems`."""
    entries = (
        """from_json('[' || problems || ']', '[{"column": "VARCHAR", "value": "VARCHAR", "reason": "VARCHAR"}]')"""
    )
    return f"""SELECT * EXCLUDE (file, file_name, problems), file_name AS file, unnest({entries}, recursive := true)
        FROM ({rows}) JOIN files USING (file) WHERE problems IS NOT NULL"""


def reject(
    db: Db,
    findings: Findings,
    table: str,
    rows: str,
    *,
    input_table: str | None = None,
    no_fault_of_file: str = "false",
) -> None:
    """`rows` is every row of the table that matters: `file`, `row`, `problems`, `patient_id` and `affects_from`.

    Bad rows for which the condition `no_fault_of_file` holds may be any number.
    """
    db.execute(f"CREATE OR REPLACE TEMP TABLE bad_rows AS FROM ({rows}) WHERE problems IS NOT NULL")
    by_file = db.execute(
        f"""SELECT file, file_name, count(DISTINCT row), count(DISTINCT row) FILTER (NOT ({no_fault_of_file}))
        FROM bad_rows JOIN files USING (file) GROUP BY ALL"""
    )
    for file, name, bad, faulty in sorted(by_file.fetchall()):
        rejected = problem_rows(f"FROM bad_rows WHERE file = {file}")
        described = column(db, f"SELECT {DESCRIBED} FROM ({rejected}) ORDER BY row, 1 LIMIT {MAX_ROWS_LISTED}")
        total = scalar(db, f"SELECT count(*) FROM ({rows}) WHERE file = {file}")
        if faulty > MAX_BAD_ROWS and faulty > MAX_BAD_SHARE * total:
            message = f"{name}: {bad:,} of {total:,} rows are bad, which is too many. Correct the export."
            findings.add(table, "error", message, described)
            continue
        findings.add(table, "warning", f"{name}: {counted(bad, 'row')} rejected.", described)
        origin = literal(input_table or table)
        db.execute(f"INSERT INTO rejected_rows BY NAME SELECT *, {origin} AS input_table FROM ({rejected})")
