"""Distances and shapes on voxel masks with equal spacing along all axes."""

import numpy as np
from scipy import ndimage

from heartmesh.core.volume import Array


def bounding_box(mask: Array, margin: int) -> tuple[slice, ...]:
    """The slices around a mask that is not empty."""
    shadow = np.asarray(mask.any(0))
    lines = map(np.flatnonzero, (mask.any((1, 2)), shadow.any(1), shadow.any(0)))
    return tuple(
        slice(max(int(line[0]) - margin, 0), min(int(line[-1]) + margin + 1, size))
        for line, size in zip(lines, mask.shape, strict=True)
    )


def distance_to(mask: Array, spacing_mm: float, limit_mm: float) -> Array:
    """The distance from each voxel to the nearest voxel of `mask`, up to `limit_mm`."""
    distance = np.full(mask.shape, limit_mm, np.float32)
    if mask.any():
        box = bounding_box(mask, int(limit_mm / spacing_mm) + 1)
        distance[box] = np.minimum(ndimage.distance_transform_edt(~mask[box]) * spacing_mm, limit_mm)
    return distance


def near(mask: Array, spacing_mm: float, reach_mm: float) -> Array:
    return distance_to(mask, spacing_mm, reach_mm + 1) <= reach_mm


def largest_part(mask: Array) -> Array:
    parts, count = ndimage.label(mask)
    return mask if count < 2 else parts == np.bincount(parts[mask]).argmax()
