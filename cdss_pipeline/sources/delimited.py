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
from cdss_pipeline.sources.cells import BLANKS
from cdss_pipeline.sources.raw import MAX_ROWS_ABOVE_HEADER, RawTable, is_header, no_header
from cdss_pipeline.text import decode
from cdss_pipeline.warehouse.sql import Db

DELIMITERS = ",;\t|"
BLOCK_BYTES = 4 << 20  # Also the limit on a row's length.
_NON_ASCII = bytes(range(128, 256))


def read_delimited(path: Path, name: str) -> RawTable:
    with path.open("rb") as file:
        head = file.read(BLOCK_BYTES)
    text, encoding = decode(head if len(head) < BLOCK_BYTES else head.rstrip(_NON_ASCII))  # Not half a character.
    for number, line in enumerate(islice(io.StringIO(text, newline=""), MAX_ROWS_ABOVE_HEADER), start=1):
        for delimiter in sorted(DELIMITERS, key=line.count, reverse=True):
            cells = next(csv.reader([line[:100_000]], delimiter=delimiter), [])
            if len(cells) > 1 and is_header(cells):
                source = _DelimitedFile(path, name, encoding, delimiter, number, len(cells))
                return RawTable(name, cells, source.scan, source.faults)
    raise no_header(name)


@dataclass
class _DelimitedFile:
    path: Path
    name: str
    encoding: str
    delimiter: str
    header_row: int
    width: int
    faults: list[str] = field(default_factory=list)

    def scan(self, db: Db, positions: Sequence[int]) -> duckdb.DuckDBPyRelation:
        # The last column is always read, because a quote left open in it swallows the rest of the file.
        columns = sorted({*positions, self.width - 1})
        schema = pa.schema([*((f"c{i}", pa.string()) for i in columns), ("row", pa.int64())])
        return db.from_arrow(pa.RecordBatchReader.from_batches(schema, self._guarded(columns, schema)))

    def _guarded(self, columns: list[int], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        try:
            yield from self._batches(columns, schema)
        except CdssError as error:
            self.faults.append(str(error))
        except (pa.ArrowInvalid, UnicodeError, csv.Error) as error:
            self.faults.append(
                f"{self.name}: it cannot be read as CSV ({str(error)[:100]}). Look for an unclosed quote or a row over "
                f"{BLOCK_BYTES >> 20} MiB, or save it again as UTF-8."
            )

    def _batches(self, columns: list[int], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        ragged: dict[int, str] = {}

        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            ragged[row.number] = row.text
            return "skip"

        wanted = schema.names[:-1]
        reader = pyarrow.csv.open_csv(
            self.path,
            pyarrow.csv.ReadOptions(
                column_names=[f"c{i}" for i in range(self.width)],
                skip_rows=self.header_row - 1,
                encoding=self.encoding,
                block_size=BLOCK_BYTES,
                use_threads=False,  # Threads lose the row numbers.
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.delimiter,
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
        next_row, last_cell = self.header_row, None
        for batch in reader:
            if not len(batch):
                continue
            rows = np.arange(next_row, next_row + len(batch) + len(ragged))
            rows = rows[~np.isin(rows, list(ragged))][: len(batch)]
            next_row, last_cell = int(rows[-1]) + 1, batch.column(wanted[-1])[-1].as_py()
            yield batch.append_column("row", pa.array(rows)).slice(int(rows[0] == self.header_row))
        if "\n" in (last_cell or "") and not self._ending().rstrip().endswith('"'):
            raise CdssError(f"{self.name}, row {next_row - 1}: a quote is never closed. Close it or remove it.")
        if ragged:
            yield self._padded(ragged, columns, schema, last_row=max(next_row - 1, *ragged))

    def _padded(self, ragged: dict[int, str], columns: list[int], schema: pa.Schema, last_row: int) -> pa.RecordBatch:
        """Rows typed without their trailing blanks, or with extra ones."""
        rows = []
        for number, text in ragged.items():
            cells = next(csv.reader(io.StringIO(text, newline=""), delimiter=self.delimiter, strict=True), [])
            if any(cell.strip() for cell in cells[self.width :]):
                raise CdssError(
                    f"{self.name}, row {number}: it has {len(cells)} values under {self.width} columns. "
                    f"Put quotes around values that hold {self.delimiter!r}."
                )
            if number == last_row and len(cells) < self.width and text.strip() and self._ending()[-1] not in "\r\n":
                raise CdssError(
                    f"{self.name}: it stops in the middle of row {number}, so it looks truncated. Export it again; "
                    "if the row is whole, end it with a line break."
                )
            rows.append({"row": number, **{f"c{i}": cells[i] for i in columns if i < len(cells)}})
        return pa.RecordBatch.from_pylist(rows, schema)

    def _ending(self) -> str:
        with self.path.open("rb") as file:
            file.seek(max(0, self.path.stat().st_size - 64))
            return file.read().decode(self.encoding, errors="replace")
