"""Choosing one series from DICOM files, and reading its phases."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from heartmesh.core.errors import Refusal
from heartmesh.core.threads import thread_count
from heartmesh.core.volume import Array, Volume
from heartmesh.formats.dicom_slices import Slice, read_slices
from heartmesh.formats.dicom_stacks import Stack, affine_of, stacks_of
from heartmesh.formats.headers import ANOTHER, check_voxels, read_voxels, reading
from heartmesh.formats.names import files_under, images_in, visible

FEWEST_SLICES = 10  # a shorter series is a scout or a screenshot
_MOST_LISTED = 40


def open_dicom(path: Path, series: str | None = None) -> list[Callable[[], Volume]]:
    """A function that reads each phase of a folder's only volume, or of the series that a file belongs to.

    `series` chooses in a folder: a series number, or a part of its description.
    """
    stack = _in_folder(path, series) if path.is_dir() else _of_file(path)
    for each in stack.slices:
        check_voxels(each.file, (*each.shape, 1, each.frames))
    check_voxels(path, (*stack.slices[0].shape, len(stack.levels)))
    if cut_off := next((each for each in stack.slices if each.is_cut_off), None):
        raise Refusal(f"{cut_off.file} is cut off.", "Copy or export the series again.")
    kept = cache(_pixels)  # a multi-frame file may serve every phase

    def pixels(image: Slice) -> Array:
        frames = (kept if image.frames > 1 else _pixels)(image.file)
        if frames.shape != (image.frames, *image.shape):
            raise Refusal(f"{image.file} is damaged: its pixels do not match its header.", "Export the series again.")
        (slope, intercept), (applied_slope, applied_intercept) = image.rescale, image.first_rescale
        if image.rescale == image.first_rescale:  # ITK applies the first frame's to all
            return frames[image.frame]
        return ((frames[image.frame] - applied_intercept) * (slope / applied_slope) + intercept).astype(np.float32)

    return [partial(_stacked, phase, affine_of(phase), pixels) for phase in stack.phases()]


def volumes_among(slices: list[Slice]) -> list[Stack]:
    """The stacks that could show a heart. If there is none, all of them, so that reading one names its fault."""
    stacks = list(stacks_of(slices))
    for is_good in (
        lambda stack: "LOCALIZER" not in stack.slices[0].kind,
        lambda stack: len(stack.levels) >= FEWEST_SLICES,
        lambda stack: bool(stack.slices[0].position),
        lambda stack: stack.slices[0].modality not in ("PT", "NM", "US", "XA"),
    ):
        stacks = [*filter(is_good, stacks)] or stacks
    return stacks


def _of_file(path: Path) -> Stack:
    if not (own := read_slices(path)):
        raise Refusal(f"{path} is not a grey DICOM image, nor named as NIfTI, NRRD or MHA.", ANOTHER)
    # A whole volume stands alone. Any other file needs its neighbours.
    is_whole = len({each.position for each in own}) >= FEWEST_SLICES
    others = () if is_whole else (s for file in visible(path.parent) if file != path for s in read_slices(file))
    stacks = stacks_of([*own, *(each for each in others if each.series == own[0].series)])
    return _single(path, [stack for stack in stacks if any(each.file == path for each in stack.slices)])


def _in_folder(folder: Path, series: str | None) -> Stack:
    if not (stacks := volumes_among([each for file in files_under(folder) for each in read_slices(file)])):
        files = ", ".join(file.name for file in images_in(folder)[:_MOST_LISTED])
        remedy = f"Give the image file itself: {files}." if files else "Give a DICOM folder, or the image file itself."
        raise Refusal(f"{folder} holds no DICOM images.", remedy)
    if series is not None:
        named = [each for each in stacks if series.casefold() in each.slices[0].description.casefold()]
        if not (chosen := [each for each in stacks if each.slices[0].number == series] if series.isdigit() else named):
            raise Refusal(
                f"{folder} holds no volume that --series {series} names.", f"It has:{_listed(folder, stacks)}"
            )
        stacks = chosen
    return _single(folder, stacks)


def _single(path: Path, stacks: list[Stack]) -> Stack:
    if len(stacks := [stack for stack in stacks if len(stack.levels) >= FEWEST_SLICES] or stacks) == 1:
        return stacks[0]
    if path.is_file():
        raise Refusal(f"{path} holds {len(stacks)} stacks of slices.", "Export the one that you want alone.")
    if all(len(stack.levels) < FEWEST_SLICES for stack in stacks):
        raise Refusal(
            f"{path} holds no 3D volume: no series has {FEWEST_SLICES} parallel slices.",
            f"Give a CT or a 3D MR scan. It has:{_listed(path, stacks)}",
        )
    raise Refusal(
        f"{path} holds {len(stacks)} series.",
        "Choose with --series NUMBER or --series WORDS, or give one file of the series. If they are the phases of a "
        f"beat, give one file of each with --frames.{_listed(path, stacks)}",
    )


def _listed(folder: Path, stacks: list[Stack]) -> str:
    def lines() -> Iterator[str]:
        for stack in sorted(stacks, key=lambda each: each.slices[0].number.zfill(12))[:_MOST_LISTED]:
            first, phases = stack.slices[0], f" in {stack.phase_count} phases" * (stack.phase_count > 1)
            title = " ".join(filter(None, ("series", first.number, first.modality, first.description)))
            yield f"{title}: {len(stack.levels)} slices{phases}, such as {first.file.relative_to(folder)}"
        if len(stacks) > _MOST_LISTED:
            yield f"and {len(stacks) - _MOST_LISTED} more"

    return "".join(f"\n  {line}" for line in lines())


def _pixels(file: Path) -> Array:
    with reading(file):
        reader = sitk.ImageFileReader()
        reader.SetImageIO("GDCMImageIO")
        reader.SetFileName(str(file))
        return read_voxels(reader)


def _stacked(slices: list[Slice], affine: Array, pixels: Callable[[Slice], Array]) -> Volume:
    """In the smallest type that holds every slice, since each may have a scale of its own."""
    array = np.empty((len(slices), *slices[0].shape), np.int16)
    threads = 1 if slices[0].frames > 1 else thread_count()
    with ThreadPoolExecutor(threads) as pool:
        for number, values in enumerate(pool.map(pixels, slices)):
            if array.dtype == np.int16 and (values.dtype.kind == "f" or values.min() < -32768 or values.max() > 32767):
                array = array.astype(np.float32)
            array[number] = values
    return Volume(array, affine)
