"""Which files of the data folder make up each table."""

import difflib
import hashlib
import re
from collections.abc import Callable
from pathlib import Path

from cdss_pipeline import yaml_files
from cdss_pipeline.errors import CdssError
from cdss_pipeline.sources.files.delimited import read_delimited
from cdss_pipeline.sources.raw import RawTable
from cdss_pipeline.spelling import spelling

TABLES = (
    "patients",
    "clinical_trials",
    "clinical_scores",
    "sessions",
    "prescriptions",
    "protocol_attributes",
    "exclusions",
    "orders",
)
YAML_FILES = ("mapping", "scales", "protocol_whitelist", "cdss")
_OPTIONAL_YAML = {"WHITELIST": "protocol_whitelist", "SCALE": "scales", "CDSS": "cdss", "SETTING": "cdss"}
_OPTIONAL_TABLES = {"EXCLU": "exclusions", "ORDER": "orders", "PINS": "orders", "PAUSE": "orders"}
MAX_FILES = 10_000
MAX_FILE_BYTES = 32 << 30
# What editors, file managers and unfinished downloads leave behind.
_LITTER = re.compile(r"^[._~]|^readme|^thumbs\.db$|^desktop\.ini$|(~|\.(tmp|part|bak|md|crdownload))$", re.IGNORECASE)


def _read_parquet(path: Path, name: str) -> RawTable:
    from cdss_pipeline.sources.files.parquet import read_parquet  # Only a run that needs a reader pays for its import.

    return read_parquet(path, name)


def _read_workbook(path: Path, name: str) -> RawTable:
    from cdss_pipeline.sources.files.workbook import read_workbook

    return read_workbook(path, name)


_READERS: dict[str, Callable[[Path, str], RawTable]] = {
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".txt": read_delimited,
    ".parquet": _read_parquet,
    ".xlsx": _read_workbook,
    ".xlsm": _read_workbook,
}


class DataFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def has(self, table: str) -> bool:
        return bool(self._entries(table))

    def read(self, table: str, *, required: bool = True) -> list[RawTable]:
        """The table's files, the one that wins last."""
        entries = self._entries(table)
        if len(entries) > 1:
            raise CdssError(f"{entries[0].name} and {entries[1].name} both hold the {table} table. Keep one.")
        files = self._files(entries)
        if not files and required:
            raise CdssError(f"{self.path} has no {table} table. Add {table}.csv, .tsv, .parquet, .xlsx or a folder.")
        if len(files) > MAX_FILES:
            raise CdssError(f"{table} has over {MAX_FILES:,} files, the limit. Merge them.")
        return [self._open(path) for path in files]

    def unread(self) -> list[str]:
        """Files that look like input but are not read. `exclusion.csv` must not pass for having no exclusions."""
        known, names = self._known(), []
        for path in (path for path in _listing(self.path) if path not in known):
            stem, is_yaml = spelling(path.name.split(".")[0]), path.suffix.lower() in yaml_files.SUFFIXES
            for core, right in _OPTIONAL_YAML.items() if is_yaml else _OPTIONAL_TABLES.items():
                if core in stem or difflib.get_close_matches(stem, [spelling(right)], cutoff=0.75):
                    raise CdssError(
                        f"{path.name} would not be read. Rename it to {right}{path.suffix} or merge it into that, "
                        "or move it out of the folder."
                    )
            if is_yaml or path.suffix.lower() in _READERS:
                names.append(path.name)
        return names

    def signature(self) -> str:
        """Changes when any input file does, and costs no reading."""
        states = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in self._files(self._known())]
        return hashlib.sha256(repr(states).encode()).hexdigest()

    def fingerprint(self) -> str:
        """SHA-256 of the input's names and content, the settings aside."""
        digest = hashlib.sha256()
        for path in self._files([entry for entry in self._known() if spelling(entry.stem) != "CDSS"]):
            with path.open("rb") as file:
                digest.update(bytes(path.relative_to(self.path)) + hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()

    def _open(self, path: Path) -> RawTable:
        name = path.relative_to(self.path).as_posix()
        if path.suffix.lower() not in _READERS:
            raise CdssError(f"{name}: this format is not read. Save it as .csv, .tsv, .parquet or .xlsx.")
        if not path.stat().st_size:
            raise CdssError(f"{name}: it is empty. Export it again; a table with no rows still needs its header.")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise CdssError(f"{name}: it is over {MAX_FILE_BYTES >> 30} GiB, the limit. Use Parquet, or split it.")
        return _READERS[path.suffix.lower()](path, name)

    def _entries(self, table: str) -> list[Path]:
        return [path for path in _listing(self.path) if spelling(path.name.split(".")[0]) == spelling(table)]

    def _known(self) -> list[Path]:
        configuration = [yaml_files.find_yaml(self.path, stem) for stem in YAML_FILES]
        return [path for table in TABLES for path in self._entries(table)] + [p for p in configuration if p]

    def _files(self, entries: list[Path]) -> list[Path]:
        return [path for entry in entries for path in (self._files(_listing(entry)) if entry.is_dir() else [entry])]


def _listing(folder: Path) -> list[Path]:
    """By name, as a file manager sorts them: week9 comes before week10."""
    paths = [path for path in folder.iterdir() if not _LITTER.search(path.name)]
    return sorted(paths, key=lambda p: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), p.name.lower()), p))
