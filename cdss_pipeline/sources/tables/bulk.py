"""Changing many of the export's rows."""

from cdss_pipeline.warehouse.sql import Db, column

_ROWS_IN_A_STRETCH = 2_000_000


def update_rows(db: Db, assignments: str, rowids: str) -> None:
    """A stretch of the table at a time. A large join would update its rows in no order, which takes minutes."""
    db.execute(f"CREATE OR REPLACE TEMP TABLE to_update (place) AS {rowids}")
    for first in column(db, f"SELECT DISTINCT place - place % {_ROWS_IN_A_STRETCH} FROM to_update"):
        stretch = f"BETWEEN {first} AND {first + _ROWS_IN_A_STRETCH - 1}"
        db.execute(
            f"""UPDATE bulk.session_rows SET {assignments}
            WHERE rowid {stretch} AND rowid IN (FROM to_update WHERE place {stretch})"""
        )
