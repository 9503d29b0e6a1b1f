"""Finding damage to the record before anything is built on it.

`cdss.duckdb` ends in a seal that DuckDB passes over: a mark and the checksum of all before it. So one rename replaces
both, and any copy of the file has it.
"""

import os
import zlib
from functools import lru_cache
from pathlib import Path

import duckdb

from cdss_pipeline.errors import CdssError
from cdss_pipeline.home import Home
from cdss_pipeline.warehouse.opening import attach_file, attach_results, unreadable
from cdss_pipeline.warehouse.sql import Db, column, connect, identifier

_MARK = b"cdss crc32: "
_SEAL_SIZE = len(_MARK) + 4
_PIECE = 1 << 20


def checksum(path: Path) -> int:
    with path.open("rb") as file:
        return _crc(file.fileno(), os.fstat(file.fileno()).st_size)


def seal(path: Path) -> None:
    crc = checksum(path)
    with path.open("ab") as file:
        file.write(_MARK + crc.to_bytes(4))


def unseal(path: Path) -> None:
    with path.open("r+b") as file:
        size = os.fstat(file.fileno()).st_size
        if _sealed_with(file.fileno(), size) is not None:
            file.truncate(size - _SEAL_SIZE)


def verify(home: Home) -> None:
    """Refuse a home whose results or kept input are missing or damaged."""
    home.check()
    if home.published.exists():
        files = (home.published, *sorted(home.kept.glob("*.parquet")))
        _verify(home, tuple((file.st_ino, file.st_ctime_ns, file.st_size) for file in map(os.stat, files)))


@lru_cache(maxsize=1)
def _verify(home: Home, _unless_unchanged: object) -> None:
    with home.published.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        expected = _sealed_with(file.fileno(), size)
        if expected is not None and expected != _crc(file.fileno(), size - _SEAL_SIZE):
            raise _damaged(home.published)
    with connect() as db:
        if expected is None:
            _read_every_block(db, home.published)
        attach_results(db, home)
        for name, crc in db.execute("SELECT file, checksum FROM published.kept_files").fetchall():
            if not (home.kept / name).is_file():
                raise CdssError(f"{home.kept / name} is missing. Restore the home from a backup.")
            if checksum(home.kept / name) != crc:
                raise _damaged(home.kept / name)


def _read_every_block(db: Db, path: Path) -> None:
    """For a file with no seal, as release 0.1.0 wrote. DuckDB checks each block that it reads."""
    attach_file(db, path, "unsealed")
    try:
        for table in column(db, "SELECT table_name FROM duckdb_tables() WHERE database_name = 'unsealed'"):
            db.execute(f"SELECT bit_xor(hash(COLUMNS(*))) FROM unsealed.{identifier(table)}").fetchall()
    except duckdb.Error as error:
        raise unreadable(path, error) from None
    db.execute("DETACH unsealed")


def _sealed_with(descriptor: int, size: int) -> int | None:
    end = os.pread(descriptor, _SEAL_SIZE, max(size - _SEAL_SIZE, 0))
    return int.from_bytes(end[-4:]) if end.startswith(_MARK) else None


def _crc(descriptor: int, size: int) -> int:
    crc = 0
    for start in range(0, size, _PIECE):
        crc = zlib.crc32(os.pread(descriptor, min(_PIECE, size - start), start), crc)
    return crc


def _damaged(path: Path) -> CdssError:
    return CdssError(f"{path} is damaged, or another program has changed it. Restore the home from a backup.")
