"""Sampling fields on grids. A field is a tensor of shape (channels, *grid.shape)."""

from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from heartmesh.core.volume import Array, Grid, affine_matrix


def tensor(array: Array, device: torch.device | str = "cpu") -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(array, np.float32)).to(device)


def apply(matrix: Tensor, points: Tensor) -> Tensor:
    """Apply a 4x4 matrix to points of shape (..., 3)."""
    return torch.addmm(matrix[:3, 3:], matrix[:3, :3], points.reshape(-1, 3).T).T.reshape(points.shape)


def to_unit(grid: Grid) -> Array:
    """The matrix from points to `grid_sample`'s coordinates: -1 to 1, with the last axis first."""
    scale = 2 / np.maximum(np.array(grid.shape) - 1, 1)
    return (affine_matrix(np.diag(scale), -1.0) @ np.linalg.inv(grid.affine))[[2, 1, 0, 3]]


def sample_unit(field: Tensor, coordinates: Tensor) -> Tensor:
    """Trilinear values of shape (..., channels) at `to_unit` coordinates. Edge values continue outside."""
    values = grid_sample(field[None], coordinates.reshape(1, 1, 1, -1, 3), padding_mode="border", align_corners=True)
    return values.reshape(len(field), -1).T.reshape(*coordinates.shape[:-1], len(field))


def sample(field: Tensor, grid: Grid, points: Tensor) -> Tensor:
    return sample_unit(field, apply(tensor(to_unit(grid), points.device), points))


@cache
def _spline_matrix(controls: int, size: int) -> Array:
    offset = np.abs(np.linspace(0, controls - 1, size)[:, None] - np.arange(controls))
    weights = (np.maximum(2 - offset, 0) ** 3 - 4 * np.maximum(1 - offset, 0) ** 3) / 6
    return weights / weights.sum(1, keepdims=True)


def spline_upsample(controls: Tensor, shape: tuple[int, ...]) -> Tensor:
    """The cubic B-spline with these control values, on a finer grid over the same box."""
    a, b, c = (tensor(_spline_matrix(n, m), controls.device) for n, m in zip(controls.shape[1:], shape, strict=True))
    field = b @ (controls @ c.T)
    return (a @ field.flatten(2)).reshape(len(controls), *shape)


def smooth_noise(shape: tuple[int, ...], size: float, rng: np.random.Generator) -> Array:
    """Noise of about unit spread, with blobs of about `size` voxels."""
    knots = (np.array(shape) / max(size, 1)).astype(int) + 2
    return 3 * spline_upsample(tensor(rng.standard_normal((1, *knots), np.float32)), shape)[0].numpy()
