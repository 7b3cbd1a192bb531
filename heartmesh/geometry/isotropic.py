"""Isotropic remeshing of a complex to a finer or a coarser edge length, keeping the curves between its patches."""

import numpy as np

from heartmesh.core.volume import Array
from heartmesh.geometry.nearest import nearest_places
from heartmesh.geometry.remeshing import _curve_edges, _Editor, _Reference, _relax
from heartmesh.geometry.splitting import split_edges
from heartmesh.geometry.surfaces import area_vectors, edges

_ROUNDS = 5


def isotropic(points: Array, faces: Array, patches: Array, edge_mm: float) -> tuple[Array, Array, Array]:
    """Split long edges, collapse short ones, flip and relax, in turn. `patches` numbers each triangle's patch."""
    given, reference = (points, faces), _Reference(points, faces, patches)
    curves = _curves(faces, patches)[:, [0, 1, 1]]
    for _ in range(_ROUNDS):
        while (long := np.linalg.norm(np.subtract(*points[edges(faces)[0].T]), axis=1) > 1.4 * edge_mm).any():
            points, faces, parents = split_edges(points, faces, long)
            patches = patches[parents]
        editor = _Editor(points, faces, patches)
        editor.collapse_short_edges(0.8 * edge_mm, 1.4 * edge_mm)
        editor.flip_edges()
        points, faces, patches = editor.result()
        points = _relax(points, faces, patches, reference)
        if len(on_curves := np.unique(_curves(faces, patches))):
            points[on_curves] = nearest_places(given[0], curves, points[on_curves]).on(given[0], curves)
    return _without_shrinkage(points, faces, *given), faces, patches


def _curves(faces: Array, patches: Array) -> Array:
    pairs, on_curve = _curve_edges(faces, patches)
    return pairs[on_curve]


def _without_shrinkage(points: Array, faces: Array, given_points: Array, given_faces: Array) -> Array:
    """Triangles whose corners lie on a curved surface cut inside it, on average by 3/4 of the gap at their centres."""
    centres, areas = points[faces].mean(1), np.linalg.norm(area_vectors(points, faces), axis=1).repeat(3)
    gaps = (nearest_places(given_points, given_faces, centres).on(given_points, given_faces) - centres).repeat(
        3, axis=0
    )
    lifts = np.stack([np.bincount(faces.ravel(), areas * column) for column in gaps.T], axis=1)
    return points + 0.75 * lifts / np.bincount(faces.ravel(), areas)[:, None]
