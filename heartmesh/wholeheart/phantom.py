"""A synthetic chest scan with a known heart, made from the template alone."""

import numpy as np

from heartmesh.core.mesh import Complex
from heartmesh.core.volume import Array, Grid, Volume
from heartmesh.geometry.fields import tensor
from heartmesh.geometry.tubes import tube
from heartmesh.wholeheart.anatomies import CHEST_AORTA, CHEST_PULMONARY_ARTERY, variation
from heartmesh.wholeheart.dressing import dress
from heartmesh.wholeheart.synthesis import draw_image

_LUNG, _STOMACH, _SPINE, _LIVER = 1, 4, 6, 8
# Label, centre and half-axes, in template space.
_ORGANS = (
    (_LUNG, (-88, 35, 40), (55, 85, 115)),
    (_LUNG, (62, 40, 35), (52, 82, 120)),
    (_LIVER, (-60, 20, -100), (85, 80, 65)),
    (_STOMACH, (55, 25, -105), (48, 55, 50)),
)
# Label, centre line and radius.
_TUBES = (
    (_SPINE, ((-15, 90, -140), (-15, 98, 150)), 18),
    (CHEST_AORTA, ((-20, -7, 45), (-24, -7, 80), (-10, 20, 112), (10, 65, 90), (10, 72, 20), (0, 62, -140)), 13),
    (CHEST_PULMONARY_ARTERY, ((6, -16, 56), (10, 0, 68), (16, 25, 76), (40, 50, 68)), 11),
    (CHEST_PULMONARY_ARTERY, ((10, 8, 71), (-20, 24, 73), (-65, 32, 66)), 9),
)


def phantom(template: Complex, modality: str = "ct", seed: int = 5) -> tuple[Volume, Complex]:
    """The scan, and the heart that it shows."""
    rng = np.random.default_rng(seed)
    heart = template.moved(variation(template, rng).carry(template.points)[0])
    grid = Grid.cube(156, 2.0, np.array([-12.0, 28.0, 5.0]))
    # Files hold the slice axis first.
    grid = Grid(grid.shape, grid.affine[:, [2, 1, 0, 3]])
    tissues = dress(heart, Volume(chest_labels(grid), grid.affine), rng)
    image = draw_image(tissues, "tissues", modality, tensor(grid.points()), 2.0, rng)
    image = np.nan_to_num(image, nan=-1000) if modality == "ct" else 500 * image
    return Volume(np.rint(image).astype(np.int16), grid.affine), heart


def chest_labels(grid: Grid) -> Array:
    labels, points = np.zeros(grid.shape, np.uint8), grid.points()
    for label, centre, half_axes in _ORGANS:
        labels[(((points - centre) / half_axes) ** 2).sum(-1) < 1] = label
    for label, path, radius in _TUBES:
        labels[tube(grid, np.array(path, float), np.full(len(path), radius))] = label
    return labels
