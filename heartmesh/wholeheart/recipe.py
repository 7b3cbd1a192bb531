"""Recipes: the sizes of the networks, and the phases and loss weights of their training."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from heartmesh.core.errors import Refusal
from heartmesh.training.phases import Phase

SURFACE_LOSSES = {"chamfer", "normal", "edge", "face_normal", "laplacian"}
_LOSSES = {"locator", "classes", "linear_vertices", "vertices", "volume", *SURFACE_LOSSES}


@dataclass(frozen=True)
class LocatorSizes:
    size: int
    spacing_mm: float
    widths: list[int]


@dataclass(frozen=True)
class FrameSizes:
    shape: list[int]
    spacing_mm: float


@dataclass(frozen=True)
class LinearSizes:
    pooling: int
    widths: list[int]
    hidden: int


@dataclass(frozen=True)
class FlowSizes:
    stem_stride: int
    widths: list[int]
    finest_stride: int
    steps: int
    clip: float


@dataclass(frozen=True)
class Recipe:
    locator: LocatorSizes
    frame: FrameSizes
    linear: LinearSizes
    flow: FlowSizes
    phases: list[Phase]

    @staticmethod
    def of(table: dict[str, Any]) -> "Recipe":
        return Recipe(
            LocatorSizes(**table["locator"]),
            FrameSizes(**table["frame"]),
            LinearSizes(**table["linear"]),
            FlowSizes(**table["flow"]),
            [Phase(**phase) for phase in table["phases"]],
        )


def read_recipe(path: Path) -> Recipe:
    try:
        recipe = Recipe.of(tomllib.loads(path.read_text(encoding="utf-8-sig")))
        for phase in recipe.phases:
            unknown = (set(phase.losses) - _LOSSES) | (set(phase.trains) - {"locator", "linear", "flow"})
            if unknown := unknown | ({phase.schedule} - {"cosine", "plateau"}):
                raise ValueError(f"unknown name '{min(unknown)}' in phase '{phase.name}'")
        multiple = recipe.flow.stem_stride * 2 ** (len(recipe.flow.widths) - 1)
        if any(size % multiple for size in recipe.frame.shape):
            raise ValueError(f"the frame's shape must be a multiple of {multiple}")
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise Refusal(f"The recipe {path} cannot be used: {error}.", "Start from a recipe in Resources.") from error
    return recipe
