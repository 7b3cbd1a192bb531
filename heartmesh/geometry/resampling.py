"""An image on another grid."""

import numpy as np
from scipy import ndimage

from heartmesh.core.volume import Array, Grid, Volume


def resample(volume: Volume, grid: Grid) -> Array:
    """Trilinear, in float32, and blurred just enough not to alias. It is NaN outside the image."""
    spacing = float(grid.spacing_mm.mean())
    margin = 2 + int(2 * spacing / volume.grid.spacing_mm.min())  # the blur's reach
    part = volume.crop(volume.grid.box(grid.corners(), margin)).shrink(spacing / 2)
    sigma = np.sqrt(np.maximum((0.4 * spacing / part.grid.spacing_mm) ** 2 - 0.25, 0))
    array = ndimage.gaussian_filter(part.array, np.where(sigma > 0.3, sigma, 0), mode="nearest", truncate=2.5)
    to_index = np.linalg.inv(part.affine) @ grid.affine
    values = ndimage.affine_transform(array, to_index, output_shape=grid.shape, order=1, mode="nearest")
    for row, size in zip(np.linalg.inv(volume.affine) @ grid.affine, volume.array.shape, strict=False):
        a, b, c = (
            step * np.arange(count, dtype=np.float32) for step, count in zip(row.tolist(), grid.shape, strict=False)
        )
        values[np.abs(a[:, None, None] + b[:, None] + (c + float(row[3] - (size - 1) / 2))) > size / 2] = np.nan
    return values
