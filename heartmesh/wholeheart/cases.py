"""Making training cases, from label maps alone or from scans."""

from collections.abc import Callable, Sequence

import numpy as np

from heartmesh.core.mesh import Complex
from heartmesh.core.volume import Array, Grid, Volume, affine_matrix, transform
from heartmesh.geometry.fields import sample, tensor
from heartmesh.geometry.flow import Deformation
from heartmesh.wholeheart.anatomies import into_chest, variation
from heartmesh.wholeheart.dressing import dress
from heartmesh.wholeheart.pack import LATTICE, Case
from heartmesh.wholeheart.synthesis import nearest_values
from heartmesh.wholeheart.tissues import STRUCTURE_OF

_NEAR_MARGIN_MM = 42


def painted_case(
    template: Complex, heart: Deformation, traced: Volume | None, chest: Volume, seed: Sequence[int], held_out: bool
) -> Case:
    """The heart that `heart` makes of the template, varied, in `chest`.

    The heart takes the chest's shape. With `traced`, its own label map, it keeps its own and the chest gives way.
    """
    rng = np.random.default_rng(seed)
    points = heart.before_pose(template.points)[0]
    flow = variation(template.moved(points), rng)
    varied, points = Deformation(np.eye(4), heart.linear, (*heart.flows, flow)), flow.carry(points)[0]
    placed = into_chest(template.moved(points), chest)
    if traced is None:
        tissues, mapped = dress(template.moved(points := placed(points)), chest, rng), lambda x: placed(varied(x))
    else:
        grid = Grid.around(transform(np.linalg.inv(placed.pose @ placed.linear), chest.grid.corners()), 1.5, 0)
        grid = grid.crop(grid.box(points, 90))
        unvaried = Deformation(heart.pose, np.eye(4), (flow.reversed(),))
        around, own = Volume(pulled(chest, placed, grid), grid.affine), pulled(traced, unvaried, grid)
        tissues, mapped = dress(template.moved(points), around, rng, own), varied
    near = _near(tissues, points)
    far = Volume(tissues.array[::2, ::2, ::2], tissues.affine @ affine_matrix(2 * np.eye(3)))
    return Case("tissues", near, far, Volume(STRUCTURE_OF[near.array], near.affine), _mapped(mapped), None, held_out)


def pulled(labels: Volume, deformation: Callable[[Array], Array], grid: Grid) -> Array:
    """The label where `deformation` takes each voxel of `grid`, and 0 outside the map."""
    coarse = Grid.around(grid.corners(), 5, 0)
    places = tensor(_mapped(deformation, coarse)).permute(3, 0, 1, 2)
    values, inside = nearest_values(labels, sample(places, coarse, tensor(grid.points())))
    return values * inside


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


def _mapped(deformation: Callable[[Array], Array], grid: Grid = LATTICE) -> Array:
    return deformation(grid.points().reshape(-1, 3)).reshape(*grid.shape, 3)
