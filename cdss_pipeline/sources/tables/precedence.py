"""Where a table's files disagree, the later by name wins. That must be the later in time."""

from collections.abc import Sequence

from cdss_pipeline.errors import CdssError
from cdss_pipeline.sources.cells.fields import Field
from cdss_pipeline.sources.cells.loader import Loader
from cdss_pipeline.sources.files.dated_names import out_of_order
from cdss_pipeline.sources.raw import RawTable
from cdss_pipeline.warehouse.sql import scalar


def same_day(field: Field) -> str:
    """SQL for whether the rows `earlier` and `later` have the same date, or both none. An unreadable one is neither."""
    return f"""(earlier.{field.name}::DATE IS NOT DISTINCT FROM later.{field.name}::DATE
        AND NOT {field.unknown("earlier")} AND NOT {field.unknown("later")})"""


def require_known_order(loader: Loader, raws: Sequence[RawTable], rows: str, key: str, values: str = "") -> None:
    """Refuses files that disagree about a `key`, if their names do not sort by date. `values` are by default all."""
    if len(raws) < 2 or not (pair := out_of_order([raw.name for raw in raws], loader.settings.date_order)):
        return
    versions = f"""SELECT {key}, file, sum(DISTINCT hash({values or "*COLUMNS(* EXCLUDE (file, row))"})) AS version
        FROM {rows} GROUP BY ALL"""
    if scalar(
        loader.db, f"SELECT EXISTS (SELECT 1 FROM ({versions}) GROUP BY {key} HAVING count(DISTINCT version) > 1)"
    ):
        raise CdssError(
            f"{pair[0]} comes before {pair[1]} by name, but may be the later by date, and the table's files disagree. "
            "The later by name wins, so write the dates in their names as 2026-01-31."
        )
