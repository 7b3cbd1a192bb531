"""Making a label map fit to be cut into a template."""

from collections.abc import Iterable, Sequence
from itertools import product

import numpy as np
from scipy import ndimage

from heartmesh.core.errors import Refusal
from heartmesh.core.volume import Array, Grid, Volume
from heartmesh.geometry.extraction import pinches
from heartmesh.geometry.masks import largest_part


def nearest_labels(labels: Volume, grid: Grid) -> Array:
    return ndimage.map_coordinates(labels.array, np.moveaxis(labels.grid.index(grid.points()), -1, 0), order=0)


def smooth_labels(array: Array, sigma: float) -> Array:
    values = np.unique(array)
    return values[np.argmax([ndimage.gaussian_filter((array == v).astype(np.float32), sigma) for v in values], axis=0)]


def make_manifold(array: Array, unions: Sequence[Iterable[int]]) -> None:
    """Change single voxels until each label is one piece, and each union of labels has a manifold boundary."""
    for value in np.unique(array):
        stray = (array == value) & ~largest_part(array == value)
        if stray.any():
            array[stray] = array[tuple(ndimage.distance_transform_edt(stray, return_indices=True)[1][:, stray])]
    tables = np.array([np.isin(np.arange(256), list(union)) for union in unions])

    def count(window: Array) -> int:
        return sum(int(pinches(table[window]).sum()) for table in tables)

    rng = np.random.default_rng(0)
    for _ in range(30):
        blocks = np.argwhere(np.any([pinches(table[array]) for table in tables], axis=0))
        if not len(blocks):
            return
        for block in blocks:
            window = array[tuple(slice(start - 1, start + 3) for start in block)]
            if not count(window[1:3, 1:3, 1:3]):
                continue
            options = []
            for voxel, value in product(product((1, 2), repeat=3), np.unique(window[1:3, 1:3, 1:3])):
                trial = window.copy()
                trial[voxel] = value
                if value != window[voxel]:
                    options.append((count(trial) + rng.random(), voxel, value))
            _, voxel, value = min(options)
            window[voxel] = value
    raise Refusal("The label map has contacts that cannot be made manifold.", "Smooth it, or lower voxel_mm.")
