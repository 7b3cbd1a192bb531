"""Images and label maps on disk: NIfTI, NRRD, MetaImage and DICOM."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from math import prod
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from heartmesh.core.errors import Refusal
from heartmesh.core.volume import Array, Grid, Volume, affine_matrix
from heartmesh.formats.headers import Header, check_voxels, read_header, read_voxels, shared_array, shown
from heartmesh.formats.names import image_stem

MAX_PHASES = 64
Reader = Callable[[], Volume]


def read_volume(path: Path, *, is_labels: bool = False) -> Volume:
    """A 3D image with one value a voxel. A DICOM file stands for the series that it belongs to."""
    return only(path, open_phases(path, is_labels=is_labels))()


def open_phases(path: Path, *, series: str | None = None, is_labels: bool = False) -> list[Reader]:
    """Checks the headers, and gives a function that reads each phase, on a grid with right angles.

    `series` chooses among a folder's DICOM series.
    """
    readers = _open(path, series, is_labels)
    _check_count(path, len(readers))
    return [partial(lambda read: upright(path, read(), is_labels=is_labels), read) for read in readers]


def open_series(paths: Sequence[Path], open_one: Callable[[Path], list[Reader]]) -> list[Reader]:
    """One input with all its phases, or one input for each phase."""
    _check_count(paths[0], len(paths))
    return open_one(paths[0]) if len(paths) == 1 else [only(path, open_one(path)) for path in paths]


def only(path: Path, readers: list[Reader]) -> Reader:
    if len(readers) > 1:
        raise Refusal(f"{path} holds several volumes ({len(readers)}).", "Save the phase that you want as a 3D file.")
    return readers[0]


def _check_count(path: Path, count: int) -> None:
    if count > MAX_PHASES:
        raise Refusal(f"{path} has {count} phases, over the limit of {MAX_PHASES}.", "Give one heartbeat.")


def _open(path: Path, series: str | None, is_labels: bool) -> list[Reader]:
    if path.is_dir() or (path.exists() and image_stem(path) is None):
        from heartmesh.formats.dicom import open_dicom  # pydicom takes 0.2 s to import

        return open_dicom(path, series)
    header = read_header(path)
    if header.is_segmentation and not is_labels:
        raise Refusal(f"{path} is a segmentation, not a scan.", "Give it with --labels heartmesh.")
    check_is_3d(header)
    # Colours, vectors and a segmentation's layers are not phases. Slicer's sequences keep theirs as a list axis.
    is_sequence = any(key.endswith(("index type", "index values", "FrameLabels")) for key in header.fields)
    if header.components > 1 and (header.is_segmentation or len(header.size) > 3 or not is_sequence):
        raise Refusal(f"{path} has several values a voxel: colours, vectors or layers.", "Save one of them alone.")
    _check_count(path, count := prod(header.size[3:]) * header.components)

    @cache
    def arrays() -> Array:
        array = read_voxels(header.reader)
        if array.dtype.kind == "c":
            raise Refusal(f"{path} has several values a voxel: it is complex.", "Save its magnitude.")
        return (np.moveaxis(array, -1, 0) if header.components > 1 else array).reshape(-1, *header.size[2::-1])

    def read(number: int) -> Volume:
        array = arrays()[number]
        if count == 1:  # so that a series of files is not held in memory whole
            arrays.cache_clear()
        return Volume(array, header.affine)

    return [partial(read, number) for number in range(count)]


def check_is_3d(header: Header) -> None:
    if len(header.size) < 3 or min(header.size[:3]) == 1:
        raise Refusal(f"{header.path} is a 2D image ({shown(header.size)}).", "Give a 3D volume that covers the heart.")


def upright(path: Path, volume: Volume, *, is_labels: bool) -> Volume:
    """A sheared volume, such as a tilted gantry gives, on a grid with right angles that keeps its slices' planes."""
    grid = volume.grid
    if grid.has_right_angles:
        return volume
    axes = grid.affine[:3, :3] / grid.spacing_mm
    order = np.argsort(np.abs(axes.T @ axes).sum(0).round(4) + 1e-6 * grid.spacing_mm)  # the slice axis comes last
    turn, lengths = np.linalg.qr(grid.affine[:3, order])
    if (np.abs(lengths.diagonal()) < 0.5 * grid.spacing_mm[order]).any():
        raise Refusal(f"The axes of {path} are sheared by over 60 degrees.", "Correct its header.")
    affine = affine_matrix((turn * lengths.diagonal())[:, np.argsort(order)], grid.affine[:3, 3])
    corners = Grid((), affine).index(grid.corners()).round(3)
    low, high = np.floor(corners.min(0)), np.ceil(corners.max(0))
    check_voxels(path, shape := (high - low + 1).astype(int).tolist())
    target = Grid(tuple(shape), affine @ affine_matrix(np.eye(3), low))
    source, like = _place(sitk.GetImageFromArray(volume.array), grid), _place(sitk.Image([1, 1, 1], 1), target)
    method, padding = sitk.sitkNearestNeighbor if is_labels else sitk.sitkLinear, np.nanmin(volume.array)
    geometry = like.GetOrigin(), like.GetSpacing(), like.GetDirection()
    image = sitk.Resample(source, shape[::-1], sitk.Transform(), method, *geometry, 0 if is_labels else float(padding))
    return Volume(shared_array(image), target.affine)


def write_volume(path: Path, volume: Volume) -> None:
    """An array of four axes has time first."""
    check_right_angles(volume.grid)
    arrays = volume.array.reshape(-1, *volume.array.shape[-3:])
    images = [_place(sitk.GetImageFromArray(array), volume.grid) for array in arrays]
    _write(path, sitk.JoinSeries(images) if volume.array.ndim > 3 else images[0])


def move_image(path: Path, matrix: Array) -> None:
    """Apply a 4x4 matrix to a 3D file's header. Its voxels and its other fields stay as they are."""
    header = read_header(path)
    check_right_angles(grid := Grid((), matrix @ header.affine))
    _write(path, _place(header.reader.Execute(), grid))


def _write(path: Path, image: sitk.Image) -> None:
    try:
        sitk.WriteImage(image, str(path), useCompression=path.suffix == ".gz")
        read_header(path)  # ITK does not notice a full disk
    except (RuntimeError, Refusal) as error:
        raise OSError(f"could not write {path}") from error


def _place(image: sitk.Image, grid: Grid) -> sitk.Image:
    image.SetSpacing(grid.spacing_mm[::-1].tolist())
    image.SetDirection((grid.affine[:3, :3] / grid.spacing_mm)[:, ::-1].ravel().tolist())
    image.SetOrigin(grid.affine[:3, 3].tolist())
    return image


def check_right_angles(grid: Grid) -> None:
    """Image files hold no shear: a label map written on such a grid would lie off its mesh."""
    if not grid.has_right_angles:
        raise Refusal("The volume's axes are not at right angles.", "Resample it to a regular grid.")
