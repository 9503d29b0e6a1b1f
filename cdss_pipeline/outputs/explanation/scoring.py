"""Each protocol's score in its parts, and how it stands to the threshold."""

import numpy as np

from cdss_pipeline.arrays import DECIMALS, rounded
from cdss_pipeline.metrics.score import components
from cdss_pipeline.outputs.explanation.changes import LABELS
from cdss_pipeline.outputs.explanation.model import Explanation, Protocol
from cdss_pipeline.outputs.explanation.words import joined, prior_week, sentence
from cdss_pipeline.settings import Settings
from cdss_pipeline.warehouse.results import Record


def scored_protocols(scores: list[Record], names: dict[int, str], settings: Settings) -> list[Protocol]:
    """Best ranked first."""
    if not scores:
        return []
    metrics = (np.array([[row[metric] for row in scores]], float) for metric in LABELS)
    terms = np.vstack(components(*metrics, settings=settings)).T.tolist()
    order = np.lexsort(([row["protocol_id"] for row in scores], -rounded(np.array([row["score"] for row in scores]))))
    return [
        Protocol(
            row["protocol_id"],
            names[row["protocol_id"]],
            rank=rank,
            score=row["score"],
            usage=row["usage"],
            usage_week=row["usage_week"],
            metrics={metric: row[metric] for metric in LABELS},
            components=dict(zip(LABELS, terms[index], strict=True)),
        )
        for rank, index in enumerate(order, start=1)
        for row in [scores[index]]
    ]


def write_scoring(e: Explanation, settings: Settings) -> None:
    scored = [protocol for protocol in e.protocols if protocol.components]
    means = {metric: sum(p.components[metric] for p in scored) / (len(scored) or 1) for metric in LABELS}
    for protocol in scored:
        if protocol.change:
            parts = [_standing(protocol, e.threshold or 0, means), _missing(protocol, settings), _swap(e, protocol)]
            protocol.scoring = " ".join(filter(None, parts))


def _standing(protocol: Protocol, threshold: float, means: dict[str, float]) -> str:
    margin = round((protocol.score or 0) - threshold, DECIMALS)
    score, mean = f"{protocol.score:z.3f}", f"{threshold:z.3f}"
    if not margin:
        return f"Its score {score} equals the threshold."
    # The margin is the sum of the components' distances from their means, and the largest share decides.
    metric = protocol.deciding_component = max(LABELS, key=lambda m: (protocol.components[m] - means[m]) * margin)
    side = ("just " if score == mean else "") + ("above" if margin > 0 else "below")
    return (
        f"Its score {score} is {side} the threshold {mean}, mainly through {LABELS[metric]}, which adds "
        f"{protocol.components[metric]:z.3f} against a mean of {means[metric]:z.3f}."
    )


def _missing(protocol: Protocol, settings: Settings) -> str:
    missing = [metric for metric, value in protocol.metrics.items() if value is None]
    if not missing:
        return ""
    median = settings.missing_metrics == "patient_median" and any(protocol.components[m] for m in missing)
    verbs = "are missing and count" if len(missing) > 1 else "is missing and counts"
    stand_in = "the median of the patient’s games, or 0 if none has one" if median else "0"
    return sentence(f"{joined(LABELS[metric] for metric in missing)} {verbs} as {stand_in}")


def _swap(e: Explanation, protocol: Protocol) -> str:
    if protocol.reason == "aisn_min_one_swap":
        pins = ", but for those that an order keeps," * any(p.pinned and p.outcome for p in e.protocols)
        return (
            f"None of {prior_week(e.provisional)}’s games{pins} is below the threshold, so the one-swap rule applies."
        )
    for replaced in e.protocols:
        if replaced.protocol_id == protocol.replaces:
            return f"It was chosen for its similarity to “{replaced.name}” ({replaced.similarity:.2f}), not its score."
    return ""
