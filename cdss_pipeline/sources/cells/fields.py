"""A table's columns, and the rules that make one of its rows bad."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from cdss_pipeline.errors import CdssError
from cdss_pipeline.sources.cells.kinds import Kind, blank, one_line
from cdss_pipeline.sources.raw import RawTable
from cdss_pipeline.spelling import spelling
from cdss_pipeline.warehouse.sql import literal

_TOTAL = r"(?i)\W*(grand |sub-? ?)?totale?s?( \pL+)?(: *\d*)?\W*"
# These could be ids, so they mark a summary only in a row that is not well formed.
_OTHER_SUMMARY = r"(?i)\W*((grand |sub-? ?)?totale?s?|sum|count|mean|average|median|\d+ rows?|n ?= ?\d+)([ :(].*|\W*)"


@dataclass(frozen=True)
class Field:
    name: str
    """In SQL. The cell as it arrived is `<name>_raw`."""
    kind: Kind
    headers: tuple[str, ...]
    """A file may have only one of these."""
    optional: bool = False
    fallbacks: tuple[str, ...] = ()
    """Headers that mean this only in a file with none of the others."""
    lookalikes: str | None = None
    """A pattern for the `spelling` of headers that are surely meant for this, and so must not be passed over."""

    @property
    def blank(self) -> str:
        return f"(CASE WHEN {self.name} IS NULL THEN {blank(f'{self.name}_raw')} ELSE false END)"

    def unreadable(self, when: str = "true") -> "Rule":
        filled = f"NOT {blank(f'{self.name}_raw')}"
        return Rule(self, f"CASE WHEN {self.name} IS NULL AND {when} THEN {filled} END", self.kind.value)

    def missing(self, when: str = "true") -> "Rule":
        return Rule(self, f"CASE WHEN {self.name} IS NULL AND {when} THEN {blank(f'{self.name}_raw')} END", "blank")

    def faulted(self, row: str) -> str:
        """SQL for whether one of that row's `problems` is about this field."""
        return f"""coalesce(contains({row}.problems, '"column":' || to_json({literal(self.headers[0])})), false)"""

    def unknown(self, row: str) -> str:
        """SQL for whether it is NULL in that row because it could not be read."""
        return f"({row}.{self.name} IS NULL AND {self.faulted(row)})"

    def position(self, raw: RawTable) -> int | None:
        for headers in (self.headers, self.fallbacks):
            found = sorted({index for header in headers for index in raw.positions.get(spelling(header), ())})
            if len(found) > 1:
                both = " and ".join(repr(raw.headers[index]) for index in found)
                raise CdssError(f"{raw.name}: the columns {both} all mean {self.headers[0]}. Keep one.")
            if found:
                return found[0]
        return None

    def unread(self) -> "Field":
        """Always blank, whatever the file holds."""
        return replace(
            self, headers=(f"{self.headers[0]} of another table",), optional=True, fallbacks=(), lookalikes=None
        )


def named(header: str, kind: Kind, *other_headers: str, optional: bool = False, like: str | None = None) -> Field:
    return Field(header.lower(), kind, (header, *other_headers), optional, lookalikes=like)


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
    shown = one_line(f"left({value}::VARCHAR, 200)")
    return f"json_object('column', {literal(column)}, 'value', {shown}, 'reason', {literal(reason)})"


def problems(rules: Sequence[Rule]) -> str:
    entries = (
        f"CASE WHEN {rule.broken} THEN {problem(rule.field.headers[0], f'{rule.field.name}_raw', rule.reason)} END"
        for rule in rules
    )
    return f"nullif(concat_ws(',', {', '.join(entries)}), '')"


def all_blank(fields: Sequence[Field]) -> str:
    return f"({' AND '.join(field.blank for field in fields)})"


def row_shape(fields: Sequence[Field], rules: Sequence[Rule], *more: str) -> str:
    """The usual query over `typed`: every row but empty ones and totals, with its problems. An id comes first."""
    caption = f"coalesce({fields[0].name}_raw::VARCHAR, {fields[1].name}_raw::VARCHAR, '')"
    names = ", ".join([*(field.name for field in fields), *more])
    return f"""SELECT * EXCLUDE (caption) FROM (
            SELECT file, row, {names}, {problems(rules)} AS problems, {caption} AS caption
            FROM typed WHERE NOT {all_blank(fields)})
        WHERE NOT regexp_full_match(caption, '{_TOTAL}')
          AND (problems IS NULL OR NOT regexp_full_match(caption, '{_OTHER_SUMMARY}'))"""
