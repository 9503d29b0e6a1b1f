"""Where the input comes from: the data folder, and the RGS database if the environment names one."""

from dataclasses import dataclass
from pathlib import Path

from cdss_pipeline.settings import Settings
from cdss_pipeline.sources.files.folder import DataFolder
from cdss_pipeline.sources.raw import RawTable
from cdss_pipeline.sources.rgs.connection import database_url
from cdss_pipeline.sources.rgs.signature import rgs_signature
from cdss_pipeline.sources.rgs.snapshot import DatabaseSnapshot, read_rgs
from cdss_pipeline.weeks import today


@dataclass(frozen=True)
class Origin:
    folder: DataFolder
    database: DatabaseSnapshot

    def has(self, table: str) -> bool:
        return table in self.database.tables or (self.folder.has(table) and table not in self.unread_files)

    @property
    def unread_files(self) -> list[str]:
        """The tables of the folder that the database stands in for."""
        tables = ("patients", "clinical_trials", "clinical_scores", "sessions", "prescriptions")
        return [table for table in tables if self.database.tables and self.folder.has(table)]

    def read(self, table: str, *, required: bool = True) -> list[RawTable]:
        if table in self.database.tables:
            return [self.database.tables[table]]
        return self.folder.read(table, required=required)


def open_origin(data: Path, settings: Settings, *, patients_only: bool = False, files_only: bool = False) -> Origin:
    from_database = database_url() and not files_only
    database = read_rgs(settings, patients_only=patients_only) if from_database else DatabaseSnapshot()
    return Origin(DataFolder(data), database)


def input_signature(data: Path, settings: Settings) -> str:
    """Changes when the input does, and is cheap enough for a sensor to ask often."""
    database = rgs_signature(settings, today(settings.timezone)) if database_url() else ""
    folder = DataFolder(data)
    folder.unread()  # A stray file is an error, so that removing it is a change.
    return folder.signature() + database
