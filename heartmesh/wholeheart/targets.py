"""Label maps and class probabilities, as something that a template can be fitted to."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from heartmesh.core import anatomy
from heartmesh.core.anatomy import LV, MYOCARDIUM, VESSELS
from heartmesh.core.mesh import Complex
from heartmesh.core.threads import threaded
from heartmesh.core.volume import Array, Grid, Volume, transform
from heartmesh.geometry.distance import Distances, signed_distance
from heartmesh.geometry.fields import tensor
from heartmesh.geometry.fitting import Attraction, Target
from heartmesh.geometry.masks import bounding_box, largest_part
from heartmesh.geometry.resampling import resample
from heartmesh.wholeheart.scans import Scan

Shares = dict[int, Array]
"""For each label that is present, the part of every voxel that it fills."""

_VESSEL_WEIGHT = 0.6


def label_shares(labels: Volume, grid: Grid) -> Shares:
    def share_of(value: int) -> Array:
        mask, share = labels.array == value, np.zeros(grid.shape, np.float32)
        if mask.any():
            part = Volume(mask, labels.affine).crop(bounding_box(mask, 2))
            box = grid.box(part.grid.corners(), 2)
            share[box] = _continued(resample(part, grid.crop(box)), part, grid.crop(box))
        return share

    values = anatomy.STRUCTURES.values()
    return {value: share for value, share in zip(values, threaded(share_of, values), strict=True) if share.max() > 0.5}


def _continued(share: Array, part: Volume, grid: Grid) -> Array:
    """Continue a structure past the edge of its label map, so that the edge is not taken for a wall."""
    beyond = np.isnan(share)
    index = np.rint(part.grid.index(grid.points()[beyond])).astype(int).clip(0, np.array(part.array.shape) - 1)
    share[beyond] = part.array[tuple(index.T)]
    return share


def solid(share: Array) -> Array:
    """Without islands, holes or the gaps between trabeculae, none of which a template can follow."""
    box = bounding_box(share > 0.5, 4)
    inside = largest_part(share[box] > 0.5)
    filled = ndimage.binary_fill_holes(ndimage.binary_closing(inside, iterations=2) | inside)
    result = np.zeros_like(share)
    result[box] = np.where(ndimage.binary_erosion(filled), 1, share[box] * ndimage.binary_dilation(inside))
    return result


def heart_target(template: Complex, shares: Shares, grid: Grid, seen: Callable[[Array], Array]) -> Target:
    """What draws each face of the template. Structures without a share draw nothing."""
    fields: list[Array] = []
    attractions: list[Attraction] = []
    is_opening = template.named(*anatomy.OPENINGS)
    for value in anatomy.STRUCTURES.values():
        if value not in shares:
            continue
        # The epicardium is the boundary of muscle and pool together, which has no thin part to jump across.
        regions = (MYOCARDIUM, LV) if value == MYOCARDIUM and LV in shares else (value,)
        chosen, faces = template.outward(regions)
        lids, channel = is_opening[chosen], len(fields)
        fields.append(np.minimum(sum(shares[region] for region in regions), 1))
        if value in VESSELS:
            attractions.append(Attraction(faces[~lids], channel, _VESSEL_WEIGHT, open_ended=True))
        else:
            attractions += [Attraction(faces[~lids], channel), Attraction(faces[lids], channel, lid=True)]
    return target_of(fields, attractions, grid, seen)


def target_of(fields: list[Array], attractions: list[Attraction], grid: Grid, seen: Callable[[Array], Array]) -> Target:
    distances = np.stack(threaded(lambda share: signed_distance(solid(share), float(grid.spacing_mm[0])), fields))
    return Target(Distances(tensor(distances), grid), attractions, seen)


def seen_in(scan: Grid | Scan, pose: Array) -> Callable[[Array], Array]:
    return lambda points: scan.contains(transform(pose, points))
