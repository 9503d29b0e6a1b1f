"""Raw tables in; one table of typed rows out."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby

import duckdb

from cdss_pipeline.errors import CdssError
from cdss_pipeline.settings import Settings
from cdss_pipeline.sources.cells.fields import Field
from cdss_pipeline.sources.cells.headers import OTHER_HEADER, header_fault, repeats_header
from cdss_pipeline.sources.cells.kinds import DATES, MEASUREMENTS, typed, without_codes
from cdss_pipeline.sources.cells.moments import ODD_DATE, is_text, moment, parse_odd_moments, require_timezone
from cdss_pipeline.sources.raw import RawTable
from cdss_pipeline.warehouse.sql import Db, literal

Types = dict[str, str]
"""The SQL type of each field's raw cells."""
Shape = str | Callable[[Types], str]
# Planning a statement costs more than reading a small file does.
_FILES_AT_ONCE = 50


@dataclass
class Loader:
    db: Db
    settings: Settings

    def __post_init__(self) -> None:
        self.db.execute("CREATE OR REPLACE TEMP TABLE files (file SMALLINT, file_name VARCHAR)")
        self.files: dict[int, RawTable] = {}
        self._made: set[str] = set()

    def load(
        self, target: str, raws: Sequence[RawTable], fields: Sequence[Field], shape: Shape, *, temporary: bool = True
    ) -> None:
        """Add to `target` the rows of `shape`, a query over `typed`, which has `file`, `row` and the fields."""
        if faults := [fault for raw in raws if (fault := header_fault(raw, fields))]:
            raise CdssError("\n".join(faults[:20]))
        files = dict(enumerate(raws, start=len(self.files) + 1))
        self.files |= files
        if files:
            names = ", ".join(f"({number}, {literal(raw.name)})" for number, raw in files.items())
            self.db.execute(f"INSERT INTO files VALUES {names}")
        with self._reading(list(files)):
            types = {number: self._cells(number, fields)[1] for number in files}
        batches = [list(batch) for _, batch in groupby(files, lambda n: (types[n], n // _FILES_AT_ONCE))]
        parsed = False
        for batch in batches:
            rows = shape if isinstance(shape, str) else shape(types[batch[0]])
            into = f"CREATE {'TEMP' * temporary} TABLE {target} AS"
            if target in self._made:
                into = f"INSERT INTO {target} BY NAME"
            self._made.add(target)
            try:
                self._run(into, rows, batch, fields, types[batch[0]], parsed=parsed)
            except duckdb.InvalidInputException as error:
                if ODD_DATE not in str(error):
                    raise
                # Only a table with such dates pays for the extra passes.
                with self._reading(list(files)):
                    written = (query for each in batches for query in self._dates(each, fields, types[each[0]]))
                    parse_odd_moments(self.db, written, files, self.settings)
                self._run(into, rows, batch, fields, types[batch[0]], parsed=(parsed := True))

    def _run(
        self, into: str, rows: str, batch: list[int], fields: Sequence[Field], types: Types, *, parsed: bool
    ) -> None:
        values, joins = [], []
        for field in fields:
            name, cell, sql_type = field.name, f"{field.name}_raw", types[field.name]
            if field.kind not in DATES:
                values.append(f"{typed(field.kind, cell, sql_type)} AS {name}")
                continue
            looked_up = f"odd_{name}.moment" if parsed and is_text(sql_type) else None
            values.append(f"{moment(field.kind, cell, sql_type, self.settings.timezone, looked_up)} AS {name}")
            if looked_up:
                joins.append(f"LEFT JOIN odd_moments odd_{name} ON odd_{name}.written = {cell}::VARCHAR")
        with self._reading(batch):
            self.db.execute(
                f"""{into} WITH typed AS NOT MATERIALIZED (
                    SELECT cells.*, {", ".join(values)} FROM ({self._union(batch, fields)}) cells {" ".join(joins)}
                ) FROM ({rows})"""
            )

    def _dates(self, batch: list[int], fields: Sequence[Field], types: Types) -> Iterator[str]:
        if dates := [field for field in fields if field.kind in DATES and is_text(types[field.name])]:
            yield f"""SELECT file, row, unnest([{", ".join(literal(field.headers[0]) for field in dates)}]) AS header,
                       unnest([{", ".join(f"{field.name}_raw::VARCHAR" for field in dates)}]) AS written
                FROM ({self._union(batch, dates)})"""

    def _union(self, batch: list[int], fields: Sequence[Field]) -> str:
        return " UNION ALL ".join(self._cells(number, fields)[0] for number in batch)

    def _cells(self, number: int, fields: Sequence[Field]) -> tuple[str, Types]:
        """A query for one file's raw cells, which can be run once."""
        raw, view = self.files[number], f"raw_cells_{number % _FILES_AT_ONCE}"
        positions = {field: field.position(raw) for field in fields}
        relation = raw.scan(self.db, sorted({index for index in positions.values() if index is not None}))
        self.db.register(view, relation)
        found = dict(zip(relation.columns, map(str, relation.types), strict=True))
        cells, types, query = [], {}, f"FROM {view}"
        for field, index in positions.items():
            cell, types[field.name] = (
                ("NULL::INTEGER", "INTEGER") if index is None else (f"c{index}", found[f"c{index}"])
            )
            if index is not None and index in raw.zones and field.kind in DATES:
                require_timezone(self.settings, f"{raw.name}: {field.headers[0]}, in {raw.zones[index]},")
            if index is not None and field.kind in MEASUREMENTS:
                cell = without_codes(cell, types[field.name], self.settings.missing_values)
            cells.append(f"{cell} AS {field.name}_raw")
        if (key := positions[fields[0]]) is not None and types[fields[0].name] == "VARCHAR":
            texts = [index for index in positions.values() if index is not None and found[f"c{index}"] == "VARCHAR"]
            query += f" WHERE NOT {repeats_header(raw, key, texts)}"
        return f"SELECT {number}::SMALLINT AS file, row, {', '.join(cells)} {query}", types

    @contextmanager
    def _reading(self, batch: list[int]) -> Iterator[None]:
        raws = [self.files[number] for number in batch]
        # A stream has no size to go by, and the optimizer would hold all of it in memory to join it.
        self.db.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'")
        try:
            yield
        except duckdb.Error as error:
            if OTHER_HEADER in str(error):
                raise CdssError(str(error).partition(": ")[2].splitlines()[0]) from None
            if not any(word in str(error).lower() for word in ("parquet", "tprotocol", "snappy", "decompress")):
                raise
            name = raws[0].name if len(raws) == 1 else f"One of {raws[0].name} to {raws[-1].name}"
            raise CdssError(f"{name}: it is damaged ({str(error).splitlines()[0]}). Export it again.") from None
        finally:
            self.db.execute("RESET disabled_optimizers")
        if faults := [fault for raw in raws for fault in raw.faults]:
            raise CdssError(faults[0])
