"""What needs a clinician's attention about a patient."""

from dataclasses import dataclass

from cdss_pipeline.assets.patient_weeks import LOAD_CHANGE_PERCENT
from cdss_pipeline.messages import counted
from cdss_pipeline.outputs.explanation.activity import Fortnight
from cdss_pipeline.outputs.explanation.breaches import Breaches
from cdss_pipeline.outputs.explanation.words import joined, minutes, prior_week, short_day
from cdss_pipeline.planning.outcomes import FLAGS
from cdss_pipeline.warehouse.results import Record

IDLE_DAYS = 3
ADHERENCE_FALL = 15  # Points, between the whole percentages that are shown.
LOW_ADHERENCE = 60
OLD_ASSESSMENT_DAYS = 56
NEEDS_ATTENTION = 10  # A less urgent concern is only for information.

# In plain words: each flag's title, and its detail where the flag's own description would not do.
_FLAGS = {
    "few_protocols": ("Few games", "fewer games could be offered than the dose calls for"),
    "no_prior_plan": ("Fresh start", "no game that can be offered was prescribed {when}"),
    "weak_fit": ("Weak match", "the assessment shows no deficit, or has under half of its scores"),
    "was_stopped": ("Stopped game returns", "a game that a clinician stopped is proposed again"),
    "all_stopped": ("All stopped", "{when}’s prescriptions were all ended early, and no order pauses therapy"),
    "rejected_rows": ("Unreadable sessions", None),
}


@dataclass(frozen=True, slots=True)
class Concern:
    title: str
    detail: str
    urgency: int

    @property
    def tone(self) -> str:
        return "stop" if self.title == "Held" else "warn" if self.urgency >= NEEDS_ATTENTION else "quiet"


def concerns(row: Record, did: Fortnight | None, broken: Breaches, *, so_far: bool) -> list[Concern]:
    """Of a row of `shown`, the most urgent first. `did` is None if the revision's input was not kept."""
    found = [_flag(flag, row, prior_week(so_far)) for flag in row["flags"]] + _of_breaches(broken)
    if row["branch"] == "held":
        found.append(Concern("Held", row["reason"], 1000))
    elif row["branch"] == "paused":
        found.append(Concern("Paused", row["reason"], 5))
    if did and row["branch"] != "paused":
        found += _of_activity(did, " so far" * so_far)
    if row["assessed_on"] and (age := (row["plan_start"] - row["assessed_on"]).days) > OLD_ASSESSMENT_DAYS:
        found.append(Concern("Old assessment", f"{age} days before this plan", 1))
    if row["ends_enrolment"]:
        found.append(Concern("Enrolment ends", f"on {short_day(row['plan_end'])}", 2))
    return sorted(found, key=lambda concern: -concern.urgency)


def _of_breaches(broken: Breaches) -> list[Concern]:
    against = ["sessions on days that are off"] * broken.on_days_off + broken.over_the_dose
    found = {"Excluded game prescribed": broken.excluded, "Prescribed against an order": against}
    when = f", as of {short_day(broken.as_of)}" if broken.as_of else ""
    return [Concern(title, joined(details) + when, 500) for title, details in found.items() if details]


def _of_activity(did: Fortnight, so_far: str) -> list[Concern]:
    now, before, found = did.last_week, did.week_before, []
    if now.due and not now.played + now.extra:
        title = "Nothing played yet" if so_far else "Skipped week"
        return [Concern(title, f"{now.told}{so_far}", 50)]
    if did.idle_days >= IDLE_DAYS:
        found.append(Concern("Inactive", f"nothing played on the last {counted(did.idle_days, 'therapy day')}", 30))
    # With blank adherence, a concern is raised only if it holds whatever the blanks hide.
    if now.due and before.due and before.least - now.most >= ADHERENCE_FALL:
        was = _share(before.least, "at least", before.least == before.most)
        found.append(
            Concern("Falling adherence", f"from {was} to {_share(now.most, 'at most', now.least == now.most)}", 20)
        )
    elif now.due and now.most < LOW_ADHERENCE:
        again = f", and under {LOW_ADHERENCE}% the week before" * bool(before.due and before.most < LOW_ADHERENCE)
        share = _share(now.most, "at most", now.least == now.most)
        found.append(Concern("Low adherence", f"played {share} of the prescribed time{so_far}{again}", 15))
    return found


def _share(percent: int, bound: str, exact: bool) -> str:
    return f"{percent}%" if exact else f"{bound} {percent}%"


def _flag(flag: str, row: Record, when: str) -> Concern:
    planned, prior = row["planned_minutes"], row["prior_minutes"]
    if flag in ("load_increase", "reduced_dose"):
        if row["input_id"] is None:  # Release 0.1.0 counted sessions.
            return Concern("More therapy", "more sessions than last week’s prescriptions", 100)
        change = f"{minutes(planned)} minutes a week, against {minutes(prior)} last prescribed"
        if flag == "load_increase":
            more = round(100 * planned, 6) > round((100 + LOAD_CHANGE_PERCENT) * prior, 6)
            return Concern("More therapy", change if more else "the plan uses a weekday that was left free", 100)
        if round(100 * planned, 6) < round((100 - LOAD_CHANGE_PERCENT) * prior, 6):
            return Concern("Less therapy", change, 100)
        return Concern("Below standard dose", f"{minutes(planned)} minutes a week, with no order for it", 3)
    title, detail = _FLAGS.get(flag, ("Flagged", None))
    return Concern(title, detail.format(when=when) if detail else FLAGS[flag], 100)
