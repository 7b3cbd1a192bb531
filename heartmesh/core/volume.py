"""A 3D array placed in patient space."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def transform(matrix: Array, points: Array) -> Array:
    """Apply a 4x4 matrix to points of shape (..., 3)."""
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def affine_matrix(linear: Array, shift: Array | float = 0.0) -> Array:
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = linear, shift
    return matrix


@dataclass(frozen=True)
class Grid:
    """Voxel centres. `affine` takes an array index, in the array's own axis order, to LPS millimetres."""

    shape: tuple[int, ...]
    affine: Array

    @staticmethod
    def cube(size: int, spacing_mm: float, centre: Array | float = 0.0) -> "Grid":
        return Grid((size,) * 3, affine_matrix(np.eye(3) * spacing_mm, centre - spacing_mm * (size - 1) / 2))

    @staticmethod
    def around(points: Array, spacing_mm: float, margin_mm: float) -> "Grid":
        """The axis-aligned grid that holds `points` with a margin."""
        low, high = points.min(0) - margin_mm, points.max(0) + margin_mm
        counts = np.ceil((high - low) / spacing_mm).astype(int) + 1
        origin = (low + high - spacing_mm * (counts - 1)) / 2
        return Grid(tuple(counts.tolist()), affine_matrix(np.eye(3) * spacing_mm, origin))

    @property
    def spacing_mm(self) -> Array:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def voxel_ml(self) -> float:
        return abs(float(np.linalg.det(self.affine[:3, :3]))) / 1000

    @property
    def has_right_angles(self) -> bool:
        axes = self.affine[:3, :3] / np.maximum(self.spacing_mm, 1e-30)
        return np.allclose(axes.T @ axes, np.eye(3), atol=2e-3)

    def matches(self, other: "Grid") -> bool:
        """Whether every voxel lies at the same place, as far as headers store it."""
        return self.shape == other.shape and np.allclose(self.corners(), other.corners(), rtol=0, atol=0.1)

    def moved(self, matrix: Array) -> "Grid":
        return Grid(self.shape, matrix @ self.affine)

    def index(self, points: Array) -> Array:
        return transform(np.linalg.inv(self.affine), points)

    def contains(self, points: Array) -> Array:
        index = self.index(points)
        return ((index >= -0.5) & (index <= np.array(self.shape) - 0.5)).all(-1)

    def corners(self) -> Array:
        return transform(self.affine, np.array(list(product(*[(0, n - 1) for n in self.shape])), float))

    def points(self) -> Array:
        """Every voxel centre, as float32 of shape (*shape, 3)."""
        matrix = self.affine.astype(np.float32)
        a, b, c = (np.arange(n, dtype=np.float32)[:, None] * matrix[:3, axis] for axis, n in enumerate(self.shape))
        return (a[:, None, None] + b[None, :, None]) + (c + matrix[:3, 3])

    def box(self, points: Array, margin: int) -> tuple[slice, ...]:
        """The slices that hold `points` and `margin` more voxels. They are never empty."""
        index, last = self.index(points), np.array(self.shape) - 1
        low = np.clip(np.floor(index.min(0)) - margin, 0, last).astype(int)
        high = np.clip(np.ceil(index.max(0)) + margin, 0, last).astype(int)
        return tuple(slice(a, b + 1) for a, b in zip(low.tolist(), high.tolist(), strict=True))

    def crop(self, box: tuple[slice, ...]) -> "Grid":
        start = np.array([part.start for part in box])
        return Grid(tuple(part.stop - part.start for part in box), self.affine @ affine_matrix(np.eye(3), start))


@dataclass(frozen=True)
class Volume:
    """An image or a label map. See `Grid` for `affine`."""

    array: Array
    affine: Array

    @property
    def grid(self) -> Grid:
        return Grid(self.array.shape, self.affine)

    def crop(self, box: tuple[slice, ...]) -> "Volume":
        return Volume(self.array[box], self.grid.crop(box).affine)

    def shrink(self, spacing_mm: float) -> "Volume":
        """Average whole blocks of voxels, as large as fit in `spacing_mm`, into float32."""
        factors = np.clip((spacing_mm / self.grid.spacing_mm + 1e-3).astype(int), 1, self.array.shape)
        array = self.array
        for axis, factor in enumerate(factors):
            if factor > 1:
                lines = np.moveaxis(array, axis, 0)
                end = len(lines) // factor * factor
                total = lines[0:end:factor].astype(np.float32)
                for offset in range(1, factor):
                    total += lines[offset:end:factor]
                total /= factor
                array = np.moveaxis(total, 0, axis)
        return Volume(np.asarray(array, np.float32), self.affine @ affine_matrix(np.diag(factors), (factors - 1) / 2))
