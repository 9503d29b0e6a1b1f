"""The home folder: where its parts lie, its format version and its lock."""

import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from cdss_pipeline.errors import CdssError
from cdss_pipeline.files import write_atomically

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Home:
    path: Path

    @property
    def published(self) -> Path:
        return self.path / "cdss.duckdb"

    @property
    def history(self) -> Path:
        """The session history behind the latest publication, for the report's charts."""
        return self.path / "history.duckdb"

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

    def check_format(self) -> None:
        if not self._format_file.exists():
            return
        found = self._format_file.read_text(errors="replace").strip()
        if found != str(FORMAT_VERSION):
            raise CdssError(
                f"{self.path} has format version {found[:20]!r}, and this release reads version {FORMAT_VERSION}. "
                "Upgrade cdss_pipeline, or choose another --home."
            )

    def require_runs(self) -> Path:
        """The data folder that it last published from."""
        self.check_format()
        if not (data := self.last_data_folder):
            raise CdssError(f"Nothing has run in {self.path}. Run `cdss run DATA` first, or give the right --home.")
        return data

    def create(self) -> None:
        """Only a new home is made private, so that its owner may share it afterwards."""
        taken = [folder for folder in (self.work, self.reports) if folder.exists()]
        self.check_format()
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
        write_atomically(self._format_file, f"{FORMAT_VERSION}\n")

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
