"""From carried tetrahedra to good ones: none inverted, few poor, and a boundary that does not cross itself."""

import numpy as np

from heartmesh.core.errors import Refusal
from heartmesh.core.volume import Array
from heartmesh.geometry.intersection import intersecting_faces
from heartmesh.geometry.nearest import nearest_places
from heartmesh.geometry.repair import repair
from heartmesh.geometry.tetrahedra import scaled_jacobians
from heartmesh.geometry.tetrahedron_smoothing import around_poor, smoothed, surface_springs
from heartmesh.simulation.solid import Solid

GOOD = 0.2
_MOST_POOR, _FLAT, _ATTEMPTS = 0.008, 0.03, 7


def improved(solid: Solid, undeformed: Array) -> Solid:
    """`undeformed` are the same nodes in a sound state, towards whose form the mesh gives way around a tangle.

    The nodes that it returns are exact in float32, so that every file holds the mesh that was checked.
    """
    nodes, tetrahedra, skin = solid.nodes, solid.tetrahedra, solid.skin.faces
    rest, on_skin, best, poor = nodes.copy(), np.unique(skin), None, 1.0
    for attempt in range(_ATTEMPTS):
        springs = surface_springs(nodes, skin)
        if poor > _MOST_POOR:
            rings, goal, iterations = (3, 0.25, 80) if attempt else (1, 0.28, 50)
            nodes = smoothed(
                nodes, tetrahedra, around_poor(nodes, tetrahedra, GOOD, rings), rest, springs, goal, iterations
            )
        for rings in (1, 2, 3):
            flat = around_poor(nodes, tetrahedra, _FLAT, rings)
            nodes = smoothed(nodes, tetrahedra, flat, rest, springs / 2**attempt, 0.28, 100, 100 * 3**rings)
        nodes = nodes.astype(np.float32).astype(float)
        quality, is_tangled = (
            scaled_jacobians(nodes, tetrahedra),
            len(intersecting_faces(nodes, solid.boundary.faces)) > 0,
        )
        poor = (quality <= GOOD).mean()
        if quality.min() > _FLAT / 3 and not is_tangled:
            best = nodes
            if poor <= _MOST_POOR:
                break
        # Nodes that have slid hang from their new places on the given surface, so that they can slide further.
        slid = on_skin[np.abs(nodes - rest)[on_skin].max(1) > 0.01]
        rest[slid] = nearest_places(solid.nodes, skin, nodes[slid]).on(solid.nodes, skin)
        if is_tangled:
            sound = repair(undeformed, nodes, solid.boundary.faces)[0].astype(float)
            nodes, rest = sound, rest + sound - nodes
    if best is None:
        fault = (
            "a boundary that crosses itself"
            if is_tangled
            else f"{(quality <= _FLAT / 3).sum()} flat or inverted tetrahedra"
        )
        raise Refusal(
            f"This shape leaves the mesh with {fault}.", "Remesh with --edge-length, or choose thinner walls."
        )
    return solid.moved(best)
