"""Pictures of meshes, made without a display or OpenGL."""

import numpy as np

from heartmesh.core.volume import Array, affine_matrix, transform
from heartmesh.geometry.raster import ray_hits
from heartmesh.geometry.surfaces import area_vectors, unit


def camera(points: Array, towards: Array, size: int, upward: Array | None = None, fill: float = 0.96) -> Array:
    """The matrix to row, column and depth of a square picture that holds `points`. By default the head is up."""
    forward = unit(np.asarray(towards, float))
    right = unit(np.cross(forward, [0, -1e-6, 1] if upward is None else upward))
    axes = np.stack([np.cross(forward, right), right, forward])
    low, high = (points @ axes.T).min(0), (points @ axes.T).max(0)
    scale = fill * size / (high - low)[:2].max()
    return affine_matrix(scale * axes, size / 2 - scale * (low + high) / 2)


def render(points: Array, faces: Array, colours: Array, matrix: Array, size: int) -> Array:
    """An RGB picture of triangles with one colour each, through a `camera`."""
    view = transform(matrix, points)
    triangle, pixel, weights = ray_hits(view[faces], (size, size))
    depth = (weights * view[faces[triangle], 2]).sum(1)
    nearest = np.full(size * size, np.inf)
    np.minimum.at(nearest, pixel, depth)
    seen = depth == nearest[pixel]
    light = np.abs(unit(area_vectors(view, faces)) @ unit(np.array([0.3, 0.3, 1])))
    picture = np.full((size * size, 3), 255, np.uint8)
    picture[pixel[seen]] = (colours * (0.25 + 0.75 * light[:, None]))[triangle[seen]]
    return picture.reshape(size, size, 3)


def section(points: Array, faces: Array, axis: int, level: float) -> Array:
    """The segments, of shape (n, 2, 3), in which the plane `points[:, axis] == level` cuts a mesh."""
    height = points[:, axis] - level
    above = (height > 0)[faces]
    crossing = above != np.roll(above, -1, axis=1)
    start, end = faces[crossing], np.roll(faces, -1, axis=1)[crossing]
    share = height[start] / (height[start] - height[end])
    return (points[start] + share[:, None] * (points[end] - points[start])).reshape(-1, 2, points.shape[1])
