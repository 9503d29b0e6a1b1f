"""A copy of `cdss.duckdb` takes a change, and then takes its place in one rename.

Readers keep the file that they opened, so they neither block a run nor see half of one.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb

from cdss_pipeline.files import DRAFTS, SCRATCH_PREFIX, remove, replace_durably, scratch_folder, share_with_group
from cdss_pipeline.home import Home
from cdss_pipeline.warehouse.integrity import seal, unseal, verify
from cdss_pipeline.warehouse.migration import fill_new_columns, is_format_1, stored_columns
from cdss_pipeline.warehouse.opening import detach_results
from cdss_pipeline.warehouse.published_tables import declared_layout
from cdss_pipeline.warehouse.sql import Db, attach, column, discard_log, identifier
from cdss_pipeline.warehouse.work import spilling_database

# DuckDB 1 reads this format. A draft that is not finished is thrown away, so it needs no log.
DRAFT_OPTIONS = "STORAGE_VERSION 'v1.0.0', RECOVERY_MODE no_wal_writes"
# Part-filled blocks of the usual 256 KiB would be most of a small home. Smaller ones than these bloat a large one.
NEW_FILE_OPTIONS = f"{DRAFT_OPTIONS}, BLOCK_SIZE 65536"


@contextmanager
def amending(home: Home) -> Iterator[Db]:
    """A connection to the next `cdss.duckdb`, for a small change that is made whole or not at all."""
    with (
        home.turn(lambda _: None),
        scratch_folder(home) as scratch,
        spilling_database(scratch) as db,
        drafting(db, home),
        db.cursor() as cursor,
    ):
        yield cursor.execute("USE draft")


@contextmanager
def drafting(db: Db, home: Home, *, compact: bool = False) -> Iterator[None]:
    """Within the block, `db` and its cursors see the next `cdss.duckdb` as `draft`. The caller has the home's turn.

    A `compact` one is written afresh at the end, so that no deleted row lingers in it.
    """
    verify(home)
    with scratch_folder(home) as scratch:
        draft = scratch / "draft.duckdb"
        if exists := home.published.exists():
            shutil.copyfile(home.published, draft)
            unseal(draft)
        db.execute("SET checkpoint_threshold = '1TB'")  # `_restore_tail` needs there to be only one.
        attach(db, draft, "draft", DRAFT_OPTIONS if exists else NEW_FILE_OPTIONS)
        try:
            _conform(db, home)
            yield
            files = column(db, "SELECT file FROM draft.kept_files")
            if compact:
                attach(db, draft := scratch / "compact.duckdb", "compact", NEW_FILE_OPTIONS)
                db.execute("COPY FROM DATABASE draft TO compact; CHECKPOINT compact; DETACH compact")
            db.execute("CHECKPOINT draft; DETACH draft")
        except BaseException:
            with suppress(duckdb.Error):  # After a full disk, DuckDB refuses even this.
                db.execute("DETACH DATABASE IF EXISTS draft")
            raise
        if exists and not compact:
            _restore_tail(home.published, draft)
        seal(draft)
        share_with_group(draft, home)
        home.mark_format()
        discard_log(home.published)
        replace_durably(draft, home.published)
    home.mark_used()
    detach_results(db)
    _sweep(home, files)


def _conform(db: Db, home: Home) -> None:
    """Add the tables and columns that are declared and not yet there."""
    layout, found, statements = declared_layout(), stored_columns(db, "draft"), []
    migrating = is_format_1(db, "draft")
    for table in layout.stored:
        if table.name not in found:
            statements.append(f"CREATE TABLE {table.name} ({table.definition})")
            continue
        added = (column for column in table.columns if column.name not in found[table.name])
        statements += [f"ALTER TABLE {table.name} ADD {identifier(column.name)} {column.type}" for column in added]
    if statements or not all(view.name in found for view in layout.views):
        statements += [f"CREATE OR REPLACE VIEW {view.name} AS {query}" for view, query in layout.views.items()]
        with db.cursor() as cursor:
            cursor.execute(f"USE draft; BEGIN; {'; '.join(statements)}; COMMIT")
    if migrating:
        fill_new_columns(db)


def _restore_tail(old: Path, new: Path) -> None:
    """DuckDB reads a file's header and then opens it again, so a reader can pair the old header with the new file.

    One checkpoint overwrites no block of the one before, and only cuts some off. With those put back, such a reader
    gets the old results whole. DuckDB does not promise this, so its release is pinned, and a test holds it.
    """
    with old.open("rb") as source, new.open("ab") as target:
        source.seek(new.stat().st_size)
        shutil.copyfileobj(source, target)
    unseal(new)


def _sweep(home: Home, kept_files: list[str]) -> None:
    """Remove what a killed process, or release 0.1.0, has left."""
    unlisted = (file for file in home.kept.glob("*") if file.name not in kept_files)
    old_work = (folder for folder in home.work.glob("*/") if not folder.name.startswith(SCRATCH_PREFIX))
    for leftover in (*unlisted, *old_work, *home.path.glob(DRAFTS), home.format_1_history):
        remove(leftover)
