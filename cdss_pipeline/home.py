"""The home folder: where its parts lie, its format version and its lock."""

import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from cdss_pipeline.errors import CdssError
from cdss_pipeline.files import DRAFTS, remove, write_atomically

FORMAT_VERSION = 2


@dataclass(frozen=True)
class Home:
    path: Path

    @property
    def published(self) -> Path:
        return self.path / "cdss.duckdb"

    @property
    def format_1_history(self) -> Path:
        """A working file that release 0.1.0 wrote with each publication."""
        return self.path / "history.duckdb"

    @property
    def kept(self) -> Path:
        """The Parquet files of kept input."""
        return self.path / "input"

    @property
    def erasures(self) -> Path:
        return self.path / "erasures.json"

    @property
    def work(self) -> Path:
        return self.path / "work"

    @property
    def dagster(self) -> Path:
        return self.path / "dagster"

    @property
    def reports(self) -> Path:
        return self.path / "reports"

    @property
    def notes(self) -> list[Path]:
        """The small files that say where the data is, and what has failed."""
        patterns = ("data_folder", "failed_*.json", "weeks_under_way.json", "last_error.txt")
        return [file for pattern in patterns for file in self.path.glob(pattern)]

    @property
    def lock(self) -> FileLock:
        """Held for the whole of a run. The system releases it when the process dies."""
        return FileLock(self.path.resolve() / "run.lock", is_singleton=True, thread_local=False)

    @property
    def last_data_folder(self) -> Path | None:
        record = self.path / "data_folder"
        return Path(record.read_text(encoding="utf-8")) if record.exists() else None

    def remember_data_folder(self, data: Path) -> None:
        if self.last_data_folder != data.absolute():
            write_atomically(self.path / "data_folder", str(data.absolute()))

    @property
    def _format_file(self) -> Path:
        return self.path / "format_version"

    @property
    def _used_mark(self) -> Path:
        return self.path / "has_published"

    def mark_used(self) -> None:
        if not self._used_mark.exists():
            write_atomically(self._used_mark, "")

    def mark_format(self) -> None:
        """From then on, an earlier release refuses the home."""
        if self._format() != str(FORMAT_VERSION):
            write_atomically(self._format_file, f"{FORMAT_VERSION}\n")

    def _format(self) -> str | None:
        return self._format_file.read_text(errors="replace").strip() if self._format_file.exists() else None

    def check(self) -> None:
        """Refuse a home of a later release, and one that has lost its results."""
        if (found := self._format()) is None:
            return
        if found not in map(str, range(1, FORMAT_VERSION + 1)):
            raise CdssError(
                f"{self.path} has format version {found[:20]!r}, and this release reads up to version "
                f"{FORMAT_VERSION}. Upgrade cdss_pipeline, or choose another --home."
            )
        used = self._used_mark.exists() or self.format_1_history.exists() or any(self.reports.glob("*/index.html"))
        if used and not self.published.exists():
            raise CdssError(
                f"{self.published} is missing, though this home has published results. "
                "Restore the home from a backup, or start a new record with another --home."
            )

    def require_runs(self) -> Path:
        """The data folder that it last published from."""
        self.check()
        if not (data := self.last_data_folder):
            if self.published.exists():
                raise CdssError(f"{self.path} has results, but no note of their data folder. Run `cdss run DATA` once.")
            raise CdssError(f"Nothing has run in {self.path}. Run `cdss run DATA` first, or give the right --home.")
        return data

    def create(self) -> None:
        """Only a new home is made private, so that its owner may share it afterwards."""
        taken = [folder for folder in (self.work, self.reports, self.kept) if folder.exists()]
        self.check()
        if self._format_file.exists():
            return
        if taken:
            raise CdssError(f"{taken[0]} exists, and is not this program's. Give --home a folder of its own.")
        if self.path.is_file():
            raise CdssError(f"{self.path} is a file. Give --home a folder.")
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self.path.stat().st_mode & stat.S_ISVTX:
            raise CdssError(f"{self.path} is shared by all users. Give --home a folder of its own.")
        self.path.chmod(0o700)
        self.mark_format()

    def discard_results(self) -> None:
        """Start the home afresh. Dagster's folder, and files that are not this program's, stay."""
        with self.turn(lambda _: None):
            # The signs of use go first, or a kill would leave a home that seems to have lost its results.
            signs = (self._used_mark, self.format_1_history, self.reports)
            record = (self.published, self.kept, self.erasures)
            for part in (*signs, *record, self.work, *self.notes, *self.path.glob(DRAFTS)):
                remove(part)
            self.mark_format()

    @contextmanager
    def turn(self, on_wait: Callable[[str], object]) -> Iterator[None]:
        """Wait until no other run is using the home."""
        self.create()
        lock = self.lock
        try:
            lock.acquire(blocking=False)
        except Timeout:
            on_wait(f"Waiting for another run in {self.path} to finish")
            lock.acquire()
        try:
            yield
        finally:
            lock.release()
