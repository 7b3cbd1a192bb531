"""From a scan as it was read to one that the networks can take."""

import numpy as np
from scipy import ndimage

from heartmesh.core.errors import Refusal
from heartmesh.core.volume import Array, Grid, Volume
from heartmesh.formats.images import check_right_angles

_WORKING_MM = 1.7  # finer detail than this is lost in the networks' own resampling
_EXTENT_MM = (30, 2500)


def check_grid(grid: Grid) -> None:
    check_right_angles(grid)
    extent = grid.spacing_mm * grid.shape
    if extent.min() < _EXTENT_MM[0] or extent.max() > _EXTENT_MM[1]:
        shown = " x ".join(f"{length:.4g}" for length in extent[::-1])
        raise Refusal(
            f"The volume measures {shown} mm, and each side must be from {_EXTENT_MM[0]} to {_EXTENT_MM[1]} mm.",
            "Give a 3D volume that covers the heart, with its voxel size in millimetres.",
        )


def working_copy(scan: Volume) -> Volume:
    """The scan at the resolution that is needed, in float32, with gaps filled from their neighbours."""
    small = scan.shrink(_WORKING_MM)
    array, known = small.array, np.isfinite(small.array)
    if not known.all():
        lowest = array.min(where=known, initial=np.inf) if known.any() else 0
        total, count = (ndimage.uniform_filter(a, 3) for a in (np.where(known, array, 0), known.astype(np.float32)))
        array = np.where(known, array, np.where(count > 0.02, total / np.maximum(count, 0.02), lowest))
    if np.ptp(array) <= 1e-5 * np.abs(array.flat[0]):
        raise Refusal("The image is constant: every voxel has the same value, or none.", "Give a CT or MR scan.")
    return Volume(array, small.affine)


def infer_modality(image: Array) -> str:
    """CT if the values can be Hounsfield units: fat or air well below zero, and few beyond dense bone."""
    low, high = np.percentile(image[::2, ::2, ::2], [1, 90])
    return "ct" if low < -30 and 0 < high + 500 < 2000 else "mr"
