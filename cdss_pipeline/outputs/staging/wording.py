"""A sentence for each patient whose plan is not staged."""

import shlex
from collections import Counter
from collections.abc import Iterable, Sequence

from cdss_pipeline.messages import listed
from cdss_pipeline.outputs.staging.decision import Case, Decision, Obstacle
from cdss_pipeline.outputs.staging.rows import REJECTED, Terms, span_of


def note(patient: str, case: Case, decision: Decision) -> str | None:
    if not decision.obstacle:
        return None
    if decision.obstacle == Obstacle.unlisted:
        return "clinical_trials does not list them with RECOMMEND = 1, so they get no plan. Correct it if they should."
    rows = decision.rows
    statuses = Counter((row.status or "of no status").lower() for row in rows)
    counts = ", ".join(f"{count} {status}" for status, count in sorted(statuses.items()))
    terms = [row.terms for row in rows]
    sentences = [
        {
            Obstacle.deleted: "the staged rows were deleted, which counts as a rejection.",
            Obstacle.edited: "the staged rows were edited, so they stay.",
            Obstacle.reviewed: f"a clinician has reviewed the staged rows ({counts}), so they stay.",
            Obstacle.foreign: "pending rows that this home has no record of writing are there, so they stay.",
            Obstacle.overlap: f"rows for {span_of(terms) if terms else ''} ({counts}) overlap the plan, so it is not "
            "staged. If weeks start on each patient's enrolment weekday, as in ai_cdss, set `week_anchor: enrolment`.",
        }[decision.obstacle]
    ]
    if not case.plan:
        sentences.append("There is no plan now.")
    elif decision.obstacle != Obstacle.overlap and any(row.status != REJECTED for row in rows):
        sentences.append(_difference([row.terms for row in rows if row.status != REJECTED], case.plan))
    if all(row.pending for row in rows):
        command = f"cdss stage --week {case.week} --patient {shlex.quote(patient)} --replace"
        sentences.append(f"To {'stage the plan' if case.plan else 'withdraw them'} all the same: {command}")
    return " ".join(sentences)


def sessions(terms: Iterable[Terms]) -> list[str]:
    return sorted(f"{each.protocol_id} {(each.weekday or 'on no day').capitalize()}" for each in terms)


def _difference(staged: Sequence[Terms], plan: Sequence[Terms]) -> str:
    old, new = Counter(sessions(staged)), Counter(sessions(plan))
    changes = [
        f"{verb} {listed(days.elements(), most=12)}"
        for verb, days in (("adds", new - old), ("drops", old - new))
        if days
    ]
    planned = {(each.protocol_id, each.weekday): each.seconds for each in plan}
    lengths = {
        f"{seconds:g} s for {each.seconds or 0:g} s"
        for each in staged
        if (seconds := planned.get((each.protocol_id, each.weekday))) and seconds != each.seconds
    }
    if lengths:
        changes.append(f"has sessions of {listed(sorted(lengths))}")
    if {each.span for each in staged} != {span_of(plan)}:
        changes.append(f"runs from {span_of(plan)}")
    return f"Against them, the plan {'; '.join(changes) or 'has the same sessions'}."
