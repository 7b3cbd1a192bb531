"""Fit a mesh to signed distances: an affine map, then ever finer stationary velocity fields."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, softplus

from heartmesh.core.volume import Array, Grid, affine_matrix, transform
from heartmesh.geometry.fields import spline_upsample, tensor
from heartmesh.geometry.flow import Flow, integrate
from heartmesh.geometry.losses import collapse, face_vectors
from heartmesh.geometry.optimiser import Adam
from heartmesh.geometry.surfaces import area_vectors, unit, vertex_area_vectors

_SAMPLES, _TRIANGLES = 3000, 500
_SATURATION_MM = 2.0  # beyond this, a larger distance pulls little harder
_VOLUME_WEIGHT, _AREA_WEIGHT, _SHEAR_WEIGHT = 0.15, 0.1, 0.1


@dataclass(frozen=True)
class Attraction:
    """Outward triangles that are drawn to the boundary in one channel of the distances.

    `open_ended` ones line a tube whose target may end sooner: they are drawn only where it runs alongside.
    `lid` ones close a tube whose target may go on: they are drawn only while they are outside it.
    """

    faces: Array
    channel: int
    weight: float = 1.0
    open_ended: bool = False
    lid: bool = False


class Gauge(Protocol):
    def at(self, vertices: Tensor, channels: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
        """For vertices that are now at `points`: how far each is outside its boundary, and the gradient of that."""


@dataclass(frozen=True)
class Target:
    distances: Gauge
    attractions: Sequence[Attraction]
    seen: Callable[[Array], Array]
    """Which points lie where the target says anything. The rest follow their neighbours."""


@dataclass(frozen=True)
class Stage:
    """One velocity field: the spacing of its spline's knots, and how it is found."""

    knots_mm: float
    iterations: int
    rate_mm: float
    steps: int
    stiffness: float


class _Pull:
    """The vertices that a target draws, with their normals as they are at the start of a stage."""

    def __init__(self, points: Array, target: Target, rng: np.random.Generator) -> None:
        rows = []
        for attraction in target.attractions:
            vectors = vertex_area_vectors(points, attraction.faces)
            used = np.flatnonzero(vectors.any(1))
            used = used[target.seen(points[used])]
            area = np.linalg.norm(vectors[used], axis=1) * attraction.weight
            flags = np.tile([attraction.channel, attraction.open_ended, attraction.lid], (len(used), 1))
            rows.append(np.c_[used, unit(vectors[used]), area, flags])
        table = rng.permutation(np.vstack(rows))
        table[:, 4] /= table[:, 4].mean()
        self._table, self._distances, self._next = tensor(table), target.distances, 0

    def batch(self) -> Tensor:
        rows = self._table[torch.arange(self._next, self._next + _SAMPLES) % len(self._table)]
        self._next += _SAMPLES
        return rows

    def loss(self, rows: Tensor, moved: Tensor) -> Tensor:
        """A stand-in whose gradient is the force on each vertex."""
        with torch.no_grad():
            normals, (area, channels, open_ended, lid) = rows[:, 1:4], rows[:, 4:].T
            distance, gradient = self._distances.at(rows[:, 0].long(), channels.long(), moved)
            gradient = normalize(gradient, dim=1, eps=0.3)
            force = area * distance / (1 + (distance / _SATURATION_MM).square()).sqrt()
            alongside = ((gradient * normals).sum(1) * 4 - 2.8).clamp(0, 1)
            force *= torch.where(open_ended > 0, alongside, 1) * ((lid == 0) | (distance > 0))
            # The normal alone would shrink a part that misses its target; the gradient alone would
            # draw it to a boundary that faces the other way.
            direction = torch.where(open_ended[:, None] > 0, normals, (normals + gradient) / 2)
        return (moved * direction * force[:, None]).sum(1).mean()


