"""Untangling a deformed mesh without changing its connectivity."""

import numpy as np
from scipy.spatial import cKDTree

from heartmesh.core.volume import Array
from heartmesh.geometry.intersection import intersecting_faces

_RADII_MM = (1.5, 2, 2, 3, 3, 4, 4, 5, 6, 8, 10)
_MOST_TANGLED = 0.05  # beyond this share of the faces, the result would be the repair's and not the fit's
_SUPPORT_POINTS = 400


def repair(rest: Array, points: Array, faces: Array) -> tuple[Array, Array]:
    """Points in float32, moved where triangles cross, and the triangles that still do.

    `rest` is the same mesh, sound and undeformed. Around each tangle the deformation gives way to its own local affine
    fit, over ever larger radii. That acts across gaps as well as along the surface, and an affine map cannot tangle.
    """
    points = points.astype(np.float32)
    tangled = intersecting_faces(points, faces)
    if not 0 < len(tangled) <= max(_MOST_TANGLED * len(faces), 200):
        return points, tangled
    tree = cKDTree(rest)
    for radius in _RADII_MM:
        distance = cKDTree(rest[np.unique(faces[tangled])]).query(rest, distance_upper_bound=2 * radius)[0]
        moving = np.isfinite(distance)
        share = np.cos(np.pi / 4 * distance[moving, None] / radius) ** 2
        points[moving] += share * (_local_affine(tree, points, rest[moving], radius) - points[moving])
        tangled = intersecting_faces(points, faces, among=np.flatnonzero(moving[faces].any(1)))
        if not len(tangled):
            break
    return points, tangled


def _local_affine(rest: cKDTree, points: Array, places: Array, radius_mm: float) -> Array:
    """Moving least squares: where each place goes under the Gaussian-weighted affine fit around it."""
    distance, near = rest.query(places, min(int(25 * radius_mm**2), _SUPPORT_POINTS, rest.n))
    # Never narrower than the mesh is fine, or a vertex would be fitted to itself alone.
    weights = np.exp(-0.5 * (distance / np.maximum(radius_mm, distance[:, 6:7])) ** 2)
    basis = np.concatenate([np.ones_like(distance)[..., None], rest.data[near] - places[:, None]], axis=2)
    weighted = (basis * weights[..., None]).transpose(0, 2, 1)
    return np.linalg.solve(weighted @ basis + np.diag([0, 1e-6, 1e-6, 1e-6]), weighted @ points[near])[:, 0]
