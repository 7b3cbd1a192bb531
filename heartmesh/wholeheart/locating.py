"""Finding the heart's place, orientation and size in a scan."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice, product

import numpy as np
import torch

from heartmesh.core.volume import Array, Grid, Volume, transform
from heartmesh.geometry.fields import tensor
from heartmesh.geometry.surfaces import scale_of, similarity
from heartmesh.wholeheart.intensity import normalise
from heartmesh.wholeheart.model import FRAME_CENTRE, LinFloNet, coarser
from heartmesh.wholeheart.scans import Scan

_ZOOMS = (1.0, 0.6)  # the second search is for the smallest children
_CANDIDATES, _PASSES, _FEWEST_CELLS = 3, 2, 12
_SURE, _BEYOND_DOUBT = 0.6, 0.8


@dataclass(frozen=True)
class Sighting:
    """`pose` takes template space to the patient. `score` is near 1 for a whole heart, and 0 for none."""

    pose: Array
    score: float

    @property
    def is_sure(self) -> bool:
        return self.score > _SURE


def locate(scan: Scan, model: LinFloNet) -> Sighting | None:
    """Search windows that cover the scan, then look again at the best with the heart centred, upright and to scale."""
    best, coarse = None, replace(scan, image=scan.image.shrink(3.3))
    for zoom in _ZOOMS:
        for candidate in islice(_search(coarse, model, zoom), _CANDIDATES):
            sighting = _settle(coarse, model, candidate.pose)
            if sighting and (best is None or sighting.score > best.score):
                best = sighting
            if best and best.is_sure:
                return best
    return best


def is_mirrored(scan: Scan, model: LinFloNet, sighting: Sighting | None) -> bool:
    """Whether a mirror image of the scan shows a clearly better heart than `sighting`, which is the scan's own."""
    score = sighting.score if sighting else 0
    for axis in range(3) if score < _BEYOND_DOUBT else ():
        mirror = np.diag(1 - 2 * np.eye(4)[axis])
        image, field = (Volume(each.array, mirror @ each.affine) for each in (scan.image, scan.field))
        if (other := locate(replace(scan, image=image, field=field), model)) and other.score > max(_SURE, score + 0.1):
            return True
    return False


def _settle(scan: Scan, model: LinFloNet, pose: Array) -> Sighting | None:
    sizes, sighting = model.recipe.locator, None
    for _ in range(_PASSES):
        window = Grid.cube(sizes.size, sizes.spacing_mm, FRAME_CENTRE).moved(pose)
        if (sighting := _look(scan.on(window), window, scan.modality, model)) is None:
            break
        pose = sighting.pose
    return sighting


def _search(scan: Scan, model: LinFloNet, zoom: float) -> Iterator[Sighting]:
    """Sure sightings at once, and then the others, best first."""
    size, spacing = model.recipe.locator.size, model.recipe.locator.spacing_mm * zoom
    corners = scan.image.grid.corners()
    half = np.maximum(np.ptp(corners, axis=0), spacing * (size - 1)) / 2 - 1e-3
    grid = Grid.around(corners.mean(0) + np.array([-half, half]), spacing, 0)
    whole = Volume(scan.on(grid), grid.affine)
    # Neighbouring windows overlap by a heart's width, so one of them holds all of it.
    starts = (np.linspace(0, n - size, int(np.ceil((n - size) / (0.55 * size))) + 1).astype(int) for n in grid.shape)
    windows = (whole.crop(tuple(slice(i, i + size) for i in corner)) for corner in product(*starts))
    unsure = []
    for sighting in filter(None, (_look(window.array, window.grid, scan.modality, model) for window in windows)):
        if sighting.is_sure:
            yield sighting
        else:
            unsure.append(sighting)
    yield from sorted(unsure, key=lambda sighting: -sighting.score)


@torch.no_grad()
def _look(image: Array, window: Grid, modality: str, model: LinFloNet) -> Sighting | None:
    """Each cell that is heart says where in the template it is. The pose is the similarity that they agree on."""
    logits, places = model.locator(tensor(normalise(image, modality), model.device)[None, None])
    heart, places, cells = logits[0].sigmoid().cpu().numpy(), places[0].cpu().numpy(), coarser(window, 2)
    chosen = heart > 0.3
    if chosen.sum() < _FEWEST_CELLS:
        return None
    weights = heart = heart[chosen] - 0.3
    points, places = cells.points()[chosen].astype(float), places[chosen].astype(float)
    for _ in range(4):
        to_template = similarity(points, places, weights)
        weights = heart / (1 + ((transform(to_template, points) - places) ** 2).sum(1) / 12**2) ** 2
    if not 0.5 < scale_of(to_template) < 3.5:
        return None
    template_ml = weights.sum() / 0.7 * cells.voxel_ml * scale_of(to_template) ** 3
    return Sighting(np.linalg.inv(to_template), float(template_ml / 450))
