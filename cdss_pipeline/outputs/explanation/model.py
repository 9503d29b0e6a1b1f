"""An explanation, as `cdss explain --json` gives it."""

from dataclasses import dataclass, field
from datetime import date, timedelta

from cdss_pipeline.outputs.explanation.activity import Activity
from cdss_pipeline.outputs.explanation.breaches import Breaches
from cdss_pipeline.outputs.explanation.concerns import Concern
from cdss_pipeline.warehouse.results import Record


@dataclass
class Protocol:
    protocol_id: int
    name: str
    change: str | None = None
    """`came`, `went` or `stayed`; None if it is in neither the prior plan nor this one."""
    sentence: str | None = None
    """Why, in plain words."""
    scoring: str | None = None
    """How its score stands to the threshold."""
    days: list[int] = field(default_factory=list)
    session_seconds: int | None = None
    prior_days: list[int] = field(default_factory=list)
    prior_seconds: int | None = None
    last_week: Activity | None = None
    rank: int | None = None
    score: float | None = None
    metrics: dict[str, float | None] = field(default_factory=dict)
    components: dict[str, float] = field(default_factory=dict)
    """The weighted terms, which sum to the score."""
    deciding_component: str | None = None
    usage: int = 0
    usage_week: int = 0
    outcome: str | None = None
    reason: str | None = None
    substitute: int | None = None
    similarity: float | None = None
    replaces: int | None = None
    still_prescribed: bool = False
    pinned: bool = False
    resting: bool = False
    stopped_on: date | None = None
    barred: str | None = None
    """Why it is not available, as in `excluded for this patient (wrist pain)`."""
    excluded: bool = False
    proposed_before: bool = False
    """Whether last week's proposal had it too, and it was not prescribed."""

    @property
    def label(self) -> str:
        return f"{self.protocol_id} {self.name}"


@dataclass
class Explanation:
    week: date
    patient_id: str
    plan_id: str | None
    plan_start: date
    plan_end: date
    first_of_week: date
    """The patient's anchor day. It is before `plan_start` if they enrol later in the week."""
    start_date: date
    branch: str
    threshold: float | None
    held_reason: str | None
    assessed_on: date | None
    flags: dict[str, str]
    session_seconds: int | None
    """None if the lengths differ."""
    prior_sessions: int | None
    prior_minutes: float | None
    planned_minutes: float | None
    """Of the whole weekly pattern."""
    revision: int
    latest_revision: int
    input_kept: bool
    provisional: bool
    concerns: list[Concern]
    breaches: Breaches
    protocols: list[Protocol]
    """Those that are available, best ranked first, and then any that were prescribed or pinned but are not."""
    applying_days: list[int]
    sessions: int = 0
    minutes: float = 0
    """On the days that apply, as is `sessions`."""
    last_week: Activity | None = None
    recent_days: list[tuple[date, Activity]] = field(default_factory=list)
    last_session: date | None = None
    summary: str = ""
    to_do: list[str] = field(default_factory=list)
    dose: list[str] = field(default_factory=list)
    """Where the dose came from, and the orders in force."""
    dose_week: date | None = None
    dose_prescriptions: list[Record] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    """About a failed run, other revisions, and what cannot be shown."""

    @property
    def plan(self) -> list[Protocol]:
        return sorted((protocol for protocol in self.protocols if protocol.days), key=lambda p: p.protocol_id)

    @property
    def dates(self) -> list[date]:
        return [self.first_of_week + timedelta(days=number) for number in range(7)]

    def changes(self, change: str) -> list[Protocol]:
        return [protocol for protocol in self.protocols if protocol.change == change]

    def seconds_on(self, weekday: int) -> int:
        return sum(protocol.session_seconds or 0 for protocol in self.protocols if weekday in protocol.days)
