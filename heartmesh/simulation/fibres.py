"""Rule-based fibres and sheets, after Bayer et al. 2012 (Ann Biomed Eng 40, 2243).

Laplace solutions give the directions across the wall and from apex to base. In that frame

    fibre = cos(a) around + sin(a) upward,   sheet = cos(b) outward + sin(b) (cos(a) upward - sin(a) around)

with the helix angle a and the sheet angle b linear in depth. Depth is a ratio of distances: Laplace's solution is not
linear through a curved wall, and would put the middle layer's helix several degrees off.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from heartmesh.core.volume import Array
from heartmesh.geometry.closest import distances
from heartmesh.geometry.surfaces import cross, unit
from heartmesh.geometry.tetrahedra import harmonic, laplacian, shape_gradients, volumes
from heartmesh.simulation.parts import Wall
from heartmesh.simulation.solid import Solid


@dataclass(frozen=True)
class Fibres:
    """Unit vectors for each tetrahedron, and coordinates from 0 to 1 for each node."""

    fibre: Array
    sheet: Array
    transmural: Array
    apex_to_base: Array


def rule_based_fibres(
    solid: Solid, wall: Wall, helix_degrees: Array, sheet_degrees: Array, *, is_mirrored: bool = False
) -> Fibres:
    """Angles are at the endocardium and the epicardium. A positive helix is right-handed, unless `is_mirrored`."""
    nodes, cells = solid.nodes, solid.tetrahedra
    gradients = shape_gradients(nodes, cells)
    stiffness = laplacian(gradients, cells, volumes(nodes, cells))
    surfaces = [solid.triangles(*names) for names in (wall.left, wall.right, wall.outer) if names]
    on_surfaces = np.transpose([np.isin(np.arange(len(nodes)), surface) for surface in surfaces])
    known = np.flatnonzero(on_surfaces.any(1))
    shares = harmonic(stiffness, known, on_surfaces[known] / on_surfaces[known].sum(1, keepdims=True))
    away = np.transpose([distances(nodes, surface, nodes) for surface in surfaces]) * ~on_surfaces + 1e-9

    apex, axis = _apex(solid, wall)
    base = np.setdiff1d(solid.triangles(*wall.base), apex)
    height = harmonic(stiffness, np.r_[apex, base], np.repeat([0.0, 1.0], [len(apex), len(base)])[:, None])[:, 0]
    rising = _direction(height, cells, gradients) + 1e-3 * axis

    # Each pair of surfaces bounds a wall with a rule of its own. The rules blend where walls meet.
    fibre, sheet = np.zeros((2, len(cells), 3))
    angles = np.radians([helix_degrees, sheet_degrees])
    for inner, outer in combinations(range(len(surfaces)), 2):
        is_septum = outer < len(surfaces) - 1
        depth = (away[:, inner] / (away[:, inner] + away[:, outer]))[cells].mean(1, keepdims=True)
        both = (1 - depth) * angles[:, 0] + depth * (-angles[:, 0] if is_septum else angles[:, 1])
        outward = _direction(shares[:, outer] - shares[:, inner], cells, gradients) + 1e-9 * axis[::-1]
        frame = _frame(unit(outward), rising, both * np.isin(solid.regions, wall.muscle)[:, None], is_mirrored)
        weight = np.maximum(shares[:, [inner, outer]][cells].mean(1), 1e-6).prod(1)
        for total, vectors in zip((fibre, sheet), frame, strict=True):
            total += np.where((total * vectors).sum(1) < 0, -weight, weight)[:, None] * vectors
    fibre = unit(fibre)
    return Fibres(fibre, unit(cross(cross(fibre, sheet), fibre)), _transmural(away), _evened(height, nodes @ axis))


def _direction(field: Array, cells: Array, gradients: Array) -> Array:
    """Where a field rises in each tetrahedron. Averaging through the nodes takes out the mesh's own roughness."""
    slopes = np.einsum("nc,ncd->dn", field[cells], gradients)
    at_nodes = unit(np.transpose([np.bincount(cells.ravel(), slope.repeat(4)) for slope in slopes]))
    return unit(at_nodes.take(cells.T, axis=0).sum(0))


def _frame(outward: Array, rising: Array, angles: Array, is_mirrored: bool) -> tuple[Array, Array]:
    around = unit(cross(rising, outward))
    upward, around = cross(outward, around), -around if is_mirrored else around
    (cos_a, cos_b), (sin_a, sin_b) = np.cos(angles.T[..., None]), np.sin(angles.T[..., None])
    return cos_a * around + sin_a * upward, cos_b * outward + sin_b * (cos_a * upward - sin_a * around)


def _apex(solid: Solid, wall: Wall) -> tuple[Array, Array]:
    """The nodes in a thin plug through the LV's apex, and the direction from there to the mitral valve."""
    triangles = solid.nodes[solid.triangles(wall.left[0])]
    mitral, lining = solid.nodes[solid.triangles(wall.mitral)].mean((0, 1)), triangles.mean(1)
    reach = np.linalg.norm(lining - mitral, axis=1)
    tip = lining[reach >= np.quantile(reach, 0.98)].mean(0)
    axis, edge_mm = unit(mitral - tip), np.median(np.linalg.norm(triangles - triangles[:, [1, 2, 0]], axis=2))
    below = np.flatnonzero((solid.nodes - tip) @ axis < edge_mm)
    aside = np.linalg.norm(np.cross(solid.nodes[below] - tip, axis), axis=1)
    return below[aside <= aside.min() + edge_mm], axis


def _transmural(away: Array) -> Array:
    """0 on any lining and 1 on the outside. The middle of a septum is at a half."""
    linings = np.sort(away[:, :-1])
    return linings[:, 0] / (linings[:, 0] + np.c_[linings[:, 1:], away[:, -1]].min(1))


def _evened(field: Array, heights: Array) -> Array:
    """The same level sets, spaced like `heights`. Laplace's solution makes most of its rise beside the apex."""
    levels = np.linspace(0, 1, 64)
    inside = (field > 0) & (field < 1)
    given, wanted = np.quantile(field[inside], levels[1:-1]), np.quantile(heights[inside], levels)
    return np.interp(field, np.r_[0, given, 1], (wanted - wanted[0]) / np.ptp(wanted))
