"""What to do for one patient's week. Nothing here touches a database."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from enum import StrEnum

from cdss_pipeline.outputs.staging.rows import REJECTED, Row, Terms, span_of
from cdss_pipeline.weeks import ONE_WEEK


class Action(StrEnum):
    written = "written"
    replaced = "replaced"
    withdrawn = "withdrawn"
    unchanged = "unchanged"
    left = "left"
    refused = "refused"
    no_plan = "no_plan"
    ended = "ended"


class Obstacle(StrEnum):
    reviewed = "reviewed"
    edited = "edited"
    deleted = "deleted"
    foreign = "foreign"
    overlap = "overlap"
    unlisted = "unlisted"


@dataclass(frozen=True)
class Write:
    """An earlier staging that changed the patient's rows. A withdrawal wrote none."""

    staging: int
    here: bool
    """Whether it went to this database."""
    committed: bool | None
    first_metric_id: int | None
    written: list[Row] = field(default_factory=list)
    removed: list[Row] = field(default_factory=list)


@dataclass
class Case:
    """What the home knows of a patient's week."""

    week: date
    revision: int
    plan_id: str | None
    plan: list[Terms] = field(default_factory=list)
    own_ids: set[str] = field(default_factory=set)
    """Each `RECOMMENDATION_ID` that stands for one of the week's revisions."""
    writes: list[Write] = field(default_factory=list)
    unrecorded: dict[str, list[Terms]] = field(default_factory=dict)
    """By `plan_id`, the plans of release 0.1.0, which kept no record of what it staged."""


@dataclass(frozen=True)
class Found:
    """What the database has for the patient."""

    rows: Sequence[Row]
    metrics: Mapping[int, str]
    """For each plan with metrics in the week, the id of the first, and its `RECOMMENDATION_ID`."""
    listed: bool


@dataclass(frozen=True)
class Decision:
    action: Action
    rows: Sequence[Row] = ()
    """The rows that stand for the patient's week, or in its way."""
    obstacle: Obstacle | None = None
    overridden: bool = False

    @property
    def writes(self) -> bool:
        return self.action in (Action.written, Action.replaced)

    @property
    def removes(self) -> Sequence[Row]:
        return self.rows if self.action in (Action.replaced, Action.withdrawn) else ()


def took_effect(write: Write, case: Case, found: Found) -> bool:
    """Where a staging was cut off, its metrics tell: they were committed with its rows, and no clinician edits them."""
    if write.committed is not None:
        return write.committed
    if write.written:
        has_its_metrics = found.metrics.get(write.first_metric_id or 0) in case.own_ids
        return has_its_metrics or not set(write.written).isdisjoint(found.rows)
    return case.own_ids.isdisjoint(found.metrics.values()) and set(write.removed).isdisjoint(found.rows)


def decide(case: Case, found: Found, today: date, *, override: bool) -> Decision:
    decision = _decide(case, found, case.plan if found.listed else [], today, override=override)
    if case.plan and not found.listed and span_of(case.plan).last >= today:
        action = Action.withdrawn if decision.removes else Action.refused
        return replace(decision, action=action, obstacle=Obstacle.unlisted)
    return decision


def _decide(case: Case, found: Found, plan: Sequence[Terms], today: date, *, override: bool) -> Decision:
    writes = [write for write in case.writes if write.here and took_effect(write, case, found)]
    last_written = writes[-1].written if writes else []
    rows = _concerned(case, found.rows, last_written)
    if everything := [*plan, *(row.terms for row in rows)]:
        if span_of(everything).last < today:
            return Decision(Action.ended, rows)
    else:
        return Decision(Action.no_plan)

    if Counter(row.terms for row in rows) == Counter(plan) and all(row.status != REJECTED for row in rows):
        return Decision(Action.unchanged, rows)
    obstacle = _obstacle(case, found, rows, last_written)
    if obstacle and not (override and all(row.pending for row in rows)):
        return Decision(Action.left, rows, obstacle)
    action = Action.withdrawn if not plan else Action.replaced if rows else Action.written
    return Decision(action, rows, overridden=bool(obstacle))


def _concerned(case: Case, rows: Sequence[Row], last_written: Sequence[Row]) -> list[Row]:
    """The rows that were staged for this week, and any that share a day with those or with the plan."""
    staged = [row.terms for row in last_written] or [
        row.terms
        for row in rows
        if row.recommendation_id in case.own_ids and case.week <= row.terms.span.first < case.week + ONE_WEEK
    ]
    spans = [span_of(terms) for terms in (case.plan, staged) if terms]
    own_rows = {(row.row_id, row.recommendation_id) for row in last_written}
    return [
        row
        for row in rows
        if (row.row_id, row.recommendation_id) in own_rows
        or (any(map(row.terms.span.overlaps, spans)) and not _rejected_earlier(row, case.week))
    ]


def _rejected_earlier(row: Row, week: date) -> bool:
    """It prescribes nothing, and was no verdict on this week."""
    return row.status == REJECTED and row.terms.span.first < week


def _obstacle(case: Case, found: Found, rows: Sequence[Row], last_written: Sequence[Row]) -> Obstacle | None:
    """Why the rows are not this home's to replace, if they are not."""
    if not rows:
        # The metrics outlive deleted rows, and also tell of a staging that a restored home has no record of.
        was_staged = last_written or not case.own_ids.isdisjoint(found.metrics.values())
        return Obstacle.deleted if was_staged else None
    if _as_written(case, rows):
        return None
    if last_written and not {row.row_id for row in last_written}.isdisjoint(row.row_id for row in rows):
        return Obstacle.edited if all(row.pending for row in rows) else Obstacle.reviewed
    if case.plan and span_of(row.terms for row in rows).first != span_of(case.plan).first:
        return Obstacle.overlap
    return Obstacle.foreign if all(row.pending for row in rows) else Obstacle.reviewed


def _as_written(case: Case, rows: Sequence[Row]) -> bool:
    if any(set(rows) == set(write.written) for write in case.writes):
        return True
    plan_id = rows[0].recommendation_id or ""
    return (
        not case.writes
        and all(row.pending and row.recommendation_id == plan_id for row in rows)
        and Counter(row.terms for row in rows) == Counter(case.unrecorded.get(plan_id, ()))
    )
