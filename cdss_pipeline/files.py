"""Replacing a file so that a crash leaves the old content or the new."""

import os
from pathlib import Path


def replace_durably(draft: Path, target: Path) -> None:
    _flush(draft)
    draft.replace(target)
    _flush(target.parent)


def write_atomically(target: Path, text: str) -> None:
    draft = target.with_name(f".{target.name}.{os.getpid()}")
    draft.write_text(text, encoding="utf-8")
    replace_durably(draft, target)


def output_folder(path: Path) -> Path:
    """A new one is private, since it is about to hold patient data."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
