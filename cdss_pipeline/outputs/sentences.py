"""The plain sentences of an explanation."""

from dataclasses import dataclass, field

from cdss_pipeline.arrays import DECIMALS
from cdss_pipeline.messages import counted
from cdss_pipeline.planning.substitutes import NEAREST
from cdss_pipeline.settings import Settings
from cdss_pipeline.warehouse.results import Record

METRICS = {"recent_adherence": "recent adherence", "delta_dm": "difficulty trend", "ppf": "fit"}


@dataclass
class Protocol:
    protocol_id: int
    name: str
    change: str | None = None
    """`came`, `went` or `stayed`; None if it is in neither the prior plan nor this one."""
    sentence: str | None = None
    days: list[int] = field(default_factory=list)
    prior_days: list[int] = field(default_factory=list)
    rank: int | None = None
    score: float | None = None
    metrics: dict[str, float | None] = field(default_factory=dict)
    components: dict[str, float] = field(default_factory=dict)
    """The weighted terms, which sum to the score."""
    deciding_component: str | None = None
    usage: int = 0
    outcome: str | None = None
    reason: str | None = None
    substitute: int | None = None
    similarity: float | None = None
    replaces: int | None = None

    @property
    def label(self) -> str:
        return f"{self.protocol_id} {self.name}"


def summary(week: Record, protocols: list[Protocol]) -> str:
    if week["reason"]:
        return f"No plan is proposed. The patient is held: {week['reason']}."
    came, went, stayed = (sum(p.change == change for p in protocols) for change in ("came", "went", "stayed"))
    if week["branch"] == "bootstrap":
        why = "This is the first plan" if week["plan_start"] == week["start_date"] else "There is no prior plan"
        return f"{why}, so it has the {counted(came, 'best scoring protocol')}."
    changes = f"{counted(stayed, 'protocol')} stayed, {came} came and {went} went."
    if week["branch"] == "repeat":
        return f"None of the prior plan was performed in the prior week, so it is repeated without swaps. {changes}"
    return changes


class Writer:
    """Gives a sentence to each protocol that came, went or stayed."""

    def __init__(
        self,
        week: Record,
        protocols: list[Protocol],
        exclusions: dict[int, str | None],
        catalogue: set[int],
        settings: Settings,
    ) -> None:
        self.week, self.exclusions, self.catalogue, self.settings = week, exclusions, catalogue, settings
        self.protocols = {protocol.protocol_id: protocol for protocol in protocols}
        self.scored = [protocol for protocol in protocols if protocol.components]
        self.means = {
            metric: sum(protocol.components[metric] for protocol in self.scored) / (len(self.scored) or 1)
            for metric in METRICS
        }

    def write(self) -> None:
        for protocol in self.protocols.values():
            if protocol.change and protocol.components:
                parts = [self._decision(protocol), self._standing(protocol), self._missing(protocol)]
                protocol.sentence = " ".join(filter(None, parts))
            elif protocol.change:
                protocol.sentence = self._unavailable(protocol.protocol_id)

    def _decision(self, protocol: Protocol) -> str:
        rank = f"{protocol.rank} of {len(self.scored)}"
        if protocol.replaces is not None:
            replaced = self.protocols[protocol.replaces]
            similarity = f"similarity {replaced.similarity:.2f}"
            if not protocol.usage:
                return f"Replaces {replaced.label}, as the most similar free protocol never yet played ({similarity})."
            return (
                f"Replaces {replaced.label}. Every free protocol has been played, and of the {NEAREST} most similar "
                f"this is the least used ({counted(protocol.usage, 'session')}, {similarity})."
            )
        if protocol.change == "came":
            return f"Fills the plan, as one of the best ranked free protocols (rank {rank})."
        if protocol.substitute is not None:
            swap = f"Swapped for {self.protocols[protocol.substitute].label}"
            if protocol.reason == "aisn_min_one_swap":
                return f"{swap}. The one-swap rule forced this: none was below the threshold, and it scored lowest."
            return f"{swap}."
        if protocol.outcome == "stopped":
            return "Dropped, because a clinician ended its prescription before the others'."
        if protocol.outcome == "trimmed":
            size = counted(self.settings.protocols_per_week, "protocol")
            return f"Dropped, because a plan has {size} and it ranks {rank}."
        if protocol.reason == "no_substitute":
            forced = "" if self._margin(protocol) < 0 else " under the one-swap rule"
            return f"Due for a swap{forced}, but kept because no substitute is left."
        return "Kept, because a skipped week is repeated." if self.week["branch"] == "repeat" else "Kept."

    def _margin(self, protocol: Protocol) -> float:
        return float(round(protocol.score - self.week["threshold"], DECIMALS))

    def _standing(self, protocol: Protocol) -> str:
        margin, score, threshold = self._margin(protocol), f"{protocol.score:z.3f}", f"{self.week['threshold']:z.3f}"
        if not margin:
            return f"Its score {score} equals the threshold."
        # The margin is the sum of the components' distances from their means, and the largest share decides.
        metric = max(METRICS, key=lambda name: (protocol.components[name] - self.means[name]) * margin)
        protocol.deciding_component = metric
        side = ("just " if score == threshold else "") + ("above" if margin > 0 else "below")
        return (
            f"Its score {score} is {side} the threshold {threshold}, mainly through {METRICS[metric]}, which adds "
            f"{protocol.components[metric]:z.3f} against a mean of {self.means[metric]:z.3f}."
        )

    def _missing(self, protocol: Protocol) -> str:
        missing = [metric for metric, value in protocol.metrics.items() if value is None]
        if not missing:
            return ""
        median = self.settings.missing_metrics == "patient_median" and any(protocol.components[m] for m in missing)
        names = " and ".join(METRICS[metric] for metric in missing).capitalize()
        verbs = "are missing and count" if len(missing) > 1 else "is missing and counts"
        return f"{names} {verbs} as {'the median of the patient’s protocols' if median else '0'}."

    def _unavailable(self, protocol_id: int) -> str:
        if protocol_id in self.exclusions:
            reason = self.exclusions[protocol_id]
            return "Dropped, because it is excluded for this patient" + (f": {reason}." if reason else ".")
        return (
            f"Dropped, because it is not {'on the whitelist' if protocol_id in self.catalogue else 'in the catalogue'}."
        )
