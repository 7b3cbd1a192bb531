"""What the training loop is told: its phases and its budget."""

from dataclasses import dataclass, field
from typing import Literal

from heartmesh.core.errors import Refusal


@dataclass(frozen=True)
class Phase:
    """A stretch of training. Parts of the network that are not in `trains` stay frozen."""

    name: str
    trains: list[str]
    share: float
    learning_rate: float
    schedule: Literal["cosine", "plateau"]
    losses: dict[str, float]
    rising: dict[str, float] = field(default_factory=dict)

    def weights(self, through: float) -> dict[str, float]:
        """Each loss's weight. One in `rising` starts at that share of it, and rises steadily over the first half."""
        return {name: full * self.rising.get(name, 1) ** max(1 - 2 * through, 0) for name, full in self.losses.items()}

    def check(self, parts: set[str], losses: set[str]) -> None:
        unknown = ({*self.losses, *self.rising} - losses) | (set(self.trains) - parts)
        if unknown := unknown | ({self.schedule} - {"cosine", "plateau"}):
            raise ValueError(f"unknown name '{min(unknown)}' in phase '{self.name}'")


@dataclass(frozen=True)
class Budget:
    """Training ends at whichever limit comes first. A run that `steps` alone limits repeats exactly on the CPU.

    `batch` is the samples of a step, over all ranks. By default each rank takes one.
    """

    minutes: float | None = None
    steps: int | None = None
    batch: int | None = None

    def used(self, seconds: float, steps: int) -> float:
        return max(seconds / 60 / self.minutes if self.minutes else 0, steps / self.steps if self.steps else 0)


def choose_phases(phases: list[Phase], name: str | None) -> list[Phase]:
    if chosen := [phase for phase in phases if name in (None, phase.name)]:
        return chosen
    raise Refusal(f"The recipe has no phase '{name}'.", f"Choose one of: {', '.join(each.name for each in phases)}.")
