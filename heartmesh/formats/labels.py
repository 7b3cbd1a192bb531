"""Label maps in other people's numbering, to ours."""

import gzip
import json
import re
from functools import partial
from pathlib import Path

import numpy as np

from heartmesh.core.anatomy import (
    AORTA,
    CHAMBERS,
    LA,
    LV,
    MYOCARDIUM,
    PULMONARY_ARTERY,
    RA,
    RV,
    STRUCTURES,
    structure_named,
)
from heartmesh.core.errors import Refusal
from heartmesh.core.volume import Array, Volume
from heartmesh.formats.headers import Header, read_header, read_voxels
from heartmesh.formats.images import Reader, check_is_3d, only, open_phases, read_volume, upright
from heartmesh.formats.names import image_stem, images_in
from heartmesh.formats.segments import flattened, segments_of, uncropped
from heartmesh.geometry.masks import bounding_box

Table = dict[int, int]
"""From a file's label values to structures."""

_OURS = {value: value for value in STRUCTURES.values()}
_TOTALSEGMENTATOR_1 = {7: AORTA, 44: MYOCARDIUM, 45: LA, 46: LV, 47: RA, 48: RV, 49: PULMONARY_ARTERY}
_TABLES = {
    "heartmesh": _OURS,
    # One MM-WHS training case marks part of its left atrium 421.
    "mmwhs": {205: MYOCARDIUM, 420: LA, 421: LA, 500: LV, 550: RA, 600: RV, 820: AORTA, 850: PULMONARY_ARTERY},
    "acdc": {1: RV, 2: MYOCARDIUM, 3: LV},
    "hvsmr": {1: LV, 2: RV, 3: LA, 4: RA, 5: AORTA, 6: PULMONARY_ARTERY},
    "totalsegmentator": _OURS,  # its heart-chamber task; a file may say otherwise
}
_MOST_VALUES = 200
_NO_CHAMBERS = (
    "TotalSegmentator 2 gives them with `--task heartchambers_highres`; its `total` tasks have one heart class."
)


def read_labels(path: Path, scheme: str) -> Volume:
    """A label map, or a folder of one mask a structure, with the values 1 to 7.

    `scheme` is as for `scheme_table`.
    """
    return only(path, open_labels(path, scheme))()


def open_labels(path: Path, scheme: str) -> list[Reader]:
    """As `open_phases`, for label maps."""
    scheme_table(scheme)  # an unknown one is refused before the reading
    if path.is_dir():
        return [partial(_read_masks, path)]
    if image_stem(path) is not None and (header := read_header(path)).is_segmentation:
        check_is_3d(header)
        return [partial(_read_segments, header, scheme)]
    return [partial(_relabelled, read, path, scheme) for read in open_phases(path, is_labels=True)]


def _read_segments(header: Header, scheme: str) -> Volume:
    """Names come before a named scheme, since Slicer numbers segments as they are added. A user's own map stands."""
    table, segments = scheme_table(scheme), segments_of(header)
    named, valued = [structure_named(s.name) or 0 for s in segments], [table.get(s.value, 0) for s in segments]
    is_repeated = len({each.value for each in segments}) < len(segments)
    names_differ = any(name not in (0, value) for name, value in zip(named, valued, strict=True))
    structures = named if is_repeated or (names_differ and scheme.lower() in _TABLES) else valued
    unknown = [each.name for each, structure in zip(segments, structures, strict=True) if not structure]
    if unknown and len(set(structures) & set(CHAMBERS)) < (len(CHAMBERS) if structures is named else 1):
        raise Refusal(
            f"In {header.path}, neither names nor values say what these segments are: {', '.join(unknown[:12])}.",
            f"Remove them, or give each one of these names: {', '.join(STRUCTURES)}.",
        )
    labels = Volume(flattened(read_voxels(header.reader), segments, structures), header.affine)
    if not np.isin(labels.array, CHAMBERS).any():
        raise Refusal(f"The segments of the heart's chambers in {header.path} are empty.", "Segment the heart first.")
    return upright(header.path, uncropped(labels, header), is_labels=True)


def _relabelled(read: Reader, path: Path, scheme: str) -> Volume:
    table, volume = scheme_table(scheme), read()
    box = bounding_box(volume.array, 0) if volume.array.any() else (slice(1),) * 3  # most of a large map is empty
    values = whole_numbers(volume.array[box], path)
    if (count := len(np.unique(values[::3, ::3, ::3]))) > _MOST_VALUES:
        raise Refusal(
            f"{path} has at least {count} values, so it is not a label map.", "For a scan, leave out --labels."
        )
    if scheme.lower() == "totalsegmentator":
        table = _totalsegmentator_table(path, values)
    labels, has_chamber = np.zeros(volume.array.shape, np.uint8), False
    for value, structure in table.items():
        np.copyto(labels[box], structure, where=(mask := values == value))
        has_chamber = has_chamber or (structure in CHAMBERS and bool(mask.any()))
    if not has_chamber:
        found = ", ".join(map(str, np.unique(values)[:12]))
        raise Refusal(f"{path} has no heart chamber under '{scheme}': its values are {found}.", "Choose its scheme.")
    return Volume(labels, volume.affine)


