"""From carried tetrahedra to good ones: none inverted, few poor, and a boundary that does not cross itself."""

from dataclasses import replace

import numpy as np

from heartmesh.core.errors import Refusal
from heartmesh.core.mesh import Surface
from heartmesh.core.volume import Array
from heartmesh.geometry.nearest import nearest_places
from heartmesh.geometry.repair import repair
from heartmesh.geometry.surfaces import unit, vertex_area_vectors
from heartmesh.geometry.tetrahedra import scaled_jacobians
from heartmesh.geometry.tetrahedron_smoothing import around_poor, smoothed, surface_springs
from heartmesh.simulation.solid import Solid

GOOD = 0.2
_MOST_POOR, _FLAT = 0.008, 0.03
# For each attempt: the rings of nodes around poor tetrahedra, and the smoothing's goal, iterations and knee.
_SCHEDULE = ((1, 0.28, 50, 2), *[(3, 0.25, 80, 2)] * 2, *[(4, 0.208, 250, 0.005)] * 4)
_PIN, _STILL_MM, _MOST_DRIFT = 30.0, 0.02, 0.002


def improved(solid: Solid, undeformed: Array) -> Solid:
    """`undeformed` are the same nodes in a sound state, towards whose form the mesh gives way around a tangle.

    The nodes that it returns are exact in float32, so that every file holds the mesh that was checked.
    """
    nodes, skin = solid.nodes, solid.skin.faces
    rest, on_skin, is_pinned = nodes.copy(), np.isin(np.arange(len(nodes)), skin), np.zeros(len(nodes), bool)
    best, least_poor, poor = None, 1.0, 1.0
    for attempt in range(len(_SCHEDULE)):
        springs = surface_springs(nodes, skin) + _PIN * np.eye(3) * is_pinned[:, None, None]
        smooth = _smoothed(solid.moved(nodes), rest, springs, attempt, has_many_poor=poor > _MOST_POOR)
        smooth = _with_volume(smooth, solid.boundary)
        sound, tangled = repair(undeformed, smooth, solid.boundary.faces)
        nodes, quality = sound.astype(float), scaled_jacobians(sound.astype(float), solid.tetrahedra)
        poor, flat = (quality <= GOOD).mean(), int((quality <= _FLAT / 3).sum())
        if not flat and not len(tangled) and poor < least_poor:
            best, least_poor = nodes, poor
        if least_poor <= _MOST_POOR:
            break
        # What was untangled stays where it is now, or smoothing would push it back. Nodes that have slid hang from
        # their new places on the given surface, so that they can slide further.
        is_pinned |= on_skin & (np.abs(nodes - smooth).max(1) > _STILL_MM)
        slid = on_skin & ~is_pinned & (np.abs(nodes - rest).max(1) > _STILL_MM)
        rest[is_pinned], rest[slid] = (
            nodes[is_pinned],
            nearest_places(solid.nodes, skin, nodes[slid]).on(solid.nodes, skin),
        )
    if best is None:
        raise Refusal(
            f"This shape leaves the mesh with {flat} flat tetrahedra and {len(tangled)} intersecting faces.",
            "Try --edge-length, or another value of it, or wall thicknesses nearer to the defaults.",
        )
    return solid.moved(best)


def _with_volume(nodes: Array, given: Surface) -> Array:
    """Smoothing swells a thin wall and shrinks a thick one. An even offset of some microns gives the volume back."""
    excess_ml = replace(given, points=nodes).volume_ml - given.volume_ml
    if abs(excess_ml) < _MOST_DRIFT * given.volume_ml:
        return nodes
    vectors = vertex_area_vectors(nodes, given.faces)
    return nodes - 1000 * excess_ml / np.linalg.norm(vectors, axis=1).sum() * unit(vectors)


def _smoothed(solid: Solid, rest: Array, springs: Array, attempt: int, *, has_many_poor: bool) -> Array:
    """Later attempts reach further for the poor tetrahedra, and give the flat ones more of their way."""
    nodes, tetrahedra = solid.nodes, solid.tetrahedra
    if has_many_poor:
        rings, goal, iterations, knee = _SCHEDULE[attempt]
        softer = springs * min(1, 15 * knee)  # a knee weakens the pull, so the springs weaken with it
        nodes = smoothed(
            nodes, tetrahedra, around_poor(nodes, tetrahedra, GOOD, rings), rest, softer, goal, iterations, knee=knee
        )
    for rings in (1, 2, 3):
        flat = around_poor(nodes, tetrahedra, _FLAT, rings)
        nodes = smoothed(nodes, tetrahedra, flat, rest, springs / 2**attempt, 0.28, 100, 100 * 3**rings)
    return nodes
