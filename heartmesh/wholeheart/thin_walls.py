"""A prescribed thickness for the inlet and outlet tubes of the thick-wall LV, which no scan shows."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.spatial import cKDTree

from heartmesh.core import anatomy
from heartmesh.core.anatomy import AORTA, LA
from heartmesh.core.mesh import Complex
from heartmesh.core.volume import Array
from heartmesh.geometry.intersection import intersecting_faces
from heartmesh.geometry.offsetting import percent_at_thickness, spread, steps_to_thickness
from heartmesh.geometry.surfaces import both_ways, edges, neighbour_mean, scale_of

if TYPE_CHECKING:
    from heartmesh.geometry.flow import Deformation
from heartmesh.wholeheart.summary import REACHED

ADULT_TUBE_MM = 2.0
_SMALLEST_ADULT = 0.8  # times the template's size
# How far around an intersection the moves shrink, in millimetres, and the share of them that stays.
_RETREATS = ((0.1, 0.7), (0.6, 0.7), (1, 0.5), (1.5, 0.5), *((reach, 0) for reach in (2, 2.5, 3, 4, 6, 9, 14)))


def for_size(adult_mm: float, deformation: "Deformation") -> float:
    """A default thickness. It shrinks in step with a heart that is smaller than any adult's."""
    return round(adult_mm * min(scale_of(deformation.pose @ deformation.linear) / _SMALLEST_ADULT, 1.0), 1)


def with_thin_walls(mesh: Complex, thickness_mm: float) -> tuple[Complex, dict[str, Any]]:
    """The mesh with its tubes at a thickness, and what the report says of them. No pool's vertex moves.

    The epicardium follows within a few edges of the tubes. The heart and the LV wall each stay free of intersections,
    but a tube may pass through a right-heart pool that leaves it no room.
    """
    outer = mesh.faces[mesh.named("inlet_tube", "outlet_tube")]
    if not len(outer):
        return mesh, {}
    lining = mesh.faces[np.isin(mesh.sides, anatomy.LV_WALL).any(1) & np.isin(mesh.sides, (LA, AORTA)).any(1)]
    moves = _moves(mesh, np.unique(outer), lining, thickness_mm)
    mesh = mesh.moved(_sound(mesh, moves))
    reached = round(percent_at_thickness(mesh.points, lining, outer, thickness_mm), 1)
    return mesh, {"thin_walls": {"thickness_mm": thickness_mm, REACHED: reached}}


def _moves(mesh: Complex, outer: Array, lining: Array, thickness_mm: float) -> Array:
    wetted = np.isin(mesh.sides, anatomy.POOLS).any(1)
    is_held = np.zeros(len(mesh.points), bool)
    is_held[mesh.faces[wetted]] = True
    outer, dry = outer[~is_held[outer]], mesh.faces[~wetted]
    is_held[outer] = True
    average = neighbour_mean(both_ways(edges(dry)[0]), len(mesh.points))
    moves = np.zeros(mesh.points.shape)
    for _ in range(3):
        moves[outer] += steps_to_thickness(mesh.points + moves, lining, outer, thickness_mm)
    return spread(moves, average, np.flatnonzero(~is_held), 8)


def _sound(mesh: Complex, moves: Array) -> Array:
    """The moved points. Around any intersection they go back towards where they were, which was sound."""
    parts = mesh.faces[np.isin(mesh.sides, [*anatomy.STRUCTURES.values()]).any(1)], mesh.outward(anatomy.LV_WALL)[1]
    changed = np.asarray(moves.any(1))
    for reach_mm, share in _RETREATS:
        points = (mesh.points + moves).astype(np.float32)
        tangled = np.vstack(
            [part[intersecting_faces(points, part, np.flatnonzero(changed[part].any(1)))] for part in parts]
        )
        if not len(tangled):
            return points
        changed = np.isfinite(cKDTree(points[np.unique(tangled)]).query(points, distance_upper_bound=reach_mm)[0])
        moves[changed] *= share
    return mesh.points
