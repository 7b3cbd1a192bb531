"""Isotropic remeshing of a complex to a finer or a coarser edge length, keeping the curves between its patches."""

import numpy as np
from scipy.spatial import cKDTree

from heartmesh.core.volume import Array
from heartmesh.geometry.intersection import intersecting_faces
from heartmesh.geometry.nearest import nearest_places
from heartmesh.geometry.remeshing import Editor, curve_edges, smoothing_neighbours
from heartmesh.geometry.splitting import nudged, split_edges
from heartmesh.geometry.surfaces import area_vectors, both_ways, edges, neighbour_mean, unit, vertex_area_vectors

_ROUNDS, _UNTANGLINGS = 5, 40
_FACING_MM = 1.5  # the distance that a turn of 60 degrees counts as, when the given surface is searched


class _Given:
    """The surface to keep. A point returns to its own patch where that faces its way, and so never across a gap."""

    def __init__(self, points: Array, faces: Array, patches: Array) -> None:
        self.points, self.curves = points, _curves(faces, patches)[:, [0, 1, 1]]
        self.centres, self.normals = points[faces].mean(1), unit(area_vectors(points, faces))
        self.tree = cKDTree(np.c_[self.centres, _FACING_MM * self.normals, 100.0 * patches])

    def gaps(self, points: Array, normals: Array, patches: Array) -> Array:
        nearest = self.tree.query(np.c_[points, _FACING_MM * normals, 100.0 * patches])[1]
        return self.normals[nearest] * ((self.centres[nearest] - points) * self.normals[nearest]).sum(1, keepdims=True)

    def on_curves(self, points: Array) -> Array:
        return nearest_places(self.points, self.curves, points).on(self.points, self.curves) if len(points) else points


def isotropic(points: Array, faces: Array, patches: Array, edge_mm: float) -> tuple[Array, Array, Array]:
    """Split long edges, collapse short ones, flip and relax, in turn. `patches` numbers each triangle's patch."""
    given = _Given(points, faces, patches)
    for _ in range(_ROUNDS):
        while (long := np.linalg.norm(np.subtract(*points[edges(faces)[0].T]), axis=1) > 4 / 3 * edge_mm).any():
            points, faces, parents = split_edges(points, faces, long)
            patches = patches[parents]
        editor = Editor(points, faces, patches)
        editor.collapse_short_edges(0.76 * edge_mm, 4 / 3 * edge_mm)
        editor.flip_edges()
        points, faces, patches = editor.result()
        points = _relaxed(points, faces, patches, given)
    return _untangled(_without_shrinkage(points, faces, patches, given), faces, edge_mm), faces, patches


def _curves(faces: Array, patches: Array) -> Array:
    pairs, on_curve = curve_edges(faces, patches)
    return pairs[on_curve]


def _relaxed(points: Array, faces: Array, patches: Array, given: _Given) -> Array:
    """Vertices spread evenly over their patch or along their curve. Those where curves meet stay."""
    pairs, degree = smoothing_neighbours(faces, patches)
    average, patch = neighbour_mean(pairs, len(points)), np.zeros(len(points), int)
    patch[faces], inner = patches[:, None], degree == 0
    for _ in range(4):
        normals, step = unit(vertex_area_vectors(points, faces)) * inner[:, None], average @ points - points
        points = points + 0.6 * (degree <= 2)[:, None] * (step - normals * (step * normals).sum(1, keepdims=True))
        points[~inner] = given.on_curves(points[~inner])
    points[inner] += given.gaps(points[inner], normals[inner], patch[inner])
    return points


def _without_shrinkage(points: Array, faces: Array, patches: Array, given: _Given) -> Array:
    """Triangles whose corners lie on a curved surface cut inside it, on average by 3/4 of the gap at their centres."""
    vectors = area_vectors(points, faces)
    gaps, areas = given.gaps(points[faces].mean(1), unit(vectors), patches), np.linalg.norm(vectors, axis=1).repeat(3)
    lifts = np.stack([np.bincount(faces.ravel(), areas * column.repeat(3)) for column in gaps.T], axis=1)
    return points + 0.75 * lifts / np.bincount(faces.ravel(), areas)[:, None]


def _untangled(points: Array, faces: Array, edge_mm: float) -> Array:
    """Where long triangles cross in a narrow gap, their corners are smoothed and draw back behind them."""
    average, among = neighbour_mean(both_ways(edges(faces)[0]), len(points)), None
    points = nudged(points)
    for _ in range(_UNTANGLINGS):
        tangled = np.unique(faces[intersecting_faces(points, faces, among)])
        if not len(tangled):
            break
        normals = unit(vertex_area_vectors(points, faces))
        points[tangled] += (0.25 * (average @ points - points) - edge_mm / 30 * normals)[tangled]
        among = np.flatnonzero(np.isin(faces, tangled).any(1))
    return points
