"""The private working tables, from which any asset can be materialized alone. All of it can be rebuilt.

Weekly tables share one file, and a week is replaced in one transaction. The other tables are replaced whole, so each
group has a file that is swapped in when complete: that way reruns never grow the home.
"""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path

import duckdb
import pyarrow as pa

from cdss_pipeline.errors import CdssError
from cdss_pipeline.files import replace_durably
from cdss_pipeline.warehouse import ledger
from cdss_pipeline.warehouse.input_tables import DERIVED_TABLES, INPUT_TABLES
from cdss_pipeline.warehouse.schema import Table
from cdss_pipeline.warehouse.sql import Db, attach, connect, dates, discard, identifier, literal, transaction
from cdss_pipeline.warehouse.weekly_tables import WEEKLY_TABLES
from cdss_pipeline.weeks import Weeks

MEMORY_LIMIT = "4GB"  # DuckDB spills to disk beyond it.
INPUTS = "inputs"
_WEEKS = "weeks"
_SCHEMA = ";".join([ledger.DDL, *(f"CREATE TABLE {t.name} ({t.stored_definition})" for t in WEEKLY_TABLES)])


class Work:
    def __init__(self, folder: Path) -> None:
        layout = _SCHEMA + "".join(table.stored_definition for table in (*INPUT_TABLES, *DERIVED_TABLES))
        self.folder = folder / hashlib.sha256(layout.encode()).hexdigest()[:8]
        self._tidy()
        self.db = connect()
        self._attached: list[str] = []
        self.db.execute(
            f"""SET memory_limit = '{MEMORY_LIMIT}'; SET temp_directory = {literal(self.scratch.absolute())};
            SET write_buffer_row_group_count = 1;  -- Rows are then compressed while still in the cache.
            CREATE TABLE day_sets AS
            SELECT bits::UTINYINT AS bits, [day::INTEGER FOR day IN range(7) IF (bits >> day) & 1 = 1] AS weekdays
            FROM range(128) t(bits)"""
        )
        for path in self.folder.glob("*.duckdb"):
            self._attach(path.stem)
        if _WEEKS not in self._attached:
            with self.replacing(_WEEKS) as db:
                db.execute(f"BEGIN; {_SCHEMA}; COMMIT")

    @property
    def scratch(self) -> Path:
        """For drafts. Whatever a killed run leaves here, the next one removes."""
        return self.folder / "scratch"

    def file(self, name: str) -> Path:
        return self.folder / f"{name}.duckdb"

    def has(self, name: str) -> bool:
        return name in self._attached

    def close(self) -> None:
        self.db.close()

    def cursor(self, default: str = "memory") -> Db:
        """A connection for another thread, or for another default database."""
        return self.see_all(self.db.cursor(), default)

    @contextmanager
    def replacing(self, name: str, *tables: Table) -> Iterator[Db]:
        """A connection whose new tables become the file `name`, if the block ends without an error."""
        draft = self.scratch / f"{name}.duckdb"
        with self.drafting(draft, "READ_WRITE") as db:
            yield db
        if tables:
            ledger.forget(self.db, tables)
        if self.has(name):
            self._attached.remove(name)
            self.see_all(self.db).execute(f"DETACH {name}_file")
        discard(self.file(name), keep_database=True)
        replace_durably(draft, self.file(name))
        self._attach(name)

    @contextmanager
    def drafting(self, draft: Path, options: str) -> Iterator[Db]:
        """A connection whose default database is the file `draft`, which is whole once the block ends."""
        attach(self.db, draft, "draft", options)
        try:
            with self.cursor("draft") as db:
                yield db
                db.execute("CHECKPOINT draft")
            self.db.execute("DETACH draft")
        except BaseException:
            with suppress(duckdb.Error):  # After a full disk, DuckDB refuses even this.
                self.db.execute("DETACH DATABASE IF EXISTS draft")
            discard(draft)
            raise

    def replace_weeks(self, table: Table, weeks: Weeks, rows: pa.Table, entries: dict[date, ledger.Entry]) -> None:
        """Weeks whose stored rows are already these are left as they are, so that reruns do not grow the file."""
        db, scope = self.db, weeks.sql
        db.register("new_rows", rows)
        typed = ", ".join(f"{identifier(c.stored_name)}::{c.stored_type} AS {c.stored_name}" for c in table.columns)
        new_rows = f"(SELECT {typed} FROM new_rows)"

        def digests(source: str) -> set[tuple[date, int, int]]:
            query = f"SELECT week, count(*), sum(hash(hash(*COLUMNS(*)))) FROM {source} WHERE {scope} GROUP BY week"
            return set(db.execute(query).fetchall())

        if (old := digests(table.name)) and (same := old & digests(new_rows)):
            scope += f" AND week NOT IN ({dates(week for week, _, _ in same)})"
        with transaction(db):
            db.execute(
                f"DELETE FROM {table.name} WHERE {scope}; INSERT INTO {table.name} FROM {new_rows} WHERE {scope}"
            )
            ledger.record(db, table, entries)
        db.unregister("new_rows")

    def _tidy(self) -> None:
        self.folder.parent.mkdir(mode=0o700, exist_ok=True)
        for leftover in (*self.folder.parent.glob("[0-9a-f]" * 8), self.scratch):
            if leftover != self.folder:  # Another folder is another release's layout.
                shutil.rmtree(leftover, ignore_errors=True)
        self.scratch.mkdir(parents=True)

    def _attach(self, name: str) -> None:
        try:
            attach(self.db, self.file(name), f"{name}_file", "READ_WRITE" if name == _WEEKS else "READ_ONLY")
        except duckdb.Error as error:
            raise CdssError(
                f"{str(error).splitlines()[0]}\nClose any program that has {self.file(name)} open, and check the free "
                f"disk space. If the file is damaged, delete {self.folder.parent}; a run rebuilds it."
            ) from error
        self._attached.insert(0 if name == INPUTS else len(self._attached), name)
        self.see_all(self.db)

    def see_all(self, db: Db, default: str = "memory") -> Db:
        databases = dict.fromkeys([default, "memory", *(f"{name}_file" for name in self._attached)])
        return db.execute(f"SET search_path = '{','.join(f'{name}.main' for name in databases)}'")
