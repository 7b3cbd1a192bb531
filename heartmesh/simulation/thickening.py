"""Bringing the whole heart's thin walls to their thickness in the patient."""

import numpy as np
from scipy.spatial import cKDTree

from heartmesh.core.volume import Array
from heartmesh.geometry.offsetting import percent_at_thickness, spread, steps_to_thickness
from heartmesh.geometry.surfaces import both_ways, edges, neighbour_mean, unit, vertex_area_vectors
from heartmesh.simulation.parts import LININGS, OUTSIDES, RIMS
from heartmesh.simulation.solid import Solid

_ROUNDS = 16
_CLEARANCE = 0.1  # edge lengths


def thickened(solid: Solid, held: Array, thickness_mm: dict[int, float]) -> Array:
    """The nodes, with each pool's outer side moved in small steps. It stops short of any surface that it faces."""
    outer, lining, wanted = _sides(solid, thickness_mm)
    dry = solid.triangles(*OUTSIDES.values())
    moving, rim = np.setdiff1d(outer, held), np.setdiff1d(solid.triangles(*RIMS.values()), np.r_[held, outer.ravel()])
    wanted = np.bincount(outer.ravel(), wanted.repeat(3))[moving] / np.bincount(outer.ravel())[moving]
    nodes, on_dry = solid.nodes.copy(), np.unique(dry)
    pairs = edges(solid.boundary.faces)[0]
    edge_mm = np.median(np.linalg.norm(nodes[pairs[:, 0]] - nodes[pairs[:, 1]], axis=1))
    along_dry, along_boundary = (neighbour_mean(both_ways(each), len(nodes)) for each in (edges(dry)[0], pairs))
    slides = ~np.isin(moving, solid.triangles(*RIMS.values()))[:, None]
    for _ in range(_ROUNDS):
        normals = unit(along_dry @ unit(vertex_area_vectors(nodes, dry)))
        ours, towards_mean = normals[moving], (along_dry @ nodes - nodes)[moving] * slides
        bend = (towards_mean * ours).sum(1)
        gap = (steps_to_thickness(nodes, lining, moving, wanted) * ours).sum(1)
        # The second term keeps a crease from deepening until its sides fold.
        rise = (0.7 * gap).clip(-edge_mm / 4, edge_mm / 4) + 0.3 * np.maximum(bend - edge_mm / 7, 0)
        rise = np.minimum(rise, (_room(nodes, normals, moving, on_dry, edge_mm) - _CLEARANCE * edge_mm) / 3)
        moves = np.zeros_like(nodes)
        moves[moving] = rise[:, None] * ours + 0.3 * (towards_mean - bend[:, None] * ours)
        nodes += spread(moves, along_boundary, rim, 4)
    return nodes


def _room(nodes: Array, normals: Array, moving: Array, others: Array, edge_mm: float) -> Array:
    """How far ahead of each moving node the nearest surface that faces it lies. It is negative once they cross."""
    distance, near = cKDTree(nodes[others]).query(nodes[moving], 10, distance_upper_bound=1.5 * edge_mm)
    near = others[np.minimum(near, len(others) - 1)]
    ours, theirs = normals[moving, None], normals[near]
    ahead = ((nodes[near] - nodes[moving, None]) * unit(ours - theirs)).sum(2)
    faces_it = np.isfinite(distance) & ((ours * theirs).sum(2) < -0.3) & (ahead > -edge_mm / 3)
    return np.where(faces_it, ahead, np.inf).min(1)


def percent_reached(solid: Solid, thickness_mm: dict[int, float]) -> float:
    outer, lining, wanted = _sides(solid, thickness_mm)
    return percent_at_thickness(solid.nodes, lining, outer, wanted)


def _sides(solid: Solid, thickness_mm: dict[int, float]) -> tuple[Array, Array, Array]:
    """The thin walls' outer triangles, all the linings, and the thickness wanted at each outer triangle."""
    outsides = [solid.triangles(OUTSIDES[pool]) for pool in thickness_mm]
    wanted = np.repeat([*thickness_mm.values()], [*map(len, outsides)])
    return np.vstack(outsides), solid.triangles(*LININGS.values()), wanted
