"""Contours on the slices of a cine study."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from heartmesh.core.errors import Refusal
from heartmesh.core.volume import Array

MAX_FRAMES, MAX_SLICES = 500, 200


class Kind(IntEnum):
    """What a point lies on. `LV_OPENING` is the pool's edge where no muscle lines it: a valve, or thin tissue."""

    LV_ENDO = 0
    LV_EPI = 1
    SEPTUM = 2
    RV_FREE_WALL = 3
    RV_ENDO = 4
    LV_OPENING = 5
    RV_EPI = 6
    MITRAL_VALVE = 7
    AORTIC_VALVE = 8
    TRICUSPID_VALVE = 9
    PULMONARY_VALVE = 10
    RV_INSERTION = 11


LV_POOL = (Kind.LV_ENDO, Kind.LV_OPENING)
LV_OUTLINE = (Kind.LV_EPI, Kind.SEPTUM)
RV_POOL = (Kind.RV_FREE_WALL, Kind.RV_ENDO)


@dataclass(frozen=True)
class Slice:
    """A plane as the scanner recorded it. Parallel slices of one stack share a `view`."""

    name: str
    view: str
    origin: Array
    normal: Array


@dataclass(frozen=True)
class Contours:
    """One frame's points in LPS millimetres, each with its `Kind`, slice number and weight."""

    points: Array
    kinds: Array
    slices: Array
    weights: Array

    def __getitem__(self, chosen: Array) -> "Contours":
        return Contours(self.points[chosen], self.kinds[chosen], self.slices[chosen], self.weights[chosen])

    def of(self, *kinds: Kind) -> "Contours":
        return self[np.isin(self.kinds, kinds)]

    def moved(self, matrices: Array) -> "Contours":
        """Under one 4x4 matrix, or one for each slice."""
        each = matrices if matrices.ndim == 2 else matrices[self.slices]
        points = (each[..., :3, :3] @ self.points[..., None])[..., 0] + each[..., :3, 3]
        return Contours(points, self.kinds, self.slices, self.weights)

    def thinned(self, cell_mm: float) -> "Contours":
        """The most central point of each kind and slice in each cell, whatever their order and density."""
        if not len(self.points):
            return self
        cells = np.floor((self.points - self.points.mean(0)) / cell_mm).astype(np.int64) + 2048
        keys = (((self.slices.astype(np.int64) * 16 + self.kinds) * 4096 + cells[:, 0]) * 4096 + cells[:, 1]) * 4096
        _, group, counts = np.unique(keys + cells[:, 2], return_inverse=True, return_counts=True)
        centres = np.stack([np.bincount(group, column) for column in self.points.T], axis=1) / counts[:, None]
        # Evenly spaced points tie for the centre. The nudge settles that, or a header's rounding would.
        off_centre = ((self.points - centres[group] - [0.031, 0.017, 0.007]) ** 2).sum(1)
        return self[np.lexsort((off_centre, group))[np.cumsum(counts) - counts]]


@dataclass(frozen=True)
class Study:
    """`slices` includes a stack's empty ones, which show where the heart ends. `notes` go into the report."""

    slices: list[Slice]
    frames: list[Contours]
    notes: tuple[str, ...] = ()

    def stack(self) -> list[int]:
        """The slices of the largest parallel set, in order along their normal. Empty if no two are parallel."""
        normals = np.array([each.normal for each in self.slices])
        parallel = np.abs(normals @ normals.T) > 0.995
        members = np.flatnonzero(parallel[parallel.sum(1).argmax()])
        heights = [self.slices[number].origin @ normals[members[0]] for number in members]
        return members[np.argsort(heights)].tolist() if len(members) > 1 else []


def check_counts(source: object, *, frames: int = 0, slices: int = 0) -> None:
    if frames > MAX_FRAMES:
        raise Refusal(f"{source} has {frames} frames, over the limit of {MAX_FRAMES}.", "Give one heartbeat.")
    if slices > MAX_SLICES:
        raise Refusal(f"{source} has {slices} slices, over the limit of {MAX_SLICES}.", "Give one study's slices.")
