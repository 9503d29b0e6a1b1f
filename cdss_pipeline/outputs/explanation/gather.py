"""Gathering some patients' rows into explanations."""

from collections.abc import Sequence
from datetime import date, timedelta

from cdss_pipeline.outputs.explanation import dose
from cdss_pipeline.outputs.explanation.activity import NOTHING, Fortnight, fortnights, in_detail
from cdss_pipeline.outputs.explanation.breaches import Breaches, breaches
from cdss_pipeline.outputs.explanation.changes import summary, write_sentences
from cdss_pipeline.outputs.explanation.concerns import concerns
from cdss_pipeline.outputs.explanation.facts import Facts, facts_of
from cdss_pipeline.outputs.explanation.model import Explanation, Protocol
from cdss_pipeline.outputs.explanation.revisions import notices, proposed_last_week, require, run_failed
from cdss_pipeline.outputs.explanation.scoring import scored_protocols, write_scoring
from cdss_pipeline.outputs.explanation.shown import Shown, settings_of
from cdss_pipeline.outputs.explanation.to_do import to_do
from cdss_pipeline.planning.outcomes import FLAGS
from cdss_pipeline.warehouse.results import Results

_COPIED = (
    *("week", "patient_id", "plan_id", "plan_start", "plan_end", "first_of_week", "start_date", "branch", "threshold"),
    *("assessed_on", "session_seconds", "prior_sessions", "prior_minutes", "planned_minutes"),
    *("revision", "latest_revision"),
)


def explain_one(
    results: Results, week: date, patient: str, *, revision: int | None = None, as_issued: bool = False
) -> Explanation:
    shown = Shown(results, week, revision=revision, as_issued=as_issued, patients=[patient])
    (e,) = explain(shown, [patient])
    e.notices[:0] = map(run_failed, shown.failed_weeks())
    return e


def explain(shown: Shown, patients: Sequence[str]) -> list[Explanation]:
    require(shown, patients)
    facts = facts_of(shown, patients)
    activity, (by_protocol, by_day) = fortnights(shown, patients), in_detail(shown, patients)
    proposed, said = proposed_last_week(shown, patients), notices(shown, patients)
    broken, explanations = breaches(shown, patients), []
    for patient in patients:
        own = facts[patient]
        did = activity.get(patient, Fortnight()) if own.row["input_id"] is not None else None
        e = _outline(own, did, broken[patient], provisional=bool(shown.preview))
        e.notices = said[patient]
        for protocol in e.protocols:
            protocol.proposed_before = protocol.change == "came" and protocol.protocol_id in proposed[patient]
            if did and protocol.outcome:
                protocol.last_week = by_protocol.get((patient, protocol.protocol_id), NOTHING)
        if did:
            until = min(e.plan_start, shown.preview.day + timedelta(days=1)) if shown.preview else e.plan_start
            days = (e.plan_start - timedelta(days=back) for back in range(14, 0, -1))
            e.recent_days = [(day, by_day.get((patient, day), NOTHING)) for day in days if e.start_date <= day < until]
        write_scoring(e, settings_of(own.row))
        write_sentences(e)
        e.summary = summary(e)
        e.to_do = to_do(e, own.orders, sorted({row["day"] for row in own.prescribed_off}))
        explanations.append(e)
    return explanations


def _outline(own: Facts, did: Fortnight | None, broken: Breaches, *, provisional: bool) -> Explanation:
    row = own.row
    start: date = row["plan_start"]
    e = Explanation(
        **{name: row[name] for name in _COPIED},
        held_reason=row["reason"],
        flags={flag: FLAGS[flag] for flag in row["flags"]},
        input_kept=did is not None,
        provisional=provisional,
        concerns=concerns(row, did, broken, so_far=provisional),
        breaches=broken,
        protocols=_protocols(own),
        applying_days=sorted((start.weekday() + n) % 7 for n in range((row["plan_end"] - start).days + 1)),
        last_week=did.last_week if did else None,
        last_session=own.last_session[0]["day"] if own.last_session else None,
        dose=dose.cite(own.orders, own.names, start if row["plan_id"] else None),
        dose_prescriptions=[
            {"name": own.names[each["protocol_id"]], **{key: each[key] for key in each if key != "patient_id"}}
            for each in own.dose_prescriptions
        ],
    )
    if own.doses and e.plan_id:
        e.dose_week = own.doses[0]["dose_week"]
        e.dose.insert(0, dose.source(own.doses[0]))
    e.sessions = sum(day in e.applying_days for protocol in e.protocols for day in protocol.days)
    e.minutes = sum(map(e.seconds_on, e.applying_days)) / 60
    return e


def _protocols(own: Facts) -> list[Protocol]:
    protocols = {each.protocol_id: each for each in scored_protocols(own.scores, own.names, settings_of(own.row))}
    if not protocols:
        return []

    def protocol(key: int) -> Protocol:
        if key not in protocols:
            protocols[key] = _unavailable(key, own)
        return protocols[key]

    for row in own.plan:
        each = protocol(row["protocol_id"])
        each.change, each.days, each.replaces = "came", row["days"], row["replaces"]
        each.session_seconds = row["session_seconds"]
    for row in own.decisions:
        each = protocol(row["protocol_id"])
        each.change = "stayed" if row["outcome"] == "kept" else "went"
        each.outcome, each.reason, each.prior_days = row["outcome"], row["reason"], row["prior_days"]
        each.substitute, each.similarity = row["substitute"], row["similarity"]
        each.prior_seconds, each.still_prescribed = row["prior_seconds"], bool(row["still_prescribed"])
    for order in own.orders:
        for key in order["keep"]:
            protocol(key).pinned = True
    for row in own.stopped:
        if stopped := protocols.get(row["protocol_id"]):
            stopped.stopped_on, stopped.resting = row["stopped_on"], row["resting"]
    return list(protocols.values())


def _unavailable(key: int, own: Facts) -> Protocol:
    exclusions = [row for row in own.exclusions if row["protocol_id"] == key]
    excluded = bool(exclusions) or key in own.row["excluded"]
    if excluded:
        reasons = "; ".join(sorted({row["reason"] for row in exclusions if row["reason"]}))
        barred = "excluded for this patient" + f" ({reasons})" * bool(reasons)
    elif own.row["input_id"] is None:
        barred = "not among the games that may be proposed"
    else:
        barred = "not on the list of allowed games" if key in own.names else "not in the catalogue"
    return Protocol(key, own.names[key], barred=barred, excluded=excluded)
