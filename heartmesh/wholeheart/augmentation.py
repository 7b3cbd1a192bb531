"""The paper's random perturbations: scaling, shift, rotation, shear and a B-spline warp."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn.functional import normalize

from heartmesh.core.volume import Array, Grid, affine_matrix
from heartmesh.geometry.fields import apply, sample, spline_upsample, tensor
from heartmesh.geometry.surfaces import unit


@dataclass(frozen=True)
class Warp:
    """From a network's grid to a case: a smooth displacement, then a matrix."""

    grid: Grid
    displacement: Tensor
    matrix: Array

    def of_grid(self) -> Tensor:
        return apply(
            tensor(self.matrix), (self.displacement + tensor(self.grid.points()).movedim(-1, 0)).movedim(0, -1)
        )

    def __call__(self, points: Tensor) -> Tensor:
        return apply(tensor(self.matrix), points + sample(self.displacement, self.grid, points))

    def inverse(self, points: Tensor) -> Tensor:
        goal = points = apply(tensor(np.linalg.inv(self.matrix)), points)
        for _ in range(5):
            points = goal - sample(self.displacement, self.grid, points)
        return points

    def inverse_normals(self, points: Tensor, normals: Tensor) -> Tensor:
        """The case's `normals` as they are at `points` of the network's grid."""
        columns = [((self(points + step) - self(points - step)) * normals).sum(1) for step in torch.eye(3)]
        return normalize(torch.stack(columns, dim=1), dim=1)


def random_warp(grid: Grid, matrix: Array, rng: np.random.Generator, strength_mm: float) -> Warp:
    displacement = torch.zeros(3, *grid.shape)
    for knots_mm, size_mm in ((45, strength_mm), (18, 0.45 * strength_mm)):
        knots = (np.array(grid.shape) * grid.spacing_mm / knots_mm).astype(int) + 2
        displacement += spline_upsample(tensor(rng.normal(0, size_mm * rng.random(), (3, *knots))), grid.shape)
    return Warp(grid, displacement, matrix)


def random_affine(
    rng: np.random.Generator, centre: Array, *, degrees: float, scale: float, shear: float, shift_mm: float
) -> Array:
    """A map about `centre`. Each size is a standard deviation; `shear` also stretches the axes unequally."""
    rotation = Rotation.from_rotvec(unit(rng.normal(size=3)) * rng.normal(0, degrees), degrees=True).as_matrix()
    strain = rng.normal(0, shear, (3, 3))
    linear = rotation @ (np.eye(3) + (strain + strain.T) / 2) * np.exp(rng.normal(0, scale))
    return affine_matrix(linear, centre - linear @ centre + rng.normal(0, shift_mm, 3))
