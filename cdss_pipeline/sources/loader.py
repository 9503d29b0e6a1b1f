"""Raw tables in; one table of typed rows out, each with the problems found in it."""

import difflib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import duckdb

from cdss_pipeline.errors import CdssError
from cdss_pipeline.messages import listed
from cdss_pipeline.settings import DateOrder, Settings
from cdss_pipeline.sources.cells import NEEDS_DATE_ORDER, YEAR_LAST, Calendar, Kind, blank, trimmed, typed
from cdss_pipeline.sources.raw import RawTable
from cdss_pipeline.spelling import spelling
from cdss_pipeline.warehouse.sql import Db, literal


@dataclass(frozen=True)
class Field:
    name: str
    """In SQL. The cell as it arrived is `<name>_raw`."""
    kind: Kind
    headers: tuple[str, ...]
    optional: bool = False

    @property
    def blank(self) -> str:
        return f"(CASE WHEN {self.name} IS NULL THEN {blank(f'{self.name}_raw')} ELSE false END)"

    def unreadable(self, when: str = "true") -> "Rule":
        return Rule(
            self, f"CASE WHEN {self.name} IS NULL AND {when} THEN NOT {blank(f'{self.name}_raw')} END", self.kind.value
        )

    def missing(self, when: str = "true") -> "Rule":
        return Rule(self, f"CASE WHEN {self.name} IS NULL AND {when} THEN {blank(f'{self.name}_raw')} END", "blank")

    def position(self, raw: RawTable) -> int | None:
        names = set(map(spelling, self.headers))
        found = [index for index, header in enumerate(raw.headers) if spelling(header) in names]
        if len(found) > 1:
            both = " and ".join(repr(raw.headers[index]) for index in found)
            raise CdssError(f"{raw.name}: the columns {both} all mean {self.headers[0]}. Keep one.")
        return found[0] if found else None


def named(header: str, kind: Kind, *other_headers: str, optional: bool = False) -> Field:
    return Field(header.lower(), kind, (header, *other_headers), optional)


PATIENT_ID = named("PATIENT_ID", Kind.LABEL)
PROTOCOL_ID = named("PROTOCOL_ID", Kind.PROTOCOL)


@dataclass(frozen=True)
class Rule:
    field: Field
    broken: str
    """A SQL condition."""
    reason: str


def any_broken(rules: Sequence[Rule]) -> str:
    return "(CASE " + " ".join(f"WHEN {rule.broken} THEN true" for rule in rules) + " ELSE false END)"


def problem(column: str, value: str, reason: str) -> str:
    """SQL for one entry of a row's `problems`, which is a comma-separated series of JSON objects."""
    return (
        f"json_object('column', {literal(column)}, 'value', left({value}::VARCHAR, 200), 'reason', {literal(reason)})"
    )


def problems(rules: Sequence[Rule]) -> str:
    entries = (
        f"CASE WHEN {rule.broken} THEN {problem(rule.field.headers[0], f'{rule.field.name}_raw', rule.reason)} END"
        for rule in rules
    )
    return f"nullif(concat_ws(',', {', '.join(entries)}), '')"


def row_shape(fields: Sequence[Field], rules: Sequence[Rule], *more: str) -> str:
    """The usual query over `typed`: every row that is not empty, with its problems."""
    return f"""SELECT file, row, {", ".join([*(field.name for field in fields), *more])}, {problems(rules)} AS problems
        FROM typed WHERE NOT ({" AND ".join(field.blank for field in fields)})"""


