"""Label images of a cine study: one view, or one slice, a file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from heartmesh.core.errors import Refusal
from heartmesh.core.volume import Array, Grid, affine_matrix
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


def files_of_views(views: Sequence[Sequence[Path]]) -> list[Sequence[Path]]:
    """A folder stands for the label images in it, each a view or a slice."""
    listed: list[Sequence[Path]] = []
    for files in views:
        if not files[0].is_dir():
            listed.append(files)
        elif found := [[file] for file in sorted(files[0].iterdir()) if image_stem(file) and file.name[0] != "."]:
            listed += found
        else:
            raise Refusal(
                f"{files[0]} holds no label images.", "Give NIfTI or NRRD files, or one guide-point folder alone."
            )
    return listed


def read_view(files: Sequence[Path]) -> View:
    """A file with any number of frames, or several that follow each other in time. Each may be cropped differently."""
    views = [_read(file) for file in files]
    first, starts = views[0], np.array([views[0].grid.index(view.grid.affine[:3, 3]) for view in views])
    for view, start in zip(views, starts, strict=True):
        same_axes = np.allclose(view.grid.affine[:, :3], first.grid.affine[:, :3], atol=1e-3)
        if not same_axes or np.abs(start - start.round()).max() > 0.05 or np.abs(start).max() > 2000:
            raise Refusal(f"The frames {first.name} and {view.name} are on different grids.", "Give one view's frames.")
        if any(first.segment_names.get(value, name) != name for value, name in view.segment_names.items()):
            raise Refusal(f"{first.name} and {view.name} number their segments differently.", "Save them alike.")
    if (count := sum(len(view.labels) for view in views)) > MAX_FRAMES:
        raise Refusal(f"{first.name} has {count} frames, over the limit of {MAX_FRAMES}.", "Give one heartbeat.")
    starts = starts.round().astype(int)
    ends = starts + [view.grid.shape for view in views]
    margins = np.stack([starts - starts.min(0), ends.max(0) - ends], axis=-1)
    labels = np.concatenate([np.pad(view.labels, [(0, 0), *each]) for view, each in zip(views, margins, strict=True)])
    grid = Grid(labels.shape[1:], first.grid.affine @ affine_matrix(np.eye(3), starts.min(0)))
    return View(first.name, labels, grid, first.segment_names)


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
