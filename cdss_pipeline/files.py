"""Files that are private and whole or absent, and temporary folders that a signal does not leave behind."""

import fcntl
import os
import secrets
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cdss_pipeline.home import Home

SCRATCH_PREFIX = "cdss-scratch-"
DRAFTS = ".*.cdss-draft*"
# SIGINT is not among them, as Python turns it into an exception.
_FATAL = (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGXCPU, signal.SIGALRM, signal.SIGUSR1, signal.SIGUSR2)
_temporary: dict[Path, int] = {}
"""Each with the process that made it, which a forked child is not."""


@contextmanager
def private_file(target: Path, *, durable: bool = True) -> Iterator[Path]:
    """A draft that only its owner can read. It takes the target's place if the block succeeds.

    Without `durable` it is not flushed to the disk, which suits many files that can be written again.
    """
    with _removed_afterwards(draft := _draft_of(target)):
        draft.touch(mode=0o600, exist_ok=False)
        yield draft
        draft.chmod(0o600)  # A writer may have made the file anew.
        if durable:
            replace_durably(draft, target)
        else:
            draft.replace(target)


def write_atomically(target: Path, text: str) -> None:
    """For the home's own notes, which the home's permissions protect."""
    with _removed_afterwards(draft := _draft_of(target)):
        draft.write_text(text, encoding="utf-8")
        replace_durably(draft, target)


def replace_durably(draft: Path, target: Path) -> None:
    flush(draft)
    draft.replace(target)
    flush(target.parent)


def share_with_group(path: Path, home: "Home") -> None:
    """The group that may enter the home may read its results."""
    path.chmod(0o750 if path.is_dir() else 0o440)
    with suppress(PermissionError):
        os.chown(path, -1, home.path.stat().st_gid)


def output_folder(path: Path) -> Path:
    """A new one is private, since it is about to hold patient data."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


@contextmanager
def scratch_folder(home: "Home | None" = None) -> Iterator[Path]:
    """A private folder in the home, or else in the system's. One that SIGKILL leaves is removed by the next."""
    parent = output_folder(home.work) if home else Path(tempfile.gettempdir())
    sweep_scratch(parent)
    unnamed = Path(tempfile.mkdtemp(dir=parent))
    folder = parent / f"{SCRATCH_PREFIX}{secrets.token_hex(8)}"
    with _opened(unnamed) as descriptor, _removed_afterwards(folder):
        fcntl.flock(descriptor, fcntl.LOCK_EX)  # Before it has the name by which a sweep finds it.
        yield unnamed.rename(folder)


def sweep_scratch(parent: Path) -> None:
    """Remove the scratch folders whose process has died."""
    for folder in parent.glob(f"{SCRATCH_PREFIX}*"):
        with suppress(OSError):  # It is in use, or gone, or another user's.
            if not folder.is_symlink() and folder.is_dir() and folder.stat().st_uid == os.getuid():
                with _opened(folder) as descriptor:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    remove(folder)


def remove(path: Path) -> None:
    """A file or a folder, if it is there."""
    with suppress(FileNotFoundError):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()


def flush(path: Path) -> None:
    with _opened(path) as descriptor:
        os.fsync(descriptor)


def _draft_of(target: Path) -> Path:
    return target.with_name(f".{secrets.token_hex(8)}.cdss-draft{target.suffix}")


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def _removed_afterwards(path: Path) -> Iterator[None]:
    """Also when a signal ends the process. A program that handles a signal itself keeps its handler."""
    may_handle = threading.current_thread() is threading.main_thread()
    taken = [number for number in _FATAL if may_handle and signal.getsignal(number) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, _clean_up_and_die)
    _temporary[path] = os.getpid()
    try:
        yield
    finally:
        remove(path)
        del _temporary[path]
        for number in taken:
            if signal.getsignal(number) == _clean_up_and_die:
                signal.signal(number, signal.SIG_DFL)


def _clean_up_and_die(number: int, _frame: object) -> None:
    for path in [path for path, owner in _temporary.items() if owner == os.getpid()]:
        for _ in range(3):  # DuckDB's threads may still be spilling into it.
            with suppress(OSError):
                remove(path)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