@dataclass
class Loader:
    db: Db
    settings: Settings
    erased: Callable[[str], bool] | None = None

    def __post_init__(self) -> None:
        self.erased_spellings: set[str] = set()
        self.db.execute("CREATE OR REPLACE TEMP TABLE files (file SMALLINT, file_name VARCHAR)")
        self._files = 0

    def load(
        self,
        target: str,
        raws: Sequence[RawTable],
        fields: Sequence[Field],
        shape: str | Callable[[dict[str, str]], str],
        *,
        append: bool = False,
        kind: str = "TEMP TABLE",
    ) -> None:
        """Fill `target` with `shape`, a query over `typed`, of each file. A function gets the fields' raw SQL types."""
        if faults := [fault for raw in raws if (fault := _missing_columns(raw, fields))]:
            raise CdssError("\n".join(faults))
        calendar = Calendar(self.settings.timezone)
        for raw in raws:
            self._files += 1
            self.db.execute(f"INSERT INTO files VALUES ({self._files}, {literal(raw.name)})")
            statement = f"INSERT INTO {target} BY NAME" if append else f"CREATE {kind} {target} AS"
            try:
                self._run(raw, fields, calendar, statement, shape)
            except duckdb.InvalidInputException as error:
                if NEEDS_DATE_ORDER not in str(error):
                    raise
                # Only a table with such dates pays for the extra pass that settles them.
                calendar = replace(calendar, order=self._date_order(raws, fields))
                self._run(raw, fields, calendar, statement, shape)
            if raw.faults:
                raise CdssError(raw.faults[0])
            append = True

    def _run(
        self,
        raw: RawTable,
        fields: Sequence[Field],
        calendar: Calendar,
        statement: str,
        shape: str | Callable[[dict[str, str]], str],
    ) -> None:
        try:
            # A stream has no size to go by, and the optimizer would hold all of it in memory to join it.
            self.db.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'")
            cells, types = self._cells(raw, fields)
            values = (f"{typed(f.kind, f'{f.name}_raw', types[f.name], calendar)} AS {f.name}" for f in fields)
            self.db.execute(
                f"""{statement} WITH typed AS NOT MATERIALIZED (
                    SELECT *, {self._files}::SMALLINT AS file, {", ".join(values)} FROM ({cells})
                ) FROM ({shape if isinstance(shape, str) else shape(types)})"""
            )
        except duckdb.Error as error:
            if any(word in str(error).lower() for word in ("parquet", "tprotocol", "snappy", "decompress")):
                cause = str(error).splitlines()[0]
                raise CdssError(f"{raw.name}: it is damaged ({cause}). Export it again.") from None
            raise
        finally:
            self.db.execute("RESET disabled_optimizers")

    def _cells(self, raw: RawTable, fields: Sequence[Field]) -> tuple[str, dict[str, str]]:
        positions = {field.name: field.position(raw) for field in fields}
        relation = raw.scan(self.db, sorted({index for index in positions.values() if index is not None}))
        self.db.register("raw_cells", relation)
        found = dict(zip(relation.columns, map(str, relation.types), strict=True))
        types = {name: "INTEGER" if index is None else found[f"c{index}"] for name, index in positions.items()}
        cells = (f"{'NULL::INTEGER' if i is None else f'c{i}'} AS {name}_raw" for name, i in positions.items())
        query = f"SELECT row, {', '.join(cells)} FROM raw_cells"
        if (key := positions[fields[0].name]) is not None and types[fields[0].name] == "VARCHAR":
            # Files that were joined end to end repeat their header.
            query += f" WHERE CASE WHEN c{key} = {literal(raw.headers[key])} THEN false ELSE true END"
        return query, types

    def _date_order(self, raws: Sequence[RawTable], fields: Sequence[Field]) -> DateOrder:
        dates = ", ".join(trimmed(f"{field.name}_raw") for field in fields if field.kind is Kind.MOMENT)
        examples: dict[str, str] = {}
        for raw in raws:
            found = self.db.execute(
                f"""SELECT CASE WHEN a > 12 AND b <= 12 THEN 'day_first' WHEN b > 12 AND a <= 12 THEN 'month_first'
                                WHEN a <> b AND a <= 12 THEN 'either' END AS reading, min(row), arg_min(written, row)
                FROM (SELECT *, try_cast(regexp_extract(written, '{YEAR_LAST}', 1) AS INTEGER) AS a,
                                try_cast(regexp_extract(written, '{YEAR_LAST}', 2) AS INTEGER) AS b
                      FROM (SELECT row, unnest([{dates}]) AS written FROM ({self._cells(raw, fields)[0]})))
                WHERE a <= 31 AND b <= 31 GROUP BY reading"""
            ).fetchall()
            examples = {reading: f"{raw.name}, row {row}: {text[:40]}" for reading, row, text in found} | examples
        return _settle(examples, self.settings.date_order)


def _settle(examples: dict[str, str], setting: DateOrder | None) -> DateOrder:
    orders: tuple[DateOrder, ...] = ("day_first", "month_first")
    proven = [order for order in orders if order in examples]
    if setting and proven and setting not in proven:
        raise CdssError(f"{examples[proven[0]]} is {proven[0]}, but date_order is {setting}. Correct one of them.")
    if setting:
        return setting
    if len(proven) > 1:
        raise CdssError(
            f"{examples['day_first']} has the day first, but {examples['month_first']} has the month first. "
            "Correct the dates, or set date_order in cdss.yaml."
        )
    if not proven and "either" in examples:
        raise CdssError(
            f"{examples['either']} could have the day or the month first, and no date of the table settles it. "
            "Set `date_order: day_first` or `date_order: month_first` in cdss.yaml."
        )
    return proven[0] if proven else "day_first"  # Dates such as 01/01/2100 read the same both ways.


def _missing_columns(raw: RawTable, fields: Sequence[Field]) -> str | None:
    missing = [field.headers[0] for field in fields if field.position(raw) is None and not field.optional]
    if not missing:
        return None
    used = {field.position(raw) for field in fields}
    spare = [header.upper() for index, header in enumerate(raw.headers) if index not in used]
    close = [match for name in missing for match in difflib.get_close_matches(name, spare, n=1, cutoff=0.8)]
    remedy = f"Is {close[0]!r} misspelt?" if close else "Add it to the export, or correct the header."
    return f"{raw.name}: it has no column {listed(missing, most=20)}. {remedy}"
