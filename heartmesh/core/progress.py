"""How long jobs say where they are."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called with the stage that is starting and the fraction of the job already done."""


def silent(stage: str, fraction: float) -> None:
    """The progress callback that reports nothing."""
