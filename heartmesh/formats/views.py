"""Label images of a cine study: one view, or one slice, a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path

import numpy as np

from heartmesh.core.contours import check_counts
from heartmesh.core.errors import Refusal
from heartmesh.core.volume import Array, Grid, affine_matrix
from heartmesh.formats.headers import Header, check_voxels, read_header, read_voxels
from heartmesh.formats.labels import whole_numbers
from heartmesh.formats.names import image_stem, images_in
from heartmesh.formats.segments import flattened, segments_of

MAX_STACK = 64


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
        elif found := [[file] for file in images_in(files[0])]:
            listed += found
        else:
            raise Refusal(
                f"{files[0]} holds no label images.", "Give NIfTI or NRRD files, or one guide-point folder alone."
            )
    check_counts("The study", slices=len(listed))
    return listed


def read_view(files: Sequence[Path]) -> View:
    """A file with any number of frames, or several that follow each other in time. Each may be cropped differently."""
    views = [*map(_read, _checked_headers(files))]
    first, starts = views[0], np.array([views[0].grid.index(view.grid.affine[:3, 3]) for view in views])
    for view, start in zip(views, starts, strict=True):
        same_axes = np.allclose(view.grid.affine[:, :3], first.grid.affine[:, :3], atol=1e-3)
        if not same_axes or np.abs(start - start.round()).max() > 0.05 or np.abs(start).max() > 2000:
            raise Refusal(f"The frames {first.name} and {view.name} are on different grids.", "Give one view's frames.")
        if any(first.segment_names.get(value, name) != name for value, name in view.segment_names.items()):
            raise Refusal(f"{first.name} and {view.name} number their segments differently.", "Save them alike.")
    starts = starts.round().astype(int)
    ends = starts + [view.grid.shape for view in views]
    check_voxels(files[0], (*(ends.max(0) - starts.min(0)).tolist(), sum(len(view.labels) for view in views)))
    margins = np.stack([starts - starts.min(0), ends.max(0) - ends], axis=-1)
    padded = (np.pad(view.labels, [(0, 0), *each]) for view, each in zip(views, margins, strict=True))
    labels = np.concatenate([*padded]) if len(views) > 1 else first.labels
    grid = Grid(labels.shape[1:], first.grid.affine @ affine_matrix(np.eye(3), starts.min(0)))
    return View(first.name, labels, grid, first.segment_names)


def _checked_headers(files: Sequence[Path]) -> list[Header]:
    check_counts(files[0], frames=len(files))
    headers = [*map(read_header, files)]
    for header in headers:
        if len(header.size) < 3 or prod(header.size[4:]) > 1:
            raise Refusal(
                f"{header.path} has {len(header.size)} dimensions, so it does not say where its slices lie in the "
                "patient.",
                "Save a single slice as a 3D image that is one voxel thick.",
            )
    count = sum(1 if each.is_segmentation else prod(each.size[3:]) * each.components for each in headers)
    check_counts(files[0], frames=count)
    check_voxels(files[0], (*np.max([each.size[:3] for each in headers], axis=0).tolist(), count))
    return headers


def _read(header: Header) -> View:
    path, names = header.path, {}
    array = whole_numbers(read_voxels(header.reader), path)
    if segments := segments_of(header):
        values = [each.value if header.components == 1 else number for number, each in enumerate(segments, 1)]
        array, names = flattened(array, segments, values), {v: s.name for v, s in zip(values, segments, strict=True)}
    elif header.components > 1:  # Slicer's sequences put time last
        array = np.moveaxis(array, -1, 0)
    array = array.reshape(-1, *array.shape[-3:])
    grid = Grid(array.shape[1:], header.affine)
    # The slice axis is the one that is a single voxel, or else the coarsest.
    first = int(np.argmax(np.where(np.array(grid.shape) == 1, np.inf, grid.spacing_mm.round(3))))
    order = [first, *(axis for axis in range(3) if axis != first)]
    array = array.transpose(0, *(axis + 1 for axis in order))
    if (count := np.count_nonzero(array.any((0, 2, 3)))) > MAX_STACK:
        raise Refusal(
            f"{path} has {count} labelled slices, over the limit of {MAX_STACK}.",
            "For a full 3D label map, use `heartmesh whole-heart --labels`.",
        )
    return View(image_stem(path) or path.name, array, Grid(array.shape[1:], grid.affine[:, [*order, 3]]), names)
