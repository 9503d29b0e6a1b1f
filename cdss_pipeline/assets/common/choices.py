"""What each plan has to choose from, as plans × protocols."""

from dataclasses import dataclass

from cdss_pipeline.arrays import Floats, Ints, Mask
from cdss_pipeline.assets.holds import available, holds
from cdss_pipeline.assets.prior_plans import prior_plans
from cdss_pipeline.assets.scores import scores
from cdss_pipeline.assets.stopped_protocols import stopped_protocols
from cdss_pipeline.assets.weekly_doses import pins, weekly_doses
from cdss_pipeline.engine.batch import Batch
from cdss_pipeline.planning.swap import branches

CHOICES_COME_FROM = (holds, scores, prior_plans, stopped_protocols, weekly_doses)


@dataclass(frozen=True)
class Choices:
    scores: Floats
    prior: Mask
    stopped: Mask
    pinned: Mask
    pool: Mask
    size: Ints
    """For each plan, as is the branch."""
    branch: Ints


def choices(batch: Batch) -> Choices:
    return batch.remembered(scores, lambda: _read(batch), "choices")


def _read(batch: Batch) -> Choices:
    scored, prescribed = batch.read(scores), batch.read(prior_plans)
    prior, pinned = prescribed.present & available(batch), pins(batch) & available(batch)
    return Choices(
        scores=scored["score"],
        prior=prior,
        stopped=prior & prescribed["stopped"],
        pinned=pinned,
        pool=available(batch) & ~prior & ~pinned & ~batch.read(stopped_protocols)["resting"],
        size=batch.read(weekly_doses)["protocols"],
        branch=branches(prior=prior, performed=scored["usage_week"] > 0, settings=batch.settings),
    )
