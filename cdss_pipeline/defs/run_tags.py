"""The tags by which Dagster says which partitions a run is for."""

from collections.abc import Mapping
from datetime import date

from cdss_pipeline.weeks import Weeks

_ONE = "dagster/partition"
_FIRST, _LAST = "dagster/asset_partition_range_start", "dagster/asset_partition_range_end"


def week_tags(weeks: Weeks) -> dict[str, str]:
    return {_ONE: str(weeks.first)} if len(weeks) == 1 else {_FIRST: str(weeks.first), _LAST: str(weeks.last)}


def weeks_of(tags: Mapping[str, str]) -> Weeks | None:
    """None for a run that has no partitions, or that takes in an input asset beside partitions of another kind."""
    try:
        return Weeks.holding(*(date.fromisoformat(tags.get(tag) or tags.get(_ONE, "")) for tag in (_FIRST, _LAST)))
    except ValueError:
        return None


def in_backfill(tags: Mapping[str, str]) -> bool:
    return "dagster/backfill" in tags
