"""Exact closest points on a mesh, as places that can be followed when it deforms."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from heartmesh.core.volume import Array
from heartmesh.geometry.surfaces import cross

_CANDIDATES = 10


@dataclass(frozen=True)
class Places:
    """For each place: a triangle's number, and the shares of its three corners."""

    triangles: Array
    shares: Array

    def on(self, points: Array, faces: Array) -> Array:
        return np.einsum("nc,ncd->nd", self.shares, points[faces[self.triangles]])


def nearest_places(points: Array, faces: Array, queries: Array, among: Array | None = None) -> Places:
    """Each query's closest point on the ten triangles, of those numbered in `among`, whose centres are nearest."""
    among, points = np.arange(len(faces)) if among is None else among, points.astype(float)
    near = among[cKDTree(points[faces[among]].mean(1)).query(queries, range(1, min(_CANDIDATES, len(among)) + 1))[1]]
    best, least = Places(near[:, 0].copy(), np.zeros((len(queries), 3))), np.full(len(queries), np.inf)
    for triangles in near.T:
        corners = points[faces[triangles]] - queries[:, None]
        for shares in _candidates(corners):
            offsets = np.einsum("nc,ncd->nd", shares, corners)
            squares = np.einsum("nd,nd->n", offsets, offsets)
            better = squares < least
            best.triangles[better], best.shares[better], least[better] = (
                triangles[better],
                shares[better],
                squares[better],
            )
    return best


def _candidates(corners: Array) -> list[Array]:
    """The shares of the origin's foot within each triangle, and of its closest point on each edge."""
    following = corners[:, [1, 2, 0]]
    crosses = cross(following, corners[:, [2, 0, 1]])
    within = np.maximum(np.einsum("ncd,nd->nc", crosses, crosses.sum(1)), 1e-30)
    along = following - corners
    share = (-np.einsum("ncd,ncd->cn", corners, along) / (np.einsum("ncd,ncd->cn", along, along) + 1e-30)).clip(0, 1)
    on_edges = [np.roll(np.c_[1 - each, each, 0 * each], edge, axis=1) for edge, each in enumerate(share)]
    return [within / within.sum(1, keepdims=True), *on_edges]
