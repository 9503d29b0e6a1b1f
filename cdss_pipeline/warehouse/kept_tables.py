"""How the input of each publication is kept, so that what is unchanged is stored once.

A row of a small table is stored with the first and the last input that had it. The rows of the two large tables are
stored in parts: the rows of one patient and week that one input added. A part lasts until one of its rows is lost.
"""

from dataclasses import dataclass, replace

from cdss_pipeline.warehouse import input_tables as inputs
from cdss_pipeline.warehouse.schema import PATIENT, WEEK, Column, Table

INPUT_ID = Column("input_id", "INTEGER", "1 for the first input that was published, then 2 and so on")
FIRST_INPUT = Column("first_input", "INTEGER", "The input that added it")
LAST_INPUT = Column("last_input", "INTEGER", "The last input that had it; NULL if the latest still does")
INPUT_TABLE = Column("input_table", "VARCHAR", "The input table")

INPUTS = Table(
    "inputs",
    "an input that was published, and differs from the one before",
    (INPUT_ID,),
    (
        Column("kept_at", "TIMESTAMP", "When it was first published, in UTC"),
        Column("published_at", "TIMESTAMP", "When it was last published, in UTC"),
        Column("read_on", "DATE", "The clinic's date at that last run"),
        Column("has_whitelist", "BOOLEAN", "Whether it had a whitelist"),
        Column("relied_on", "VARCHAR[]", "The optional files, columns and settings that counted at that last run"),
    ),
)
KEPT_PARTS = Table(
    "kept_parts",
    "the sessions or prescriptions of one patient and week that one input added",
    (INPUT_TABLE, PATIENT, replace(WEEK, meaning="The Monday on or before `session_date`, or `starts`"), FIRST_INPUT),
    (LAST_INPUT, Column("digest", "UBIGINT", "Of its rows, to tell whether a later input still has them")),
)
KEPT_FILES = Table(
    "kept_files",
    "a Parquet file of kept input",
    (Column("file", "VARCHAR", "Its name in the home's folder `input`"),),
    (INPUT_TABLE, Column("checksum", "UINTEGER", "Its CRC-32")),
)


@dataclass(frozen=True)
class Kept:
    table: Table
    """As it is kept, which is without the columns that only speed up a run."""
    day: str = "NULL::DATE"
    """SQL for the first day on which a row can matter; NULL is any."""
    last_day: str = "NULL::DATE"

    @property
    def name(self) -> str:
        return self.table.name

    @property
    def in_parts(self) -> bool:
        return self.name in (inputs.SESSIONS.name, inputs.PRESCRIPTIONS.name)

    @property
    def has_patients(self) -> bool:
        return any(column.name == PATIENT.name for column in self.table.columns)

    @property
    def week(self) -> str:
        """SQL for the week of a row's part."""
        return f"coalesce(date_trunc('week', {self.day})::DATE, DATE '1900-01-01')"

    @property
    def store(self) -> Table:
        if self.in_parts:
            row = f"a kept row of `{self.name}` that is not yet in a Parquet file"
            return Table(f"kept_{self.name}", row, (), (*self.table.columns, FIRST_INPUT))
        row = f"a row of `{self.name}`, with the inputs that had it"
        return Table(f"kept_{self.name}", row, (), (*self.table.columns, FIRST_INPUT, LAST_INPUT))


_NOT_KEPT = {"recorded_on"}
_DAYS = {
    "sessions": ("session_date::DATE", "session_date::DATE"),
    "prescriptions": ("starts::DATE", "ends::DATE"),
    "clinical_scores": ("evaluation_date",),
    "exclusions": ("from_date", "until_date"),
    "orders": ("from_date", "until_date"),
    "rejected_rows": ("affects_from",),
}
KEPT = {
    table.name: Kept(
        replace(table, values=tuple(column for column in table.values if column.name not in _NOT_KEPT)),
        *_DAYS.get(table.name, ()),
    )
    for table in inputs.INPUT_TABLES
}
KEEPING_TABLES = (INPUTS, KEPT_PARTS, KEPT_FILES, *(kept.store for kept in KEPT.values()))