def scheme_table(scheme: str) -> Table:
    """A named scheme, a JSON file, or pairs such as `lv=1,myocardium=2,rv=3`."""
    if scheme.lower() in _TABLES:
        return _TABLES[scheme.lower()]
    if Path(scheme).is_file():
        return _parse_table(Path(scheme).read_bytes(), scheme)
    if "=" in scheme:
        return _parse_table("{" + re.sub(r"([^=,]+)=([^,]*)", r'"\1": \2', scheme) + "}", scheme)
    raise Refusal(f"'{scheme}' is no label scheme and no file.", f"Choose {', '.join(_TABLES)} or a JSON map.")


def whole_numbers(array: Array, path: Path) -> Array:
    if array.dtype.kind != "f":
        return array
    array = np.nan_to_num(array, posinf=0, neginf=0)
    if np.abs(array - (rounded := np.rint(array))).max() > 1e-3:
        raise Refusal(
            f"{path} is not a label map: its values are not whole numbers.",
            "For a scan, leave out --labels. Resample label maps by nearest neighbour.",
        )
    return rounded.astype(np.int32)


def _parse_table(text: bytes | str, path: str) -> Table:
    remedy = f'Write it as {{"lv": 3, "la": [2, 9]}}, with names from: {", ".join(STRUCTURES)}.'
    table: Table = {}
    try:
        for key, entry in json.loads(text, object_pairs_hook=tuple):
            name, values = (entry, key) if key.strip().isdigit() else (key, entry)
            if (structure := structure_named(name)) is None:
                raise KeyError(name)
            for value in values if isinstance(values, list) else [values]:
                if float(value) != int(value) or table.setdefault(int(value), structure) != structure:
                    raise ValueError(f"the value {value} is no whole number, or is given to two structures")
    except KeyError as error:
        raise Refusal(f"The label map {path} names an unknown structure, {error}.", remedy) from error
    except (ValueError, TypeError, AttributeError, OverflowError) as error:
        raise Refusal(f"The label map {path} cannot be read: {error}.", remedy) from error
    return table


def _totalsegmentator_table(path: Path, values: Array) -> Table:
    """The class map in the file's header. Without one, the values tell the heart-chamber task from version 1."""
    if names := _embedded_names(path):
        table = {value: structure for value, name in names.items() if (structure := structure_named(name))}
        if not set(table.values()) & set(CHAMBERS):
            raise Refusal(f"The class map in {path} has no heart chambers.", _NO_CHAMBERS)
        return table
    if values.max() <= len(_OURS):
        return _OURS
    # In version 2 the same numbers are thoracic and cervical vertebrae, which together are far smaller than
    # its heart, 51. In version 1, 51 is an iliac artery.
    chambers = np.count_nonzero((values >= 44) & (values <= 48))
    if values.max() > 104 or chambers <= max(np.count_nonzero(values == 51), np.count_nonzero(values == 7)):
        raise Refusal(f"{path} is not from a TotalSegmentator task that has heart chambers.", _NO_CHAMBERS)
    return _TOTALSEGMENTATOR_1


def _embedded_names(path: Path) -> dict[int, str]:
    """The label table that TotalSegmentator writes between a NIfTI file's header and its voxels."""
    if image_stem(path) is None or (offset := read_header(path).fields.get("vox_offset")) is None:
        return {}
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        header = file.read(int(float(offset)))
    return {int(key): name.decode() for key, name in re.findall(rb'<Label Key="(\d+)"[^>]*><!\[CDATA\[(\w+)', header)}


def _read_masks(folder: Path) -> Volume:
    files = {file: structure_named(image_stem(file) or "") or 0 for file in images_in(folder)}
    if not set(files.values()) & set(CHAMBERS):
        raise Refusal(f"{folder} has no mask of a heart chamber, such as heart_ventricle_left.nii.gz.", _NO_CHAMBERS)
    masks = ((file, read_volume(file, is_labels=True)) for file in sorted(files, key=files.__getitem__) if files[file])
    first_file, first = next(masks)
    labels = np.where(first.array > 0.5, np.uint8(files[first_file]), np.uint8(0))
    for file, mask in masks:
        if not mask.grid.matches(first.grid):
            raise Refusal(f"{file.name} and {first_file.name} are on different grids.", "Give masks of one scan.")
        labels[mask.array > 0.5] = files[file]
    if not np.isin(labels, CHAMBERS).any():
        raise Refusal(f"The masks of the heart's chambers in {folder} are empty.", "Give a case that shows the heart.")
    return Volume(labels, first.affine)
