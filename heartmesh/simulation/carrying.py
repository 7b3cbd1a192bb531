"""Carrying a volume template onto a patient."""

import numpy as np

from heartmesh.core.volume import Array
from heartmesh.geometry.splitting import nudged
from heartmesh.geometry.tetrahedra import harmonic, laplacian, shape_gradients
from heartmesh.simulation.improving import improved
from heartmesh.simulation.solid import Solid
from heartmesh.simulation.sources import Source
from heartmesh.simulation.thickening import thickened
from heartmesh.simulation.volume_templates import VolumeTemplate

_MIRROR = np.array([-1, 1, 1])


def carried(volume: VolumeTemplate, source: Source, thickness_mm: dict[int, float]) -> Solid:
    """The improved tetrahedra of the first frame. `thickness_mm` is for the whole heart's thin walls, by pool."""
    solid, anchored = volume.solid, volume.anchored
    places = volume.places.on(source.frames[0], source.template.faces) * (_MIRROR if source.is_mirrored else 1)
    if source.deformation is not None:
        nodes = _followed(solid, source.deformation(solid.nodes), anchored, places)
    else:
        ones = np.c_[solid.nodes, np.ones(len(solid.nodes))]
        nodes = ones @ np.linalg.lstsq(ones[anchored], places, rcond=None)[0]
        # In one step, a wall that thins to half would turn its inner layer inside out.
        nodes = _followed(solid, nodes, anchored, (nodes[anchored] + places) / 2)
        nodes = _followed(solid.moved(nodes), nodes, anchored, nudged(places))
    if thickness_mm:
        on_skin = np.unique(solid.skin.faces)
        nodes = _followed(solid, nodes, on_skin, thickened(solid.moved(nodes), anchored, thickness_mm)[on_skin])
    result = improved(solid.moved(nodes), solid.nodes)
    return result.mirrored(_MIRROR) if source.is_mirrored else result


def _followed(rest: Solid, nodes: Array, led: Array, places: Array) -> Array:
    """The nodes, with those numbered in `led` at `places` and the others following elastically.

    All tetrahedra weigh the same, so small ones are stiffer and keep their shape.
    """
    gradients = shape_gradients(rest.nodes, rest.tetrahedra)
    weights = 1 / np.maximum(np.square(gradients).sum((1, 2)), 10)  # so that a flat one does not stall the solver
    return nodes + harmonic(laplacian(gradients, rest.tetrahedra, weights), led, places - nodes[led], sweeps=100)
