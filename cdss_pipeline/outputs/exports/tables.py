"""Which tables are exported, and their rows."""

from collections.abc import Sequence
from datetime import date

from cdss_pipeline.assets.concordance import concordance
from cdss_pipeline.assets.ppf import PATIENT_DEFICITS, PPF_CONTRIBUTIONS
from cdss_pipeline.assets.scores import METRICS
from cdss_pipeline.engine.graph import layout
from cdss_pipeline.outputs.exports.shapes import Sheet, codebook, sheets_of
from cdss_pipeline.outputs.exports.summary import SUMMARY, summary_query
from cdss_pipeline.warehouse.input_tables import REJECTED_ROWS
from cdss_pipeline.warehouse.results import Results
from cdss_pipeline.warehouse.sql import scalar

CONTRIBUTIONS_UP_TO = 20_000  # Patient-weeks of a range.


def has_contributions(published: Results, weeks: Sequence[date]) -> bool:
    """They are larger than all the other tables together."""
    return len(weeks) == 1 or bool(scalar(published.db, f"SELECT count(*) <= {CONTRIBUTIONS_UP_TO} FROM chosen"))


def exported_sheets(published: Results, weeks: Sequence[date], *, everyone: bool) -> list[Sheet]:
    """Of the chosen revisions. A rejected row that names no patient is in no export of only some."""
    results = (*reversed(layout().results), *METRICS, PATIENT_DEFICITS)
    published.db.execute(f"CREATE OR REPLACE TEMP TABLE summary AS {summary_query(published, weeks)}")
    queries = {
        SUMMARY: "FROM summary",
        **{table: f"FROM chosen_{table.name}" for table in results},
        PPF_CONTRIBUTIONS: "FROM chosen_ppf_contributions",
        concordance: "FROM concordance SEMI JOIN chosen USING (week, patient_id)",
        REJECTED_ROWS: "FROM rejected_rows" + ("" if everyone else " SEMI JOIN chosen USING (patient_id)"),
    }
    if not has_contributions(published, weeks):
        del queries[PPF_CONTRIBUTIONS]
    sheets = [sheet for table, rows in queries.items() for sheet in sheets_of(table, rows)]
    return [*sheets, codebook(sheets)]
