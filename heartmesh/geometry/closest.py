"""Closest points on triangles and on curves."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from heartmesh.core.volume import Array
from heartmesh.geometry.surfaces import cross, unit


@dataclass(frozen=True)
class Feet:
    """Places on a mesh: the three `vertices` around each, their `shares`, and the direction across the mesh there."""

    vertices: Array
    shares: Array
    normals: Array

    def on(self, points: Array) -> Array:
        return np.einsum("nc,ncd->nd", self.shares, points.take(self.vertices, axis=0))


def on_surface(points: Array, faces: Array, queries: Array) -> Feet:
    """Each query's foot on the triangle with the nearest centre: on an even mesh, the closest point or beside it."""
    centres = (
        points.take(faces[:, 0], axis=0) + points.take(faces[:, 1], axis=0) + points.take(faces[:, 2], axis=0)
    ) / 3
    vertices = faces[cKDTree(centres, 32, balanced_tree=False, compact_nodes=False).query(queries)[1]]
    crosses = cross(
        points.take(vertices.T[[1, 2, 0]], axis=0) - queries, points.take(vertices.T[[2, 0, 1]], axis=0) - queries
    )
    normals = unit(crosses.sum(0))
    shares = np.einsum("cnd,nd->cn", crosses, normals)
    shares = np.maximum(shares / np.maximum(shares.sum(0), 1e-12), -0.25) + 1e-12
    return Feet(vertices, (shares / shares.sum(0)).T, normals)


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
