"""A gated series: one file with a fourth axis, or one file a phase."""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from pathlib import Path

import numpy as np

from heartmesh.core.errors import Refusal
from heartmesh.core.volume import Volume
from heartmesh.formats.headers import read_header
from heartmesh.formats.images import image_stem, read_image, read_volume, to_volume

MAX_PHASES = 64


def read_phases(paths: Sequence[Path]) -> list[Callable[[], Volume]]:
    """A function that gives each phase, so that files are read one at a time."""
    _check_count(paths[0], len(paths))
    if len(paths) > 1 or not holds_phases(paths[0]):
        return [partial(read_volume, path) for path in paths]
    image = read_image(paths[0], lambda path, size: _check_count(path, prod(size[3:])))
    _check_count(paths[0], count := image.GetNumberOfComponentsPerPixel())
    volume = to_volume(image)
    arrays = np.moveaxis(volume.array, -1, 0) if count > 1 else volume.array
    return [partial(Volume, array, volume.affine) for array in arrays.reshape(-1, *arrays.shape[-3:])]


def holds_phases(path: Path) -> bool:
    """Colours, vectors and a segmentation's layers are not phases. Slicer's sequences keep theirs as a list axis."""
    if not path.is_file() or image_stem(path) is None:
        return False
    try:
        header = read_header(path)
    except RuntimeError:
        return False  # reading it will name the fault
    size, keys = header.GetSize(), header.GetMetaDataKeys()
    if len(size) < 3 or min(size[:3]) == 1 or "Segment0_ID" in keys:
        return False
    if header.GetNumberOfComponents() > 1:
        return len(size) == 3 and any(key.endswith(("index type", "index values", "FrameLabels")) for key in keys)
    return prod(size[3:]) > 1


def _check_count(path: Path, count: int) -> None:
    if count > MAX_PHASES:
        raise Refusal(f"{path} has {count} phases, over the limit of {MAX_PHASES}.", "Give one heartbeat.")
