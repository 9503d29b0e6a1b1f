"""The past has not shrunk."""

from collections.abc import Iterator

from cdss_pipeline.doubts.coverage import late_export
from cdss_pipeline.doubts.doubt import Doubt
from cdss_pipeline.engine.context import Context


def shrunk_past(context: Context) -> Iterator[Doubt]:
    if not context.home or not context.home.published.exists():
        yield from late_export(context)
