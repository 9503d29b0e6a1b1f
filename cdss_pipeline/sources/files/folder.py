"""Which files of the data folder make up each table."""

import hashlib
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from cdss_pipeline import yaml_files
from cdss_pipeline.errors import CdssError
from cdss_pipeline.messages import listed
from cdss_pipeline.sources.files.formats import open_table, reader_of, require_size
from cdss_pipeline.sources.files.strays import refuse_stray
from cdss_pipeline.sources.raw import RawTable
from cdss_pipeline.sources.rgs.connection import URL_VARIABLE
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
MAX_FILES = 10_000
# What editors, file managers, exporters and unfinished downloads leave behind.
_LITTER = re.compile(
    r"^[.~]|^_(success|started|committed|metadata|common_metadata|_macosx)|^readme|^thumbs\.db$|^desktop\.ini$"
    r"|(~|\.(tmp|part|bak|md|crdownload))$",
    re.IGNORECASE,
)
_LOGS = {"_delta_log": "Delta Lake", "metadata": "Iceberg", ".hoodie": "Hudi", "_spark_metadata": "Spark streaming"}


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
        for log in (entry / name for entry in entries for name in _LOGS if (entry / name).is_dir()):
            raise CdssError(
                f"{self._name(log)} is the log of a {_LOGS[log.name]} table. The log is not read, so rows that it has "
                "deleted would count. Export the table as plain files."
            )
        files = list(islice(self._files(entries), MAX_FILES + 1))
        if hidden := [name for name in map(self._name, files) if re.search("(^|/)_[^/=]*(/|$)", name)]:
            raise CdssError(
                f"{hidden[0]}: a name that begins with _ marks what is unfinished or set aside. "
                "Wait for the export to finish, rename it to have it read, or move it out of the folder."
            )
        if not files and required:
            instead = f" To read the RGS database instead, set {URL_VARIABLE}." * (table == "patients")
            raise CdssError(
                f"{self.path} has no {table} table. Add {table}.csv, .tsv, .parquet, .xlsx or a folder.{instead}"
            )
        if len(files) > MAX_FILES:
            raise CdssError(f"{table} has over {MAX_FILES:,} files, the limit. Merge them.")
        return [open_table(path, self._name(path)) for path in files]

    def unread(self) -> list[str]:
        """The names of other tables and YAML files. One that is surely meant as input is refused."""
        known = self._known()
        others = [path for path in _listing(self.path) if path not in known]
        for path in others:
            refuse_stray(path, TABLES)
        return [path.name for path in others if reader_of(path) or path.suffix.lower() in yaml_files.SUFFIXES]

    def signature(self) -> str:
        """Changes with whatever could change a run or fail it. It reads no input."""
        known = self._known()
        folders = [*known, *(entry / log for entry in known for log in _LOGS if (entry / log).is_dir())]
        # The change time also moves with the permissions, and with a copy that keeps the modification time.
        states = [(path, (s := path.stat()).st_size, s.st_mtime_ns, s.st_ctime_ns) for path in self._files(known)]
        return hashlib.sha256(repr([folders, states]).encode()).hexdigest()

    def fingerprint(self) -> str:
        """SHA-256 of the input's names and content, the settings aside."""
        digest = hashlib.sha256()
        for path in self._files([entry for entry in self._known() if spelling(entry.stem) != "CDSS"]):
            require_size(path, self._name(path))
            with path.open("rb") as file:
                digest.update(bytes(path.relative_to(self.path)) + hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()

    def _name(self, path: Path) -> str:
        return listed([path.relative_to(self.path).as_posix()])

    def _entries(self, table: str) -> list[Path]:
        return [path for path in _listing(self.path) if spelling(path.name.split(".")[0]) == spelling(table)]

    def _known(self) -> list[Path]:
        configuration = [yaml_files.find_yaml(self.path, stem) for stem in YAML_FILES]
        return [path for table in TABLES for path in self._entries(table)] + [p for p in configuration if p]

    def _files(self, entries: list[Path]) -> Iterator[Path]:
        for entry in entries:
            yield from self._files(_listing(entry)) if entry.is_dir() else [entry]


def _listing(folder: Path) -> list[Path]:
    """By name, as a file manager sorts them: week9 comes before week10, and `export` before `export (1)`."""

    def place(path: Path) -> tuple[str, Path]:
        stem = re.sub(r"(\.[a-z]+)+$", "", path.name.lower())
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), stem), path

    return sorted((path for path in folder.iterdir() if not _LITTER.search(path.name)), key=place)
