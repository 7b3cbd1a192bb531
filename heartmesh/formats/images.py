"""Images and label maps on disk: NIfTI, NRRD, MetaImage and DICOM."""

import gzip
import struct
import zlib
from collections.abc import Callable
from math import prod
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from heartmesh.core.errors import Refusal
from heartmesh.core.volume import Array, Grid, Volume, affine_matrix
from heartmesh.formats.dicom import series_files
from heartmesh.formats.headers import SUFFIXES, read_header

MAX_VOXELS = 2**30
_ANOTHER = "Give a whole NIfTI, NRRD or MHA file, or a DICOM folder."


def image_stem(path: Path) -> str | None:
    """The file's name without its image suffix, or None if it has none."""
    return next((path.name[: -len(end)] for end in SUFFIXES if path.name.lower().endswith(end)), None)


def read_volume(path: Path) -> Volume:
    """A 3D image with one value a voxel. A DICOM file stands for the series that it belongs to."""
    image = read_image(path, _check_is_one_volume)
    if image.GetNumberOfComponentsPerPixel() > 1 or "complex" in image.GetPixelIDTypeAsString():
        raise Refusal(f"{path} has several values a voxel: colours, phases or layers.", "Save one of them alone.")
    return to_volume(
        image[(slice(None),) * 3 + (0,) * (image.GetDimension() - 3)] if image.GetDimension() > 3 else image
    )


def read_image(path: Path, check_size: Callable[[Path, tuple[int, ...]], None]) -> sitk.Image:
    """`check_size` sees the header before any memory is taken."""
    if not path.exists():
        raise Refusal(f"{path} does not exist.", "Check the path.")
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    try:
        files = [path] if path.is_file() and image_stem(path) is not None else series_files(path)
        reader = read_header(files[0])
        size = (*reader.GetSize()[:2], len(files)) if len(files) > 1 else reader.GetSize()
        check_size(path, size)
        if prod(size) * reader.GetNumberOfComponents() > MAX_VOXELS:
            raise Refusal(
                f"{path} has {_shown(size)} voxels, over the limit of {MAX_VOXELS:,}.", "Crop it to the chest."
            )
        if len(files) > 1:
            return sitk.ReadImage([str(file) for file in files], sitk.sitkFloat32, "GDCMImageIO")
        if reader.HasMetaDataKey("vox_offset"):
            data_bytes = prod(size) * int(reader.GetMetaData("bitpix")) // 8
            _check_nifti_length(path, int(float(reader.GetMetaData("vox_offset"))) + data_bytes)
        return reader.Execute()
    except (RuntimeError, OSError, EOFError, zlib.error) as error:
        reason = str(error).strip().splitlines()[-1].rpartition("): ")[2].removeprefix("sitk::ERROR: ")
        raise Refusal(f"{path} is damaged, cut off or not an image ({reason}).", _ANOTHER) from error


def to_volume(image: sitk.Image) -> Volume:
    """Further axes and components stay in the array, before and after the three of space."""
    axes = (np.reshape(image.GetDirection(), (image.GetDimension(), -1)) * image.GetSpacing())[:3, :3]
    return Volume(sitk.GetArrayFromImage(image), affine_matrix(axes[:, ::-1], np.array(image.GetOrigin()[:3])))


def write_volume(path: Path, volume: Volume) -> None:
    """An array of four axes has time first."""
    arrays = volume.array.reshape(-1, *volume.array.shape[-3:])
    images = [_place(sitk.GetImageFromArray(array), volume.grid) for array in arrays]
    image = sitk.JoinSeries(images) if volume.array.ndim > 3 else images[0]
    try:
        sitk.WriteImage(image, str(path), useCompression=path.suffix == ".gz")
    except RuntimeError as error:
        raise OSError(f"could not write {path}") from error


def move_image(path: Path, matrix: Array) -> None:
    """Apply a 4x4 matrix to a 3D file's header. Its voxels and its other fields stay as they are."""
    image = read_header(path).Execute()
    _place(image, to_volume(image).grid.moved(matrix))
    sitk.WriteImage(image, str(path))


def _place(image: sitk.Image, grid: Grid) -> sitk.Image:
    check_right_angles(grid)
    image.SetSpacing(grid.spacing_mm[::-1].tolist())
    image.SetDirection((grid.affine[:3, :3] / grid.spacing_mm)[:, ::-1].ravel().tolist())
    image.SetOrigin(grid.affine[:3, 3].tolist())
    return image


def check_right_angles(grid: Grid) -> None:
    """Image files hold no shear: a label map written on such a grid would lie off its mesh."""
    axes = grid.affine[:3, :3] / np.maximum(grid.spacing_mm, 1e-30)
    if not np.allclose(axes.T @ axes, np.eye(3), atol=2e-3):
        raise Refusal("The volume's axes are not at right angles.", "Resample it to a regular grid.")


def _shown(size: tuple[int, ...]) -> str:
    return " x ".join(map(str, size))


def _check_is_one_volume(path: Path, size: tuple[int, ...]) -> None:
    if len(size) < 3 or min(size[:3]) == 1:
        raise Refusal(f"{path} is a 2D image ({_shown(size)}).", "Give a 3D volume that covers the heart.")
    if prod(size[3:]) > 1:
        raise Refusal(f"{path} holds several volumes ({_shown(size)}).", "Save the phase that you want as a 3D file.")


def _check_nifti_length(path: Path, expected: int) -> None:
    """ITK fills the missing end of a NIfTI file with zeros, and says nothing."""
    length = path.stat().st_size
    if path.suffix.lower() == ".gz":
        with path.open("rb") as file:
            file.seek(-4, 2)
            if struct.unpack("<I", file.read())[0] == expected % 2**32:  # gzip ends with the unpacked length
                return
        with gzip.open(path) as unpacked:
            length = unpacked.seek(0, 2)
    if length < expected:
        raise EOFError(f"it has {length:,} of {expected:,} bytes")
