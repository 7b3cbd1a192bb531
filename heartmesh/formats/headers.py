"""An image file's header, and the limits that are checked on it before any memory is taken."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import prod
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from heartmesh.core.errors import Refusal
from heartmesh.core.volume import Array, affine_matrix
from heartmesh.formats import nifti
from heartmesh.formats.names import SUFFIXES, image_suffix

MAX_VOXELS, MAX_FILE_VOXELS = 2**30, 2**32
"""Of one 3D volume, and of a file with all its phases or layers."""
ANOTHER = "Give a whole NIfTI-1, NRRD or MHA file, or a DICOM folder."
_BEST_DEFLATE = 1040  # no stream unpacks to more than this many times its length


@dataclass(frozen=True)
class Header:
    """`size` is in the file's order, x first. `affine` is a `Volume`'s, for the three axes of space."""

    path: Path
    size: tuple[int, ...]
    components: int
    affine: Array
    fields: dict[str, str]
    reader: sitk.ImageFileReader

    @property
    def is_segmentation(self) -> bool:
        return "Segment0_ID" in self.fields


def read_header(path: Path) -> Header:
    if not path.exists():
        raise Refusal(f"{path} does not exist.", "Check the path.")
    if (suffix := image_suffix(path)) is None or not path.is_file():
        raise Refusal(f"{path} is not a NIfTI, NRRD or MHA file.", "Save it as one of them.")
    with reading(path):
        reader = sitk.ImageFileReader()
        reader.SetImageIO(SUFFIXES[suffix])
        reader.SetFileName(str(path))
        reader.ReadImageInformation()
        size, components = reader.GetSize(), reader.GetNumberOfComponents()
        check_voxels(path, size + (components,) * (components > 1))
        fields = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys() if key.isascii()}
        count, affine = min(len(size), 3), np.eye(4)
        axes = np.reshape(reader.GetDirection(), (len(size), -1)) * reader.GetSpacing()
        affine[:count, :count], affine[:count, 3] = axes[:count, :count], reader.GetOrigin()[:count]
        if SUFFIXES[suffix] == "NiftiImageIO":
            nifti.check_length(path, fields)
            affine = nifti.true_affine(path, fields, affine)
        elif suffix not in (".nhdr", ".mhd"):
            width = sitk.Image([1, 1], reader.GetPixelID()).GetSizeOfPixelComponent()
            if prod(size) * components * width > _BEST_DEFLATE * path.stat().st_size:
                raise EOFError(f"it is too short for {shown(size)} voxels")
    if not np.isfinite(affine).all() or abs(np.linalg.det(affine)) < 1e-18:
        raise Refusal(f"{path} has no usable voxel size, orientation or origin.", "Correct its header.")
    return Header(path, size, components, affine_matrix(affine[:3, 2::-1], affine[:3, 3]), fields, reader)


def read_voxels(reader: sitk.ImageFileReader) -> Array:
    """Further axes come before the three of space, and components after them."""
    with reading(Path(reader.GetFileName())):
        return shared_array(reader.Execute())


def shared_array(image: sitk.Image) -> Array:
    """The image's own memory, since a copy would double the peak."""
    return np.asarray(_Owner(image))


class _Owner:
    def __init__(self, image: sitk.Image) -> None:
        interface = sitk.GetArrayViewFromImage(image).__array_interface__
        self.image, self.__array_interface__ = image, interface | {"data": (interface["data"][0], False)}


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns what ITK raises into a refusal."""
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    if any("\ud800" <= letter <= "\udfff" for letter in str(path)):
        raise Refusal(f"The path {path!a} is not UTF-8.", "Rename it.")
    try:
        yield
    except (RuntimeError, OSError, EOFError, zlib.error) as error:
        if "allocate memory" in str(error) or "bad_alloc" in str(error):
            raise MemoryError(f"{path} does not fit") from error
        if "orthonormal" in str(error):
            raise Refusal(
                f"{path} has a sheared sform and no qform.", "Give its DICOM folder, or resample it to a regular grid."
            ) from error
        reason = str(error).strip().splitlines()[-1].rpartition("): ")[2].removeprefix("sitk::ERROR: ")
        raise Refusal(f"{path} is damaged, cut off or not an image ({reason}).", ANOTHER) from error


def check_voxels(path: Path, size: Sequence[int]) -> None:
    for count, limit in ((prod(size[:3]), MAX_VOXELS), (prod(size), MAX_FILE_VOXELS)):
        if count > limit:
            raise Refusal(f"{path} has {shown(size)} voxels, over the limit of {limit:,}.", "Crop it to the chest.")


def shown(size: Sequence[int]) -> str:
    return " x ".join(map(str, size))
