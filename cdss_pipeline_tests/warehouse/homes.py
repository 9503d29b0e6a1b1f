"""Homes to start from, and a search of everything in one."""

import gzip
import shutil
import tarfile
from pathlib import Path

import duckdb

from cdss_pipeline_tests.clinic import Clinic


def format_1(folder):
    """A data folder and its home, as release 0.1.0 left them after four weekly runs and a rerun."""
    clinic = Clinic(folder)
    with tarfile.open(Path(__file__).with_name("format_1.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    (clinic.home.path / "data_folder").write_text(str(clinic.data))
    return clinic


def copied(clinic, folder):
    copy = Clinic(folder)
    copy.rows = {name: [dict(row) for row in rows] for name, rows in clinic.rows.items()}
    copy.settings, copy.ids = dict(clinic.settings), clinic.ids
    shutil.copytree(clinic.folder, folder, dirs_exist_ok=True)
    copy.home.remember_data_folder(copy.data)
    return copy


def tables(path):
    with duckdb.connect() as db:
        db.execute(f"ATTACH '{path}' AS stored (READ_ONLY); USE stored")
        names = [name for (name,) in db.execute("SHOW TABLES").fetchall()]
        return {name: db.sql(f"FROM {name} ORDER BY ALL").to_arrow_table().to_pylist() for name in names}


def traces(home, text):
    """The files whose name, bytes or decompressed content hold the text, in either case."""

    def content(file):
        if file.suffix == ".parquet":
            return repr(duckdb.connect().read_parquet(str(file)).fetchall())
        if file.suffix == ".duckdb":
            return repr(tables(file))
        return repr(gzip.decompress(file.read_bytes())) if file.suffix == ".gz" else ""

    return [
        str(name)
        for file in sorted(home.path.rglob("*"))
        if file.is_file()
        and text.lower().encode()
        in (f"{(name := file.relative_to(home.path))} {content(file)}".encode() + file.read_bytes()).lower()
    ]


def damage(file, at):
    content = bytearray(file.read_bytes())
    content[at] ^= 1
    file.chmod(0o600)
    file.write_bytes(content)
