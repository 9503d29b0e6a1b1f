"""Writing a query's rows to a file, which DuckDB does itself."""

from pathlib import Path

from cdss_pipeline.warehouse.sql import Db, identifier, literal


def write_csv(db: Db, query: str, path: Path, *, for_excel: bool = True) -> None:
    rows = db.sql(query)
    # A spreadsheet runs a cell that begins like a formula, also after a separator that its locale splits on.
    cells = [
        rf"""regexp_replace({cell}, '(^|[;\t\r\n])([\s"]*[=+@-])', '\1''\2', 'g') AS {cell}"""
        if kind == "VARCHAR"
        else cell
        for cell, kind in zip(map(identifier, rows.columns), map(str, rows.types), strict=True)
    ]
    header = "\ufeff" * for_excel + ",".join(rows.columns) + "\n"  # Excel needs the mark to see UTF-8.
    options = f"FORMAT csv, HEADER false, PREFIX {literal(header)}, SUFFIX {literal(chr(10))}"
    if not _copy(db, f"SELECT {', '.join(cells)} FROM ({query})", path, options):
        path.write_text(header, encoding="utf-8")  # DuckDB has added an empty line.


def write_parquet(db: Db, query: str, path: Path) -> None:
    _copy(db, query, path, "FORMAT parquet")


def write_lines(db: Db, query: str, path: Path) -> None:
    """The one column's values as they are."""
    _copy(db, query, path, "FORMAT csv, HEADER false, QUOTE '', ESCAPE ''")


def _copy(db: Db, query: str, path: Path, options: str) -> int:
    """Into the file itself, which is private, and not by way of another."""
    copied = db.execute(f"COPY ({query}) TO {literal(path.absolute())} ({options}, USE_TMP_FILE false)")
    count: int = copied.fetchall()[0][0]
    return count
