"""What the training loop is told: its phases and its budget."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Phase:
    """A stretch of training. Parts of the network that are not in `trains` stay frozen."""

    name: str
    trains: list[str]
    share: float
    learning_rate: float
    schedule: Literal["cosine", "plateau"]
    losses: dict[str, float]


@dataclass(frozen=True)
class Budget:
    """Training ends at whichever limit comes first. A run that `steps` alone limits repeats exactly on the CPU."""

    minutes: float | None = None
    steps: int | None = None

    def used(self, seconds: float, steps: int) -> float:
        return max(seconds / 60 / self.minutes if self.minutes else 0, steps / self.steps if self.steps else 0)
