"""A copy of `cdss.duckdb` takes a change, and then takes its place in one rename.

Readers keep the file that they opened, so they neither block a run nor see half of one.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb

from cdss_pipeline.files import replace_durably
from cdss_pipeline.home import Home
from cdss_pipeline.warehouse.published_tables import Layout
from cdss_pipeline.warehouse.sql import Db, attach, discard, identifier


@contextmanager
def drafting(db: Db, home: Home, scratch: Path, layout: Layout) -> Iterator[None]:
    """Within the block, `db` and its cursors see the next `cdss.duckdb` as `draft`."""
    draft = scratch / "published.duckdb"
    if exists := home.published.exists():
        shutil.copyfile(home.published, draft)
    attach(db, draft, "draft", "STORAGE_VERSION 'v1.0.0'")
    try:
        _conform(db, layout)
        yield
        db.execute("CHECKPOINT draft; DETACH draft")
    except BaseException:
        with suppress(duckdb.Error):  # After a full disk, DuckDB refuses even this.
            db.execute("DETACH DATABASE IF EXISTS draft")
        discard(draft)
        raise

    if exists:
        _restore_tail(home.published, draft)
    draft.chmod(0o440)
    with suppress(PermissionError):  # The group that may enter the home may read its results.
        os.chown(draft, -1, home.path.stat().st_gid)
    discard(home.published, keep_database=True)
    replace_durably(draft, home.published)


def _conform(db: Db, layout: Layout) -> None:
    """Add the tables and columns that are declared and not yet there."""
    columns = "SELECT table_name, list(column_name) FROM duckdb_columns() WHERE database_name = 'draft' GROUP BY ALL"
    found, statements = dict(db.execute(columns).fetchall()), []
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


def _restore_tail(old: Path, new: Path) -> None:
    """DuckDB reads a file's header and then opens it again, so a reader can pair the old header with the new file.

    One checkpoint overwrites no block of the one before, and only cuts some off. With those put back, such a reader
    gets the old results whole.
    """
    with old.open("rb") as source, new.open("ab") as target:
        source.seek(new.stat().st_size)
        shutil.copyfileobj(source, target)
