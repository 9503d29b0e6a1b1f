"""Copying a home without its lock, so that a run neither waits for it nor keeps it waiting.

`cdss.duckdb` is only ever replaced, and the files that it lists change only with an erasure.
"""

import shutil
from contextlib import suppress
from pathlib import Path

from cdss_pipeline.errors import CdssError
from cdss_pipeline.files import flush, output_folder, remove, scratch_folder, sweep_scratch
from cdss_pipeline.home import Home
from cdss_pipeline.warehouse.erasures import Erasures
from cdss_pipeline.warehouse.integrity import verify
from cdss_pipeline.warehouse.opening import nothing_published
from cdss_pipeline.warehouse.results import open_results
from cdss_pipeline.warehouse.sql import column


def back_up(home: Home, backup: Home) -> None:
    verify(home)
    if not home.published.exists():
        raise nothing_published(home)
    _make_room(home, backup)
    with scratch_folder(backup) as scratch:
        erasures, copy = Erasures.of(home).receipts, Home(scratch)
        _copy(home, copy)
        if Erasures.of(home).receipts != erasures or not all(receipt.finished for receipt in erasures):
            raise CdssError("A patient was being erased meanwhile, so no backup was written. Back up again.")
        verify(copy)
        # With the results last, a backup that is cut off is refused as a home that has lost them.
        for part in sorted(scratch.iterdir(), key=lambda part: part == copy.published):
            part.rename(backup.path / part.name)
    remove(backup.work)
    flush(backup.path)


def _make_room(home: Home, backup: Home) -> None:
    if backup.path.resolve().is_relative_to(home.path.resolve()):
        raise CdssError(f"{backup.path} is inside the home, and would be lost with it. Give --out another folder.")
    if backup.path.is_dir() and list(backup.path.iterdir()) == [backup.work]:  # A backup that was killed.
        sweep_scratch(backup.work)
        with suppress(OSError):
            backup.work.rmdir()
    if backup.path.is_file() or any(backup.path.glob("*")):
        raise CdssError(f"{backup.path} is not an empty folder. Give --out a new one, so that nothing is overwritten.")
    output_folder(backup.path).chmod(0o700)


def _copy(home: Home, copy: Home) -> None:
    def take(file: Path) -> None:
        """One that is gone by now was replaced by a run; `verify` tells if it was needed."""
        target = copy.path / file.relative_to(home.path)
        for folder in reversed(target.relative_to(copy.path).parents):
            output_folder(copy.path / folder)
        with suppress(FileNotFoundError):
            shutil.copyfile(file, target)
            target.chmod(0o400 if file == home.published else 0o600)
            flush(target)

    # Pages go before the results, so that none shows a revision which the backup lacks.
    pages = [file for file in home.reports.rglob("[!.]*") if file.is_file()]
    notes = [file for file in home.notes if file.name != "weeks_under_way.json"]
    for file in (*pages, *notes, home.dagster / "dagster.yaml", home.erasures, home.published):
        take(file)
    copy.mark_format()
    copy.mark_used()
    with open_results(copy) as results:
        for name in column(results.db, "SELECT file FROM kept_files"):
            take(home.kept / name)
    for path in (*copy.path.iterdir(), *copy.reports.glob("*/")):
        path.chmod(path.stat().st_mode & 0o700)
        flush(path)
