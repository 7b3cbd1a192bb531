"""Bringing a wall's outer side to a given distance from its lining, without changing the connectivity."""

import numpy as np
from scipy import sparse

from heartmesh.core.volume import Array
from heartmesh.geometry.closest import distances, on_surface
from heartmesh.geometry.surfaces import area_vectors, unit

TOLERANCE = 0.15


def steps_to_thickness(points: Array, lining: Array, outer: Array, thickness_mm: Array | float) -> Array:
    """The shortest move of each `outer` vertex that puts it `thickness_mm` from the `lining` triangles."""
    away = points[outer] - on_surface(points, lining, points[outer]).on(points)
    return np.reshape(thickness_mm, (-1, 1)) * unit(away) - away


def spread(moves: Array, average: sparse.csr_array, followers: Array, sweeps: int) -> Array:
    """`moves`, with the `followers` drawn along by their neighbours. Each sweep reaches one edge further."""
    moves, rows = moves.copy(), average[followers]
    for _ in range(sweeps):
        moves[followers] = rows @ moves
    return moves


def percent_at_thickness(points: Array, lining: Array, outer: Array, thickness_mm: Array | float) -> float:
    """How much of the `outer` triangles' area is within `TOLERANCE` of its thickness from the `lining`."""
    error = np.abs(distances(points, lining, points[outer].mean(1)) / thickness_mm - 1)
    return 100 * float(np.average(error <= TOLERANCE, weights=np.linalg.norm(area_vectors(points, outer), axis=1)))
