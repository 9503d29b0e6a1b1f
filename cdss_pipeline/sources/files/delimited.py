"""CSV and TSV files, streamed as text cells that keep their row numbers."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.csv

from cdss_pipeline.errors import CdssError
from cdss_pipeline.sources.files.header_row import MAX_ROWS_ABOVE_HEADER, find_header, require_header
from cdss_pipeline.sources.files.ragged import Layout, split_rows
from cdss_pipeline.sources.files.text_file import BLOCK_BYTES, TextFile
from cdss_pipeline.sources.raw import BLANKS, RawTable
from cdss_pipeline.warehouse.sql import Db

DELIMITERS = ",;\t|"
_BYTES_PER_ROW = 120  # In an export of sessions.
_OTHER_FORMATS = {"\x1f": ".gz", "PK\x03\x04": ".xlsx or .zip", "PAR1": ".parquet"}


def read_delimited(path: Path, name: str) -> RawTable:
    file = TextFile(path)
    try:
        text, encoding = file.beginning()
    except OSError as error:
        raise CdssError(_unreadable(name, error)) from None
    for start, suffix in _OTHER_FORMATS.items():
        if text.startswith(start):
            raise CdssError(f"{name}: it is not text, and looks like a {suffix} file. Give it its true ending.")
    lines = [line[:100_000] for line in islice(io.StringIO(text, newline=""), MAX_ROWS_ABOVE_HEADER + 1)]
    splits = {mark: [next(split_rows([line], mark), []) for line in lines] for mark in DELIMITERS}
    delimiter = max(splits, key=lambda mark: found.weight if (found := find_header(splits[mark])) else (0, 0))
    header = require_header(name, splits[delimiter])
    source = _DelimitedFile(Layout(file, name, encoding, delimiter, header))
    return RawTable(name, header.cells, source.scan, source.faults, about_rows=path.stat().st_size // _BYTES_PER_ROW)


def _unreadable(name: str, error: Exception) -> str:
    if isinstance(error, OSError):
        remedy = (
            "Check the file and its permissions" if error.errno else "It looks truncated or damaged; export it again"
        )
        return f"{name}: it cannot be read ({str(error)[:100]}). {remedy}."
    return (
        f"{name}: it cannot be read as CSV ({str(error)[:100]!r}). Look for an unclosed quote or a row over "
        f"{BLOCK_BYTES >> 20} MiB, or save it again as UTF-8."
    )


@dataclass
class _DelimitedFile:
    layout: Layout
    faults: list[str] = field(default_factory=list)

    def scan(self, db: Db, positions: Sequence[int]) -> duckdb.DuckDBPyRelation:
        columns = list(positions)
        schema = pa.schema([*((f"c{i}", pa.string()) for i in columns), ("row", pa.int64())])
        return db.from_arrow(pa.RecordBatchReader.from_batches(schema, self._guarded(columns, schema)))

    def _guarded(self, columns: list[int], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        try:
            yield from self._batches(columns, schema)
        except CdssError as error:
            self.faults.append(str(error))
        except (pa.ArrowInvalid, UnicodeError, csv.Error, OSError) as error:
            self.faults.append(_unreadable(self.layout.name, error))

    def _batches(self, columns: list[int], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        layout, header_row = self.layout, self.layout.header.row
        ragged: dict[int, str] = {}

        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            ragged[row.number] = row.text
            return "skip"

        wanted = schema.names[:-1]
        reader = pyarrow.csv.open_csv(
            layout.file.open(),
            pyarrow.csv.ReadOptions(
                column_names=[f"c{i}" for i in range(len(layout.header.cells))],
                skip_rows=header_row - 1,
                encoding=layout.encoding,
                block_size=BLOCK_BYTES,
                use_threads=False,  # Threads lose the row numbers.
            ),
            pyarrow.csv.ParseOptions(
                delimiter=layout.delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=wanted,
                column_types=dict.fromkeys(wanted, pa.string()),
                null_values=BLANKS,
                strings_can_be_null=True,
            ),
        )
        next_row, whole_rows = header_row, -1  # The header is one.
        for batch in reader:
            if not len(batch):
                continue
            rows = np.arange(next_row, next_row + len(batch) + len(ragged))
            rows = rows[~np.isin(rows, list(ragged))][: len(batch)]
            next_row, whole_rows = int(rows[-1]) + 1, whole_rows + len(batch) - batch.column(0).null_count
            yield batch.append_column("row", pa.array(rows)).slice(int(rows[0] == header_row))
        last_row = max([next_row - 1, *ragged])
        if layout.file.has_quotes_and_more_lines_than(last_row):
            layout.refuse_swallowed_rows()
        if ragged:
            padded = layout.padded(ragged, last_row, some_are_whole=whole_rows > 0)
            rows_by_name = [{"row": n, **{f"c{i}": cells[i] for i in columns}} for n, cells in padded.items()]
            yield pa.RecordBatch.from_pylist(rows_by_name, schema)