def fit_affine(points: Array, target: Target, iterations: int = 50) -> Array:
    """The 4x4 matrix that best lays `points` on the target."""
    centre, radius = points.mean(0), float(points.std())
    pull, start = _Pull(points, target, np.random.default_rng(0)), tensor(points)
    lever = tensor(np.c_[(points - centre) / radius, np.ones(len(points))])
    adam = Adam(torch.zeros(4, 3))
    for iteration in range(iterations):
        rows = pull.batch()
        moved = start[rows[:, 0].long()] + lever[rows[:, 0].long()] @ adam.value
        strain = adam.value[:3] + adam.value[:3].T
        distortion = (strain - strain.trace() / 3 * torch.eye(3)).square().sum() / radius**2
        adam.step(pull.loss(rows, moved) + distortion, 0.8 * (1 - iteration / iterations))
    change = adam.value.detach().numpy().astype(float)
    linear = np.eye(3) + change[:3].T / radius
    return affine_matrix(linear, centre + change[3] - transform(affine_matrix(linear), centre))


def fit_flows(
    rest: Array, faces: Array, points: Array, log_volume: Array, target: Target, stages: Sequence[Stage]
) -> tuple[list[Flow], Array, Array]:
    """The flows that carry `points` onto the target, and `points` and `log_volume` at their end.

    Collapse and shear are measured from `rest`. `log_volume` is the change that has already happened since then.
    """
    rng, flows = np.random.default_rng(0), []
    for stage in stages:
        flows.append(_fit_flow(rest, faces, points, log_volume, _Pull(points, target, rng), stage, rng))
        points, change = flows[-1].carry(points)
        log_volume = log_volume + change
    return flows, points, log_volume


def _fit_flow(
    rest: Array, faces: Array, points: Array, log_volume: Array, pull: _Pull, stage: Stage, rng: np.random.Generator
) -> Flow:
    grid = Grid.around(points, stage.knots_mm / (2 if stage.knots_mm < 10 else 3), stage.knots_mm)
    knots = [round((size - 1) * grid.spacing_mm[0] / stage.knots_mm) + 1 for size in grid.shape]
    adam = Adam(torch.zeros(3, *knots), floor=1.0)
    start, before = tensor(points), tensor(log_volume)
    rest_area = np.linalg.norm(area_vectors(rest, faces), axis=1) + 1e-3
    for iteration in range(stage.iterations):
        rows, chosen = pull.batch(), rng.integers(len(faces), size=_TRIANGLES)
        vertices = torch.cat([rows[:, 0].long(), torch.from_numpy(faces[chosen].ravel())])
        velocity = spline_upsample(adam.value, grid.shape)
        moved, change = integrate(velocity, grid, start[vertices], stage.steps, euler=True)
        corners = moved[_SAMPLES:].reshape(-1, 3, 3)
        area = face_vectors(corners).norm(dim=1) + 1e-3
        log_area, volume = torch.log(area / tensor(rest_area[chosen])), before[vertices] + change
        # 1 for an equilateral triangle, and larger as it shears.
        shear = (corners - corners.roll(1, 1)).square().sum((1, 2)) / (4 * 3**0.5 * area)
        roughness = sum(adam.value.diff(dim=axis).square().mean() for axis in (1, 2, 3)) / stage.knots_mm**2
        loss = (
            pull.loss(rows, moved[:_SAMPLES])
            + _VOLUME_WEIGHT * _collapse_only(volume)
            + _AREA_WEIGHT * _collapse_only(log_area)
            + _SHEAR_WEIGHT * softplus(shear - 1.4, beta=4).mean()
            + stage.stiffness * roughness
        )
        adam.step(loss, stage.rate_mm * min(1, 2 - 2 * iteration / stage.iterations))
    return Flow(spline_upsample(adam.value.detach(), grid.shape).half().numpy(), grid, max(stage.steps // 2, 1))


def _collapse_only(log_ratio: Tensor) -> Tensor:
    """The paper's loss less its slope at rest, which would otherwise inflate every fit."""
    return collapse(log_ratio) + log_ratio.clamp(min=-3).mean()
