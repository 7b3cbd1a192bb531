"""A folder of cases for a batch: which they are, what each is called, and which of its files are the input."""

import os
import re
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path, PurePath

from heartmesh.core.anatomy import CHAMBERS, structure_named
from heartmesh.core.errors import Refusal
from heartmesh.formats.folders import REPORT
from heartmesh.formats.guide_points import guide_point_files
from heartmesh.formats.names import files_under, image_stem, images_in, is_dicom, visible

MAX_CASES = 200_000
_LABELS, _IMAGE = r"[_. -](labels?|gt|seg|mask)$", r"[_. -](image|img)$"
_FRAME = re.compile(r"(?<![a-z])(?:frame|phase)[_ -]?([0-9]+)", re.IGNORECASE)


def find_cases(folder: Path, pattern: str | None, out: Path, *, labelled: bool, reserved: set[str]) -> dict[str, Path]:
    """Each subfolder, image file and loose DICOM series, or each path that matches `pattern`, by its name.

    `out` and what is in it are no cases, and no name is in `reserved`.
    """
    if not folder.is_dir():
        raise Refusal(f"{folder} is not a folder.", "Give a folder that holds a file or a folder for each case.")
    try:
        paths = visible(folder) if pattern is None else sorted(folder.glob(pattern))
    except (ValueError, NotImplementedError, IndexError, AttributeError) as error:
        raise Refusal(f"'{pattern}' is not a pattern within the folder.", "Give one such as '*/ct.nii.gz'.") from error
    paths = [
        path
        for path in paths
        if not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not Path(os.path.realpath(path)).is_relative_to(out.resolve())
        and not _is_batch_result(path)
    ]
    if len(paths) > MAX_CASES:
        raise Refusal(f"{folder} has {len(paths):,} cases, over the limit of {MAX_CASES:,}.", "Use --cases for a part.")
    if pattern is None:
        folders, files = ([path for path in paths if path.is_dir() is yes] for yes in (True, False))
        images = _without_companions([file for file in files if image_stem(file)], labelled)
        paths = sorted(folders + images + _loose_series([file for file in files if not image_stem(file)]))
    if not paths or folder in paths:
        raise Refusal(
            f"{folder} holds no cases" + f" that match '{pattern}'" * (pattern is not None) + ".",
            "Give a folder that holds an image file or a folder for each case.",
        )
    return _named({path.relative_to(folder): path for path in paths}, reserved)


def _is_batch_result(path: Path) -> bool:
    with suppress(OSError):
        return b'"job": "batch"' in (path / REPORT).read_bytes()
    return False


def _named(paths: dict[PurePath, Path], reserved: set[str]) -> dict[str, Path]:
    """A file's name loses its suffix, unless two cases would then share a folder on any system."""
    short = {each: (each.parent / ((path.is_file() and image_stem(path)) or each.name)) for each, path in paths.items()}
    counts, taken, named = Counter(name.as_posix().casefold() for name in short.values()), set(reserved), {}
    for each, path in paths.items():
        name = (short[each] if counts[short[each].as_posix().casefold()] == 1 else each).as_posix()
        while name.casefold() in taken:
            name += "_"
        taken.add(name.casefold())
        named[name] = path
    return named


def _without_companions(files: list[Path], labelled: bool) -> list[Path]:
    """Of a scan and its label map, as `NAME_image` and `NAME_label` or `NAME` and `NAME_gt`, the one that is wanted."""
    roles = {}
    for file in files:
        stem = image_stem(file) or ""
        is_labels = bool(re.search(_LABELS, stem, re.IGNORECASE)) or file.name.lower().endswith(".seg.nrrd")
        roles[file] = re.sub(f"{_LABELS}|{_IMAGE}", "", stem, flags=re.IGNORECASE), is_labels
    present = set(roles.values())
    return [
        file for file, (name, is_labels) in roles.items() if is_labels == labelled or (name, labelled) not in present
    ]


def _loose_series(files: list[Path]) -> list[Path]:
    """One file of each volume, and each that shows no image, so that a broken case does not go unseen."""
    if not (files := [*filter(is_dicom, files)]):
        return []
    from heartmesh.formats.dicom import volumes_among
    from heartmesh.formats.dicom_slices import read_slices

    slices = {file: read_slices(file) for file in files if file.name.upper() != "DICOMDIR"}
    firsts = {stack.slices[0].file for stack in volumes_among([each for own in slices.values() for each in own])}
    return [file for file, own in slices.items() if file in firsts or not own]


def whole_heart_input(case: Path, *, labelled: bool) -> list[Path]:
    """A case folder holds DICOM, a mask for each structure, one image file, or a file for each phase."""
    if not case.is_dir():
        return [case]
    for masks in (case / "segmentations", case) if labelled else ():
        if masks.is_dir() and any(structure_named(image_stem(file) or "") in CHAMBERS for file in images_in(masks)):
            return [masks]
    images = _without_companions(images_in(case), labelled)
    if not labelled and any(map(is_dicom, files_under(case))):
        return [case]
    if len(series := _in_time(images)) == 1:
        return series[0]
    if not (found := [file.relative_to(case).as_posix() for file in files_under(case) if image_stem(file)]):
        raise Refusal(f"{case} holds no image.", "Give NIfTI, NRRD, MHA or DICOM.")
    raise Refusal(
        f"{case} does not hold one image alone: {', '.join(found[:12])}.",
        f"Choose with a pattern, such as --cases '*/{found[0]}'.",
    )


def biventricle_input(case: Path) -> list[list[Path]]:
    """Each view's files in time, or the guide-point folder."""
    if not case.is_dir() or guide_point_files(case):
        return [[case]]
    if views := _in_time(_without_companions(images_in(case), labelled=True)):
        return views
    inner = next((each.name for each in visible(case) if each.is_dir()), None)
    raise Refusal(
        f"{case} holds no label images and no guide points.",
        "Give NIfTI, NRRD or MHA files, or GPFile_NNN.txt."
        + f" For a subfolder, use --cases '*/{inner}'." * bool(inner),
    )


def _in_time(files: list[Path]) -> list[list[Path]]:
    """Files whose names differ only in `frame NN` or `phase NN` follow each other."""
    series = defaultdict(list)
    for file in files:
        series[_FRAME.sub("/", file.name)].append(file)
    return [sorted(each, key=lambda file: [*map(int, _FRAME.findall(file.name))]) for each in series.values()]
