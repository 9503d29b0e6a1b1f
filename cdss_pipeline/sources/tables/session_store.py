"""How the export is stored. It is by far the largest input, so it is written once, and the rest are views of it.

Writing costs the same for every column, however little it holds, so the small and the rare are packed together.
"""

from cdss_pipeline.warehouse.input_tables import PRESCRIPTIONS, SESSIONS
from cdss_pipeline.warehouse.sql import Db

PACKED = "packed_rows"
# The low three bits of `state` are the weekday, or 7 for none.
FLAGS = {
    name: 8 << place
    for place, name in enumerate(("performed", "has_session", "has_prescription", "bad_row", "bad_session", "nobody"))
}
_PLAIN = "patient_key, protocol_id, prescription_id, starts, ends, session_id, session_date, adherence, dm_value"
_PLAIN += ", session_seconds, closed"
_ROW_BITS = 48
_NOTES = ("problems", "session_label", "prescription_label")
FILE = f"(origin >> {_ROW_BITS})"
ROW = f"(origin & {(1 << _ROW_BITS) - 1})"


def packed(rows: str) -> str:
    flags = " + ".join(f"CASE WHEN {name} THEN {bit} ELSE 0 END" for name, bit in FLAGS.items())
    return f"""SELECT {_PLAIN}, file::BIGINT * {1 << _ROW_BITS} + row AS origin,
        (coalesce(weekday, 7) + {flags})::SMALLINT AS state,
        CASE WHEN {" OR ".join(f"{note} IS NOT NULL" for note in _NOTES)}
             THEN concat({", chr(31), ".join(_NOTES)}) END AS notes
        FROM ({rows})"""


def flag(name: str) -> str:
    return f"(state & {FLAGS[name]} > 0)"


def note(name: str) -> str:
    return f"CASE WHEN notes IS NOT NULL THEN nullif(split_part(notes, chr(31), {_NOTES.index(name) + 1}), '') END"


def with_problem(problem: str) -> str:
    """SQL for `notes` with one more problem."""
    return f"concat({problem}, CASE WHEN {note('problems')} IS NOT NULL THEN ',' END, notes)"


def create_views(db: Db) -> None:
    unpacked = [f"{flag(name)} AS {name}" for name in FLAGS] + [f"{note(name)} AS {name}" for name in _NOTES]
    db.execute(
        f"""CREATE OR REPLACE VIEW session_rows AS
        SELECT *, {FILE} AS file, {ROW} AS row, nullif(state & 7, 7)::TINYINT AS weekday, {", ".join(unpacked)},
               CASE WHEN {_only("has_session", "bad_session")} THEN session_date::DATE END AS recorded_on
        FROM {PACKED}"""
    )
    for table, usable in (
        (SESSIONS, _only("has_session", "bad_row", "bad_session")),
        (PRESCRIPTIONS, _only("has_prescription", "bad_row")),
    ):
        columns = ", ".join(column.stored_name for column in table.columns)
        db.execute(f"CREATE OR REPLACE VIEW {table.name} AS SELECT {columns} FROM session_rows WHERE {usable}")


def _only(present: str, *absent: str) -> str:
    return f"state & {sum(FLAGS[name] for name in (present, *absent))} = {FLAGS[present]}"
