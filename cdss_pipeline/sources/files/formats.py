"""Opening one file of a table, whatever its format."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import duckdb

from cdss_pipeline.errors import CdssError
from cdss_pipeline.sources.files.delimited import read_delimited
from cdss_pipeline.sources.files.text_file import unpacked_size
from cdss_pipeline.sources.raw import RawTable
from cdss_pipeline.spelling import spelling
from cdss_pipeline.warehouse.sql import Db, literal

MAX_FILE_BYTES = 32 << 30
_BLANK_PARTITION = "__HIVE_DEFAULT_PARTITION__"
Reader = Callable[[Path, str], RawTable]


def _read_parquet(path: Path, name: str) -> RawTable:
    from cdss_pipeline.sources.files.parquet import read_parquet  # Only a run that needs a reader pays for its import.

    return read_parquet(path, name)


def _read_workbook(path: Path, name: str) -> RawTable:
    from cdss_pipeline.sources.files.workbook import read_workbook

    return read_workbook(path, name)


_READERS: dict[tuple[str, ...], Reader] = {
    (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz"): read_delimited,
    (".parquet", ".parquet.gzip", ".pq"): _read_parquet,
    (".xlsx", ".xlsm"): _read_workbook,
}


def reader_of(path: Path) -> Reader | None:
    return next((reader for endings, reader in _READERS.items() if path.name.lower().endswith(endings)), None)


def require_size(path: Path, name: str) -> None:
    if unpacked_size(path) > MAX_FILE_BYTES:
        raise CdssError(f"{name}: it holds over {MAX_FILE_BYTES >> 30} GiB, the limit. Use Parquet, or split it.")


def open_table(path: Path, name: str) -> RawTable:
    """`name` is its path from the data folder."""
    if not (reader := reader_of(path)):
        raise CdssError(f"{name}: this format is not read. Save it as .csv, .csv.gz, .tsv, .parquet or .xlsx.")
    if not path.stat().st_size:
        raise CdssError(f"{name}: it is empty. Export it again; a table with no rows still needs its header.")
    require_size(path, name)
    return _with_partition(reader(path, name), name.split("/")[:-1])


def _with_partition(raw: RawTable, folders: Sequence[str]) -> RawTable:
    """A folder such as `SITE=north` is a column of the files in it."""
    pairs = (map(unquote, folder.split("=", 1)) for folder in folders if "=" in folder)
    if not (values := {header: value for header, value in pairs if spelling(header) not in raw.positions}):
        return raw
    width = len(raw.headers)
    constants = ["NULL::VARCHAR" if value == _BLANK_PARTITION else literal(value) for value in values.values()]

    def scan(db: Db, positions: Sequence[int]) -> duckdb.DuckDBPyRelation:
        added = "".join(f", {constants[i - width]} AS c{i}" for i in positions if i >= width)
        return raw.scan(db, [i for i in positions if i < width] or [0]).select(f"* {added}")

    return replace(raw, headers=[*raw.headers, *values], scan=scan, partition=list(values))
