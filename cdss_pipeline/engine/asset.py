"""How an asset is declared. The graph, key checks, DDL, publishing, lineage and generated docs all follow from this."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NotRequired, TypedDict, Unpack

import pyarrow as pa

from cdss_pipeline.engine.batch import Batch
from cdss_pipeline.engine.checks import Check, batch_check, key_check, query_check
from cdss_pipeline.engine.context import Context
from cdss_pipeline.engine.verdict import Verdict
from cdss_pipeline.warehouse.schema import Column, Table
from cdss_pipeline.warehouse.sql import Db

Writer = Callable[[Db, Context], None]


class Declaration(TypedDict):
    row: str
    """What one row is."""
    key: Sequence[Column]
    columns: Sequence[Column]
    deps: Sequence[Table]
    group: str
    code_version: str
    """Raise it whenever the same input could give other rows. `cdss status` then looks at every week again."""
    published: NotRequired[bool]
    """Whether a weekly asset's rows are part of each patient's result, and so are published and revised with it."""
    settings: NotRequired[Sequence[str]]
    """The settings whose values the UI shows."""
    figures: NotRequired[Mapping[str, str]]
    """Names and SQL aggregates of the numbers that plot over time."""
    reads_home: NotRequired[bool]
    """Whether it also depends on what the home holds, so that stored rows are never reused."""
    bulky: NotRequired[bool]
    """Whether its rows are freed before a publication, which then must not need them."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Asset(Table):
    function: Callable[..., Any]
    """As it was written, for its docstring and its place in the source."""
    deps: Sequence[Table]
    group: str
    code_version: str
    published: bool = False
    settings: Sequence[str] = ()
    figures: Mapping[str, str] = field(default_factory=dict)
    reads_home: bool = False
    bulky: bool = False
    checks: list[Check] = field(default_factory=list)
    views: dict[Table, str] = field(default_factory=dict)
    """Published views, in SQL that DuckDB 1.1 reads."""
    writers: dict[Writer, Sequence[Table]] = field(default_factory=dict)
    """What fills other published tables."""

    @property
    def description(self) -> str:
        """Markdown."""
        return inspect.getdoc(self.function) or ""

    def check(self, test: Callable[[Batch], Verdict]) -> Callable[[Batch], Verdict]:
        """A check on arrays. The function's name and docstring say what must hold."""
        self.checks.append(batch_check(test))
        return test

    def sql_check(self, query: Callable[[Context], str]) -> Callable[[Context], str]:
        """A check whose query gives a boolean `holds` for each row, with its `week` and `patient_key` if it has any."""
        self.checks.append(query_check(query))
        return query

    def at_publication(self, *tables: Table) -> Callable[[Writer], Writer]:
        """The function writes these tables in `draft`, the next `cdss.duckdb`, once it has the run's results."""

        def register(writer: Writer) -> Writer:
            self.writers[writer] = tables
            return writer

        return register


@dataclass(frozen=True, eq=False, kw_only=True)
class ComputedAsset(Asset):
    weekly: bool
    compute: Callable[[Context], pa.Table]


@dataclass(frozen=True, eq=False, kw_only=True)
class PublicationAsset(Asset):
    """It is made from what has been published, and so only as part of a publication."""


def weekly_asset(**declared: Unpack[Declaration]) -> Callable[[Callable[[Batch], pa.Table]], ComputedAsset]:
    """For a function that gives the rows of one batch of patients."""
    return lambda function: _computed(
        function, declared, lambda context: pa.concat_tables(context.map_batches(function)), weekly=True
    )


def weekly_query(**declared: Unpack[Declaration]) -> Callable[[Callable[[Context], str]], ComputedAsset]:
    """For a function that gives a query for the whole cohort's rows."""
    return lambda function: _computed(function, declared, lambda context: context.fetch(function(context)), weekly=True)


def whole_asset(**declared: Unpack[Declaration]) -> Callable[[Callable[[Context], pa.Table]], ComputedAsset]:
    """For a table that has no weeks."""
    return lambda function: _computed(function, declared, function, weekly=False)


def publication_asset(*others: Table, **declared: Unpack[Declaration]) -> Callable[[Writer], PublicationAsset]:
    """For a function that writes its table, and these others, in `draft`."""

    def declare(function: Writer) -> PublicationAsset:
        asset = PublicationAsset(**_fields(function, declared))
        asset.at_publication(asset, *others)(function)
        return asset

    return declare


def _computed(
    function: Callable[..., Any], declared: Declaration, compute: Callable[[Context], pa.Table], *, weekly: bool
) -> ComputedAsset:
    asset = ComputedAsset(**_fields(function, declared), weekly=weekly, compute=compute)
    if weekly and asset.key:
        asset.checks.append(key_check(asset))
    return asset


def _fields(function: Callable[..., Any], declared: Declaration) -> dict[str, Any]:
    table = {"name": function.__name__, "key": tuple(declared["key"]), "values": tuple(declared["columns"])}
    return {name: value for name, value in declared.items() if name != "columns"} | table | {"function": function}
