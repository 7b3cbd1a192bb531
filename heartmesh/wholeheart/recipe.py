"""Recipes: the sizes of the networks, and the phases and loss weights of their training."""

from dataclasses import dataclass
from typing import Any

from heartmesh.training.phases import Phase

SURFACE_LOSSES = {"chamfer", "normal", "edge", "face_normal", "laplacian"}
_LOSSES = {"locator", "border", "classes", "linear_vertices", "vertices", "volume", *SURFACE_LOSSES}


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
class BorderSizes:
    samples: int
    step_mm: float
    ring_mm: float
    width: int
    blocks: int


@dataclass(frozen=True)
class Recipe:
    locator: LocatorSizes
    frame: FrameSizes
    linear: LinearSizes
    flow: FlowSizes
    phases: list[Phase]
    border: BorderSizes | None = None

    @staticmethod
    def of(table: dict[str, Any]) -> "Recipe":
        recipe = Recipe(
            LocatorSizes(**table["locator"]),
            FrameSizes(**table["frame"]),
            LinearSizes(**table["linear"]),
            FlowSizes(**table["flow"]),
            [Phase(**phase) for phase in table["phases"]],
            BorderSizes(**table["border"]) if table.get("border") else None,
        )
        for phase in recipe.phases:
            phase.check(parts={"locator", "linear", "flow", *["border"] * bool(recipe.border)}, losses=_LOSSES)
        multiple = recipe.flow.stem_stride * 2 ** (len(recipe.flow.widths) - 1)
        if any(size % multiple for size in recipe.frame.shape):
            raise ValueError(f"the frame's shape must be a multiple of {multiple}")
        return recipe
