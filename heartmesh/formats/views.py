"""Label images of a cine study: one view, or one slice, a file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from heartmesh.core.errors import Refusal
from heartmesh.core.volume import Array, Grid
from heartmesh.formats.guide_points import MAX_FRAMES
from heartmesh.formats.images import image_stem, read_image, to_volume
from heartmesh.formats.labels import whole_numbers

MAX_SLICES = 64


@dataclass(frozen=True)
class View:
    """`labels` has shape (frame, slice, row, column), and `grid` places its last three axes."""

    name: str
    labels: Array
    grid: Grid
    segment_names: dict[int, str]


def read_view(files: Sequence[Path]) -> View:
    """A file with any number of frames, or several files on one grid that follow each other in time."""
    first, *others = (_read(file) for file in files)
    for other in others:
        if other.grid.shape != first.grid.shape or not np.allclose(other.grid.affine, first.grid.affine, atol=0.05):
            raise Refusal(
                f"The frames {first.name} and {other.name} are on different grids.", "Give one view's frames."
            )
        if other.segment_names != first.segment_names:
            raise Refusal(f"{first.name} and {other.name} number their segments differently.", "Save them alike.")
    labels = np.concatenate([view.labels for view in (first, *others)])
    if len(labels) > MAX_FRAMES:
        raise Refusal(f"{first.name} has {len(labels)} frames, over the limit of {MAX_FRAMES}.", "Give one heartbeat.")
    return View(first.name, labels, first.grid, first.segment_names)


def _check_is_placed(path: Path, size: tuple[int, ...]) -> None:
    if not 3 <= len(size) <= 4:
        raise Refusal(
            f"{path} has {len(size)} dimensions, so it does not say where its slices lie in the patient.",
            "Save a single slice as a 3D image that is one voxel thick.",
        )


def _read(path: Path) -> View:
    image = read_image(path, _check_is_placed)
    volume = to_volume(image)
    array = whole_numbers(volume.array, path)
    keys = (re.fullmatch(r"(Segment\d+)_Name", key) for key in image.GetMetaDataKeys())
    segments = sorted(match[1] for match in keys if match)
    names = {}
    if segments:  # Slicer's segmentation: each segment is one value on one layer
        layers, array = array.reshape(*array.shape[:3], -1), np.zeros(array.shape[:3], np.uint8)
        masks = []
        for number, segment in enumerate(segments, 1):
            layer, value = (
                int(image.GetMetaData(key)) if image.HasMetaDataKey(key := f"{segment}_{field}") else default
                for field, default in (("Layer", number - 1), ("LabelValue", 1))
            )
            value_here = value if layers.shape[-1] == 1 else number
            names[value_here] = image.GetMetaData(f"{segment}_Name")
            masks.append((layers[..., layer] == value, value_here))
        for mask, value in sorted(masks, key=lambda pair: -pair[0].sum()):  # a pool stays visible inside its outline
            array[mask] = value
    elif image.GetNumberOfComponentsPerPixel() > 1:  # Slicer's sequences put time last
        array = np.moveaxis(array, -1, 0)
    array = array.reshape(-1, *array.shape[-3:])
    grid = Grid(array.shape[1:], volume.affine)
    # The slice axis is the one that is a single voxel, or else the coarsest.
    first = int(np.argmax(np.where(np.array(grid.shape) == 1, np.inf, grid.spacing_mm.round(3))))
    order = [first, *(axis for axis in range(3) if axis != first)]
    array = array.transpose(0, *(axis + 1 for axis in order))
    if (count := np.count_nonzero(array.any((0, 2, 3)))) > MAX_SLICES:
        raise Refusal(
            f"{path} has {count} labelled slices, over the limit of {MAX_SLICES}.",
            "For a full 3D label map, use `heartmesh whole-heart --labels`.",
        )
    return View(image_stem(path) or path.name, array, Grid(array.shape[1:], grid.affine[:, [*order, 3]]), names)
