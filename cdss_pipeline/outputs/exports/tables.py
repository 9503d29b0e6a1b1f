"""A week's public tables as CSV, Parquet or Excel files."""

import re
from collections.abc import Mapping
from datetime import date
from pathlib import Path

from cdss_pipeline.assets.concordance import concordance
from cdss_pipeline.assets.ppf import PPF_CONTRIBUTIONS
from cdss_pipeline.assets.scores import METRICS
from cdss_pipeline.engine.graph import layout
from cdss_pipeline.errors import CdssError
from cdss_pipeline.outputs.rgs_rows import rgs_queries
from cdss_pipeline.warehouse.input_tables import REJECTED_ROWS
from cdss_pipeline.warehouse.results import Results
from cdss_pipeline.warehouse.schema import PROTOCOL, WEEK
from cdss_pipeline.warehouse.sql import identifier, literal, scalar

EXPORTED = (*layout().results, *METRICS, PPF_CONTRIBUTIONS, concordance, REJECTED_ROWS)
MAX_SHEET_ROWS = 1_048_575


def export_csv(published: Results, week: date, out: Path) -> list[Path]:
    return _write_csv(published, _queries(week), out, byte_order_mark=True)  # Excel needs the mark to see UTF-8.


def export_rgs(published: Results, week: date, out: Path) -> list[Path]:
    return _write_csv(published, rgs_queries(week), out, byte_order_mark=False)


def export_parquet(published: Results, week: date, out: Path) -> list[Path]:
    paths = {out / f"{name}.parquet": query for name, query in _queries(week).items()}
    for path, query in paths.items():
        published.db.execute(f"COPY ({query}) TO {literal(path.absolute())} (FORMAT parquet)")
    return list(paths)


def export_xlsx(published: Results, week: date, out: Path) -> list[Path]:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    queries = _queries(week)
    for name, query in queries.items():
        if scalar(published.db, f"SELECT count(*) FROM ({query})") > MAX_SHEET_ROWS:
            raise CdssError(
                f"{name} has more than the {MAX_SHEET_ROWS:,} rows that a sheet holds. Export csv or parquet."
            )

    book = Workbook(write_only=True)
    for name, query in queries.items():
        sheet, rows = book.create_sheet(name), published.db.sql(query)
        sheet.freeze_panes = "A2"
        for letter, header in zip("ABCDEFGHIJKLMNOPQRSTUVWXYZ", rows.columns, strict=False):
            sheet.column_dimensions[letter].width = max(12, len(header) + 6)
        sheet.append(rows.columns)
        for row in rows.fetchall():
            cells = [str(value) if isinstance(value, list) else value for value in row]
            for index, value in enumerate(cells):
                if isinstance(value, str):
                    cells[index] = cell = WriteOnlyCell(sheet, re.sub(ILLEGAL_CHARACTERS_RE, " ", value))
                    cell.data_type = "s"  # Never a formula.
            sheet.append(cells)
    path = out / f"cdss-{week}.xlsx"
    book.save(path)
    return [path]


def _queries(week: date) -> dict[str, str]:
    queries = {}
    for table in EXPORTED:
        columns, source = table.names, table.name
        if PROTOCOL in table.key:
            columns = columns.replace('"protocol_id"', '"protocol_id", protocol_name')
            source += " LEFT JOIN protocols USING (protocol_id)"
        scope = f"week = DATE '{week}'" if WEEK in table.key else "true"
        order = ", ".join(column.name for column in table.key) or "ALL"
        queries[table.name] = f"SELECT {columns} FROM {source} WHERE {scope} ORDER BY {order}"
    return queries


def _write_csv(published: Results, queries: Mapping[str, str], out: Path, *, byte_order_mark: bool) -> list[Path]:
    paths = []
    for name, query in queries.items():
        rows = published.db.sql(query)
        # A spreadsheet runs a cell that begins like a formula, also after a separator that its locale splits on.
        cells = [
            rf"""regexp_replace({cell}, '(^|[;\t\r\n])([\s"]*[=+@-])', '\1''\2', 'g') AS {cell}"""
            if kind == "VARCHAR"
            else cell
            for cell, kind in zip(map(identifier, rows.columns), map(str, rows.types), strict=True)
        ]
        header = "\ufeff" * byte_order_mark + ",".join(rows.columns) + "\n"
        paths.append(out / f"{name}.csv")
        if not len(rows.limit(1)):  # DuckDB would add an empty line.
            paths[-1].write_text(header, encoding="utf-8")
            continue
        options = f"FORMAT csv, HEADER false, PREFIX {literal(header)}, SUFFIX {literal(chr(10))}"
        published.db.execute(
            f"COPY (SELECT {', '.join(cells)} FROM ({query})) TO {literal(paths[-1].absolute())} ({options})"
        )
    return paths
