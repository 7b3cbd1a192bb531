"""Sampling fields on grids. A field is a tensor of shape (channels, *grid.shape)."""

from functools import cache

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn.functional import grid_sample

from heartmesh.core.volume import Array, Grid, Volume, affine_matrix


def tensor(array: Array, device: torch.device | str = "cpu") -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(array, np.float32)).to(device)


def apply(matrix: Tensor, points: Tensor) -> Tensor:
    """Apply a 4x4 matrix to points of shape (..., 3)."""
    return points @ matrix[:3, :3].T + matrix[:3, 3]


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


def resample(volume: Volume, grid: Grid) -> Array:
    """An image on another grid, blurred just enough not to alias. It is NaN outside the image."""
    spacing = float(grid.spacing_mm.mean())
    part = volume.crop(volume.grid.box(grid.corners(), 4)).shrink(spacing / 2)
    sigma = np.sqrt(np.maximum((0.4 * spacing / part.grid.spacing_mm) ** 2 - 0.25, 0))
    array = ndimage.gaussian_filter(part.array, np.where(sigma > 0.3, sigma, 0), mode="nearest", truncate=2.5)
    values = sample_unit(tensor(array)[None], tensor(grid.moved(to_unit(part.grid)).points()))[..., 0].numpy()
    values[~covered(volume.grid, grid)] = np.nan
    return values


def covered(scan: Grid, grid: Grid) -> Array:
    """Which voxels of `grid` lie within `scan`."""
    to_box = affine_matrix(np.diag(2 / np.array(scan.shape)), 1 / np.array(scan.shape) - 1)
    inside = np.abs(grid.moved(to_box @ np.linalg.inv(scan.affine)).points()) <= 1
    return inside[..., 0] & inside[..., 1] & inside[..., 2]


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
