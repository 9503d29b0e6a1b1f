"""What a staging did, for people and for programs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from cdss_pipeline.outputs.staging.decision import Action, Obstacle
from cdss_pipeline.outputs.staging.trail import Entry


@dataclass(frozen=True)
class Outcome:
    week: date
    entries: Sequence[Entry]
    hazards: Mapping[str, str]
    overriding: bool

    def patients(self, *actions: Action) -> list[str]:
        return [entry.patient for entry in self.entries if entry.decision.action in actions]

    @property
    def counts(self) -> dict[str, int]:
        return {str(action): len(self.patients(action)) for action in Action} | {"hazards": len(self.hazards)}

    @property
    def notes(self) -> list[str]:
        """Where a clinician's work, or someone else's, stands in place of the plan."""
        return [_told(entry) for entry in self.entries if entry.note and not self._is_problem(entry)]

    @property
    def problems(self) -> list[str]:
        """What needs a person."""
        return [*(_told(entry) for entry in self.entries if self._is_problem(entry)), *self.hazards.values()]

    def _is_problem(self, entry: Entry) -> bool:
        obstacle = entry.decision.obstacle
        return obstacle == Obstacle.unlisted or (self.overriding and obstacle is not None)


def _told(entry: Entry) -> str:
    return f"Patient {entry.patient}: {entry.note}"
