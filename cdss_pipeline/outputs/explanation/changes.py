"""A plain sentence for each protocol that came, went or stayed, led by what the patient did."""

from cdss_pipeline.assets.scores import METRICS
from cdss_pipeline.messages import counted
from cdss_pipeline.outputs.explanation.model import Explanation, Protocol
from cdss_pipeline.outputs.explanation.words import joined, long_day, prior_week, sentence
from cdss_pipeline.planning.substitutes import NEAREST

LABELS = {metric.name: label for metric, label in METRICS.items()}


def summary(e: Explanation) -> str:
    if e.branch in ("held", "paused"):
        return sentence(f"No plan is proposed. The patient is {e.branch}: {e.held_reason}")
    came, went, stayed = (len(e.changes(change)) for change in ("came", "went", "stayed"))
    if e.branch == "bootstrap":
        first = e.plan_start == e.start_date
        return f"{'The first plan' if first else 'A fresh plan'}, with {counted(came, 'game')}."
    counts = [f"{stayed} games stay" if stayed > 1 else f"{stayed or 'no'} game stays"]
    counts += [f"{came} {'is' if came == 1 else 'are'} new"] * bool(came)
    counts += [f"{went} {'goes' if went == 1 else 'go'}"] * bool(went)
    changes = sentence(joined(counts)) if came or went else f"The games are the same as {prior_week(e.provisional)}’s."
    return f"{_why_repeated(e)}, so nothing is swapped. {changes}" if e.branch == "repeat" else changes


def _why_repeated(e: Explanation) -> str:
    did, verb, when = e.last_week, "has been" if e.provisional else "was", prior_week(e.provisional)
    if did is None or did.played + did.extra:
        return f"None of {when}’s games that can still be offered {verb} played"
    return f"Nothing {verb} played {when}" if did.due else f"No session {verb} due {when}"


def write_sentences(e: Explanation) -> None:
    by_id = {protocol.protocol_id: protocol for protocol in e.protocols}
    for protocol in e.protocols:
        if protocol.change == "came":
            why = (
                _substitute(e, protocol, by_id[protocol.replaces])
                if protocol.replaces is not None
                else _added(e, protocol)
            )
            back = f"; it was stopped on {long_day(protocol.stopped_on)}" if protocol.stopped_on else ""
            again = f" Also proposed {prior_week(e.provisional)}, and not prescribed." * protocol.proposed_before
            protocol.sentence = sentence(why + back) + again
        elif protocol.change:
            why = _stayed(e, protocol) if protocol.change == "stayed" else _went(e, protocol)
            protocol.sentence = sentence("; ".join(filter(None, [_did(e, protocol), why])))


def _did(e: Explanation, protocol: Protocol) -> str:
    if not (did := protocol.last_week):
        return f"played {counted(protocol.usage_week, 'session')}" if protocol.components else ""
    told = did.told + " so far" * e.provisional
    cut_short = did.due and did.least == did.most and did.most < 100 * did.played / did.due - 5
    return f"{told}, {did.adherence} of the prescribed time" if cut_short else told


def _went(e: Explanation, protocol: Protocol) -> str:
    if protocol.outcome == "unavailable":
        return f"it is {protocol.barred}"
    if protocol.outcome == "stopped":
        when = f" on {long_day(protocol.stopped_on)}" if protocol.stopped_on else ""
        return f"its prescription was ended early{when}" + ", so it rests" * protocol.resting
    if protocol.outcome == "trimmed":
        room = f"the plan has room for {counted(len(e.plan), 'game')}"
        if protocol.pinned:
            return f"an order keeps it, but {room}, and other kept games rank higher"
        pins = "are kept by an order or " * any(other.pinned for other in e.plan)
        return f"{room}, and others {pins}rank higher"
    if protocol.reason == "aisn_min_one_swap":
        return "one game is changed each week, and this scores lowest of those that could be"
    return f"it scores below this patient’s average, mainly on {LABELS[protocol.deciding_component or '']}"


def _stayed(e: Explanation, protocol: Protocol) -> str:
    if protocol.pinned:
        return "an order keeps it"
    if protocol.reason == "no_substitute":
        return "it is due for a swap, but no other game is left to offer"
    return "it stays, as nothing is swapped" if e.branch == "repeat" else "it stays"


def _added(e: Explanation, protocol: Protocol) -> str:
    if protocol.pinned:
        return "an order keeps it in the plan"
    if not any(other.usage for other in e.protocols) and protocol.components["ppf"] == (protocol.score or 0) > 0:
        return "fills a free place, as one of the best matches to the patient’s assessment"
    return "fills a free place, as one of the best scoring games on offer"


def _substitute(e: Explanation, protocol: Protocol, replaced: Protocol) -> str:
    """Swaps choose in order of protocol id, each from what the earlier ones left."""
    pool = [p for p in e.protocols if p.components and not (p.outcome or p.pinned or p.resting)]
    left = [p for p in pool if p.replaces is None or p.replaces >= replaced.protocol_id]
    where = "left after the other swaps" if len(left) < len(pool) else "on offer"
    if not protocol.usage:
        alone = sum(not other.usage for other in left) == 1
        choice = f"the only untried game {where}" if alone else f"the most similar untried game {where}"
        return f"not played before: replaces “{replaced.name}” as {choice}"
    choice = f"the only game {where}"
    if len(left) > 1:
        group = f"{NEAREST} most similar" if len(left) > NEAREST else len(left)
        choice = f"the least played of the {group} games {where}, none of them untried"
    return f"played {counted(protocol.usage, 'time')} before: replaces “{replaced.name}” as {choice}"
