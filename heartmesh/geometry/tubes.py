"""Drawing vessels into voxels."""

import numpy as np
from scipy.interpolate import make_interp_spline

from heartmesh.core.volume import Array, Grid


def tube(grid: Grid, path: Array, radii_mm: Array) -> Array:
    """The voxels within a smooth tube with round ends, through `path`, with a radius at each of its points."""
    length = np.r_[0, np.cumsum(np.linalg.norm(np.diff(path, axis=0), axis=1))]
    spline = make_interp_spline(length, np.c_[path, radii_mm], k=min(2, len(path) - 1))
    spacing = grid.spacing_mm.min()
    mask = np.zeros(grid.shape, bool)
    for *centre, radius in spline(np.linspace(0, length[-1], int(length[-1] / spacing) + 2)):
        box = grid.box(np.array([centre]), int(radius / spacing) + 1)
        mask[box] |= ((grid.crop(box).points() - np.array(centre, np.float32)) ** 2).sum(-1) <= radius**2
    return mask
