"""Attaching `cdss.duckdb` to a connection as `published`, without a lock on the home and without changing it."""

from pathlib import Path

import duckdb

from cdss_pipeline.errors import CdssError
from cdss_pipeline.home import Home
from cdss_pipeline.warehouse.migration import is_format_1, show_as_format_2
from cdss_pipeline.warehouse.sql import Db, attach, scalar


def attach_results(db: Db, home: Home) -> None:
    """Once attached, it stays as it was then."""
    if is_attached(db, "published"):
        return
    home.check()
    if not home.published.exists():
        raise nothing_published(home)
    attach_file(db, home.published, "published")
    if is_format_1(db, "published"):
        db.execute("ALTER DATABASE published SET ALIAS TO format_1")
        show_as_format_2(db)


def detach_results(db: Db) -> None:
    for name in ("published", "format_1"):
        db.execute(f"DETACH DATABASE IF EXISTS {name}")


def is_attached(db: Db, name: str) -> bool:
    return bool(scalar(db, f"SELECT count(*) FROM duckdb_databases() WHERE database_name = '{name}'"))


def attach_file(db: Db, path: Path, name: str) -> None:
    """An erasure replaces the file by an unrelated one, so an opening that it interrupts is done again."""
    while True:
        inode = path.stat().st_ino
        try:
            attach(db, path, name)
        except duckdb.Error as error:
            if path.stat().st_ino == inode:
                raise unreadable(path, error) from None
        if path.stat().st_ino == inode:
            return
        db.execute(f"DETACH DATABASE IF EXISTS {name}")


def nothing_published(home: Home) -> CdssError:
    return CdssError(f"Nothing is published in {home.path}. Run `cdss run DATA` first, or give the right --home.")


def unreadable(path: Path, error: Exception) -> CdssError:
    return CdssError(
        f"{path} cannot be read: {str(error).splitlines()[0]}\n"
        "Close any program that has it open for writing; if it is damaged, restore the home from a backup."
    )
