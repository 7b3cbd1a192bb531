"""Making training cases, from label maps alone or from scans."""

from collections.abc import Callable, Sequence

import numpy as np

from heartmesh.core.mesh import Complex
from heartmesh.core.volume import Array, Volume, affine_matrix
from heartmesh.geometry.flow import Deformation
from heartmesh.wholeheart.anatomies import into_chest, variation
from heartmesh.wholeheart.dressing import dress
from heartmesh.wholeheart.pack import LATTICE, Case
from heartmesh.wholeheart.tissues import STRUCTURE_OF

_NEAR_MARGIN_MM = 42


def painted_case(template: Complex, heart: Deformation, chest: Volume, seed: Sequence[int], held_out: bool) -> Case:
    """The heart that `heart` makes of the template, varied and fitted into `chest`."""
    rng = np.random.default_rng(seed)
    points = heart.before_pose(template.points)[0]
    varied = Deformation(np.eye(4), heart.linear, (*heart.flows, variation(template.moved(points), rng)))
    points = varied.flows[-1].carry(points)[0]
    placed = into_chest(template.moved(points), chest)
    points = placed(points)
    tissues = dress(template.moved(points), chest, rng)
    near = _near(tissues, points)
    far = Volume(tissues.array[::2, ::2, ::2], tissues.affine @ affine_matrix(2 * np.eye(3)))
    labels = Volume(STRUCTURE_OF[near.array], near.affine)
    return Case("tissues", near, far, labels, _mapped(lambda lattice: placed(varied(lattice))), None, held_out)


def scan_case(
    template: Complex,
    scan: Volume,
    modality: str,
    labels: Volume,
    heart: Deformation,
    surfaces: Array | None,
    held_out: bool,
) -> Case:
    points = heart(template.points)
    near, far = _near(scan, points).shrink(1.6), scan.shrink(4.2)
    return Case(modality, near, far, _near(labels, points), _mapped(heart), surfaces, held_out)


def _near(volume: Volume, points: Array) -> Volume:
    return volume.crop(volume.grid.box(points, int(_NEAR_MARGIN_MM / volume.grid.spacing_mm.min())))


def _mapped(deformation: Callable[[Array], Array]) -> Array:
    return deformation(LATTICE.points().reshape(-1, 3)).reshape(*LATTICE.shape, 3)
