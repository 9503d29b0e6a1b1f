"""Whether a home may take a run."""

from datetime import UTC, timedelta
from zoneinfo import ZoneInfo

from cdss_pipeline.errors import CdssError
from cdss_pipeline.home import Home
from cdss_pipeline.warehouse.integrity import verify
from cdss_pipeline.warehouse.kept import latest_input
from cdss_pipeline.warehouse.sql import Db, scalar
from cdss_pipeline.weeks import now

CLOCK_DRIFT = timedelta(minutes=5)


def require_ready(db: Db, home: Home, timezone: str) -> None:
    """Its record is whole, and the clock has not gone back, which would withdraw plans as not yet due."""
    verify(home)
    if not home.published.exists():
        return
    latest = latest_input(db, home)
    last = latest.published_at if latest else scalar(db, "SELECT max(made_at) FROM published.plan_revisions")
    if not last:
        return
    zone, moment, last = ZoneInfo(timezone), now(), last.replace(tzinfo=UTC)
    if moment < last - CLOCK_DRIFT or moment.astimezone(zone).date() < last.astimezone(zone).date():
        raise CdssError(
            f"This machine's clock says {moment:%Y-%m-%d %H:%M} UTC, which is before the last publication in "
            f"{home.path}, at {last:%Y-%m-%d %H:%M} UTC. Set the clock right. If it was wrong at that publication, "
            "restore the home from an earlier backup."
        )
