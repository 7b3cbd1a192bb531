"""Closest points on triangles and on curves."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from heartmesh.core.volume import Array
from heartmesh.geometry.surfaces import unit


@dataclass(frozen=True)
class Feet:
    """Places on a mesh: the three `vertices` around each, their `shares`, and the direction across the mesh there."""

    vertices: Array
    shares: Array
    normals: Array

    def on(self, points: Array) -> Array:
        return (self.shares[:, None] @ points[self.vertices])[:, 0]


def on_surface(points: Array, faces: Array, queries: Array) -> Feet:
    """Each query's foot on the triangle with the nearest centre: on an even mesh, the closest point or beside it."""
    centres = (points[faces[:, 0]] + points[faces[:, 1]] + points[faces[:, 2]]) / 3
    vertices = faces[cKDTree(centres, balanced_tree=False, compact_nodes=False).query(queries)[1]]
    a, b, c = points[vertices.T] - queries
    crosses = np.stack([np.cross(b, c), np.cross(c, a), np.cross(a, b)], axis=1)
    normals = unit(crosses.sum(1))
    shares = (crosses @ normals[..., None])[..., 0]
    shares = np.maximum(shares / np.maximum(shares.sum(1, keepdims=True), 1e-12), -0.25) + 1e-12
    return Feet(vertices, shares / shares.sum(1, keepdims=True), normals)


def on_curve(points: Array, segments: Array, queries: Array) -> Feet:
    """Each query's closest point on a few segments. The direction is that from the query to it."""
    start, along = points[segments[:, 0]], points[segments[:, 1]] - points[segments[:, 0]]
    share = (((queries[:, None] - start) * along).sum(-1) / np.maximum((along**2).sum(-1), 1e-12)).clip(0, 1)
    offsets = start + share[..., None] * along - queries[:, None]
    best = np.arange(len(queries)), (offsets**2).sum(-1).argmin(1)
    shares = np.stack([1 - share[best], share[best], 0 * share[best]], axis=1)
    return Feet(segments[best[1]][:, [0, 1, 1]], shares, unit(offsets[best]))


def distances(points: Array, faces: Array, queries: Array) -> Array:
    return np.linalg.norm(on_surface(points, faces, queries).on(points) - queries, axis=1)
