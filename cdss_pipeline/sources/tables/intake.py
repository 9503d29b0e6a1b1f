"""What reading each table needs, and the steps that the tables share."""

from collections.abc import Callable
from datetime import date

from cdss_pipeline.messages import counted
from cdss_pipeline.settings import Settings
from cdss_pipeline.sources.cells.loader import Loader
from cdss_pipeline.sources.findings import Findings
from cdss_pipeline.sources.rejections import reject
from cdss_pipeline.sources.tables.identities import Identities
from cdss_pipeline.warehouse.sql import Db


class Intake:
    def __init__(self, db: Db, settings: Settings, today: date, erased: Callable[[str], bool] | None = None) -> None:
        self.db, self.settings, self.today = db, settings, today
        self.loader, self.identities, self.findings = Loader(db, settings), Identities(db, erased), Findings()
        self.has_whitelist = False
        self.optional: dict[str, bool] = {}
        """The optional files and columns that are there, and whether results could differ without each."""

    def reject(self, table: str, rows: str, affects_from: str = "NULL", no_fault_of_file: str = "false") -> None:
        """Records the bad ones among `rows`, a table with `file`, `row`, `problems` and `patient_id`."""
        query = f"SELECT file, row, problems, patient_id, {affects_from} AS affects_from FROM {rows}"
        reject(self.db, self.findings, table, query, no_fault_of_file=no_fault_of_file)

    def skip_lone_ids(self, rows: str) -> None:
        """A study database has a row for each patient at each event, with nothing in it but the id."""
        self.db.execute(
            f"DELETE FROM {rows} WHERE only_id AND patient_id IN (SELECT patient_id FROM {rows} WHERE NOT only_id)"
        )

    def skip_unlabelled_totals(self, rows: str, day: str) -> None:
        """A file's last row, if it has neither an id nor a `day`."""
        self.db.execute(
            f"""DELETE FROM {rows} own WHERE patient_id IS NULL AND {day} IS NULL
            AND row = (SELECT max(row) FROM {rows} WHERE file = own.file)"""
        )

    def note_left_out(self, table: str, rows: int) -> None:
        if rows:
            message = f"{table}: left out {counted(rows, 'row')} of patients who are unlisted or get no plans."
            self.findings.add(table, "note", message)
