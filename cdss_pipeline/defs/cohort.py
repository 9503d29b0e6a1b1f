"""What one cohort's definitions are made from, and how their names are kept apart from everyone else's."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path

import dagster as dg

from cdss_pipeline.errors import CdssError
from cdss_pipeline.home import Home
from cdss_pipeline.settings import Settings, load_settings
from cdss_pipeline.sources.ingest import first_enrolment
from cdss_pipeline.warehouse.results import published_weeks
from cdss_pipeline.weeks import Weeks, today

JOB = "weekly_plans"
PUBLICATION = "published_results"


@dataclass(frozen=True)
class Cohort:
    data: Path
    home: Home
    settings: Settings
    """As they were when the definitions were loaded. A run reads them afresh."""
    weeks: Weeks
    """The partitions begin with these, and always reach both their end and the current week."""
    prefix: tuple[str, ...] = ()

    @classmethod
    def load(cls, data: Path, home: Home, prefix: tuple[str, ...] = (), first_week: date | None = None) -> "Cohort":
        """Broken input is no obstacle, so that the schedule goes on and its runs say what is wrong."""
        settings, starts = Settings(), [first_week]
        with suppress(CdssError, OSError):
            settings = load_settings(data)
            starts.append(first_week or first_enrolment(data, settings))
        with suppress(CdssError, OSError):
            starts += [] if first_week else [row["week"] for row in published_weeks(home)]
        day = today(settings.timezone)
        return cls(data, home, settings, Weeks.holding(min(filter(None, [*starts, day])), day), prefix)

    def key(self, name: str) -> dg.AssetKey:
        return dg.AssetKey([*self.prefix, name])

    def name(self, name: str) -> str:
        """For a job, op, group, schedule, sensor or resource."""
        return re.sub(r"\W", "_", "_".join([*self.prefix, name]), flags=re.ASCII)

    @property
    def resource_key(self) -> str:
        return self.name("cdss")

    @cached_property
    def partitions(self) -> dg.WeeklyPartitionsDefinition:
        timezone, last = self.settings.timezone, self.weeks.last
        ahead = len(Weeks.holding(min(today(timezone), last), last))
        return dg.WeeklyPartitionsDefinition(str(self.weeks.first), day_offset=1, end_offset=ahead, timezone=timezone)

    def cron(self, hour: int, minute: int) -> str:
        """On each day on which plans can start."""
        return f"{minute} {hour} * * {'*' if self.settings.week_anchor == 'enrolment' else '1'}"
