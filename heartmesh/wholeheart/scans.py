"""From a scan as it was read to one that the networks can take."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from heartmesh.core.errors import Refusal
from heartmesh.core.volume import Array, Grid, Volume, affine_matrix
from heartmesh.formats.images import check_right_angles
from heartmesh.geometry.resampling import resample
from heartmesh.wholeheart.hounsfield import ct_offset, infer_modality

_WORKING_MM = 1.7  # finer detail than this is lost in the networks' own resampling
_EXTENT_MM = (30, 2500)
_DENSEST_CHEST_HU = 700


def check_grid(grid: Grid) -> None:
    check_right_angles(grid)
    extent = grid.spacing_mm * grid.shape
    if extent.min() < _EXTENT_MM[0] or extent.max() > _EXTENT_MM[1]:
        shown = " x ".join(f"{length:.4g}" for length in extent[::-1])
        raise Refusal(
            f"The volume measures {shown} mm, and each side must be from {_EXTENT_MM[0]} to {_EXTENT_MM[1]} mm.",
            "Give a 3D volume that covers the heart, with its voxel size in millimetres.",
        )


@dataclass(frozen=True)
class Scan:
    """An image at the resolution that the networks need. `field` is false where it holds only padding.

    `given` is the image as it was read, whose values are `offset` above those of `image`.
    """

    image: Volume
    field: Volume
    modality: str
    given: Volume
    offset: int = 0

    @property
    def grid(self) -> Grid:
        return self.given.grid

    def contains(self, points: Array) -> Array:
        index = np.rint(self.field.grid.index(points)).astype(int).clip(0, np.array(self.field.array.shape) - 1)
        return self.image.grid.contains(points) & self.field.array[tuple(index.T)]

    def on(self, grid: Grid) -> Array:
        """The image on another grid, with NaN where there is none."""
        values = resample(self.image, grid)
        if not self.field.array.all():
            values[resample(self.field, grid) < 0.5] = np.nan
        return values


def working_copy(volume: Volume, modality: str | None = None) -> Scan:
    """Voxels that are not numbers are filled from their neighbours. Without `modality`, it is inferred."""
    check_grid(volume.grid)
    small = volume.shrink(_WORKING_MM)
    array, known = small.array, np.isfinite(small.array)
    if not known.all():
        lowest = array.min(where=known, initial=np.inf) if known.any() else 0
        total, count = (ndimage.uniform_filter(a, 3) for a in (np.where(known, array, 0), known.astype(np.float32)))
        array = np.where(known, array, np.where(count > 0.02, total / np.maximum(count, 0.02), lowest))
    if np.ptp(array) <= 1e-5 * np.abs(array.flat[0]):
        raise Refusal("The image is constant: every voxel has the same value, or none.", "Give a CT or MR scan.")
    field = _field(array[::2, ::2, ::2])
    values = array[::2, ::2, ::2][field]
    offset = 0 if modality == "mr" else ct_offset(values)
    if modality == "ct" and values.size and np.median(values) - offset > _DENSEST_CHEST_HU:
        raise Refusal("The CT's values are not Hounsfield units.", "Rescale it, or leave out the modality.")
    image, field_affine = Volume(array - offset, small.affine), small.affine @ affine_matrix(2 * np.eye(3))
    return Scan(image, Volume(field, field_affine), modality or infer_modality(values - offset), volume, offset)


def _field(array: Array) -> Array:
    """All but the padding that a round reconstruction or a resampling leaves: a corner's value, exactly, in bulk."""
    values, counts = np.unique(array[[0, -1]][:, [0, -1]][..., [0, -1]], return_counts=True)
    padding = array == values[counts.argmax()]
    parts = ndimage.label(ndimage.maximum_filter(ndimage.minimum_filter(padding, 3), 3))[0]
    at_corners = np.unique(parts[[0, -1]][:, [0, -1]][..., [0, -1]])
    return ~np.isin(parts, at_corners[at_corners > 0])
