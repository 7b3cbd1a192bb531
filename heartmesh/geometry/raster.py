"""Closed surfaces to voxels."""

from collections.abc import Iterable

import numpy as np

from heartmesh.core.mesh import Complex
from heartmesh.core.volume import Array, Grid

# Moves rays off the lattice, so that none passes exactly through a vertex or an edge of a voxel-aligned mesh.
_NUDGE = np.array([1.234567e-5, 2.718281e-5, 0.0])


def ragged_range(counts: Array) -> tuple[Array, Array]:
    """For counts (2, 3): the owners (0, 0, 1, 1, 1) and the positions (0, 1, 0, 1, 2)."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]


def ray_hits(corners: Array, shape: tuple[int, ...]) -> tuple[Array, Array, Array]:
    """Where rays along the last axis, one per pixel of `shape`, meet triangles given in index coordinates.

    Returns each hit's triangle, flat pixel number and three barycentric weights.
    """
    a, b, c = (corners + _NUDGE)[..., :2].transpose(1, 0, 2)
    low = np.maximum(np.ceil(np.minimum(np.minimum(a, b), c)), 0).astype(int)
    high = np.minimum(np.floor(np.maximum(np.maximum(a, b), c)), np.array(shape) - 1).astype(int)
    size = np.maximum(high - low + 1, 0)
    triangle, position = ragged_range(size[:, 0] * size[:, 1])
    row, column = np.divmod(position, size[triangle, 1])
    row, column = row + low[triangle, 0], column + low[triangle, 1]
    (ax, ay), (bx, by), (cx, cy) = ((p[triangle, 0] - row, p[triangle, 1] - column) for p in (a, b, c))
    u, v, w = bx * cy - by * cx, cx * ay - cy * ax, ax * by - ay * bx
    hit = ((u > 0) & (v > 0) & (w > 0)) | ((u < 0) & (v < 0) & (w < 0))
    weights = np.stack([u[hit], v[hit], w[hit]], axis=1)
    return triangle[hit], (row * shape[1] + column)[hit], weights / weights.sum(1, keepdims=True)


def rasterise(mesh: Complex, grid: Grid, regions: Iterable[int]) -> Array:
    """The region that holds each voxel centre, as uint8. Other regions than `regions` count as 0.

    Each crossing of a ray adds the change of region there, so one running sum labels all regions at once.
    """
    mesh = mesh.only(regions)
    box = grid.box(mesh.points, 1)
    inner = grid.crop(box)
    corners = inner.index(mesh.points)[mesh.faces]
    triangle, pixel, weights = ray_hits(corners, inner.shape[:2])
    corners = corners[triangle]
    first = np.ceil((weights * corners[..., 2]).sum(1)).clip(0, inner.shape[2]).astype(int)
    u, v = corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]
    along = np.sign(u[:, 0] * v[:, 1] - u[:, 1] * v[:, 0]) * np.sign(np.linalg.det(grid.affine))
    steps = np.zeros((inner.shape[0] * inner.shape[1], inner.shape[2] + 1), np.int8)
    np.add.at(steps, (pixel, first), (along * (mesh.sides[triangle, 1] - mesh.sides[triangle, 0])).astype(np.int8))
    labels = np.zeros(grid.shape, np.uint8)
    labels[box] = np.cumsum(steps, axis=1, out=steps).clip(0, None, out=steps).reshape(*inner.shape[:2], -1)[..., :-1]
    return labels


def dice(a: Array, b: Array) -> float:
    """The overlap of two masks, from 0 to 1."""
    return 2 * int(np.count_nonzero(a & b)) / max(int(np.count_nonzero(a) + np.count_nonzero(b)), 1)
