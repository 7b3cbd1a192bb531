"""Slicer's .seg.nrrd, in which each segment is one value on one layer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from heartmesh.core.errors import Refusal
from heartmesh.core.volume import Array, Volume, affine_matrix, transform
from heartmesh.formats.headers import Header, check_voxels

_MARGIN = 8
_PARAMETERS, _OFFSET = "Segmentation_ConversionParameters", "Segmentation_ReferenceImageExtentOffset"


@dataclass(frozen=True)
class Segment:
    name: str
    layer: int
    value: int


def segments_of(header: Header) -> list[Segment]:
    """Files from before Slicer 4.11 have a layer for each segment, and do not say so."""
    matches = (re.fullmatch(r"Segment(\d{1,6})_Name", key) for key in header.fields)
    segments = []
    for number, key in sorted((int(match[1]), match[0].removesuffix("Name")) for match in matches if match):
        layer, value = header.fields.get(f"{key}Layer", str(number)), header.fields.get(f"{key}LabelValue", "1")
        if not all(re.fullmatch(r"[0-9]{1,9}", each) for each in (layer, value)) or int(layer) >= header.components:
            raise Refusal(f"{header.path} is damaged: segment {number} has no layer or value.", "Save it again.")
        segments.append(Segment(header.fields[f"{key}Name"], int(layer), int(value)))
    return segments


def flattened(array: Array, segments: Sequence[Segment], values: Sequence[int]) -> Array:
    """One label map, with each segment's entry of `values`. Those with 0 are left out.

    Where segments overlap the smaller wins, so that a pool stays visible inside its outline.
    """
    layers = array.reshape(*array.shape[:3], -1)
    kept = [(each, value) for each, value in zip(segments, values, strict=True) if value]
    labels = np.zeros(array.shape[:3], np.min_scalar_type(max(values, default=0)))
    for each, value in sorted(kept, key=lambda pair: -np.count_nonzero(layers[..., pair[0].layer] == pair[0].value)):
        labels[layers[..., each.layer] == each.value] = value
    return labels


def uncropped(labels: Volume, header: Header) -> Volume:
    """Slicer may crop a file to its segments. Their ends would then be taken for the edge of the scan.

    This gives the reference volume's extent back or, if the file names none, a margin.
    """
    low, high = np.zeros(3), np.array(labels.array.shape) - 1.0
    geometry = re.search(r"Reference image geometry\|((?:[-+.e0-9]+;){22})", header.fields.get(_PARAMETERS, ""))
    if geometry:
        try:
            numbers = np.array(geometry[1].split(";")[:-1], float).clip(-1e6, 1e6)
        except ValueError as error:
            raise Refusal(f"{header.path} is damaged: {error}.", "Save it again.") from error
        corners = transform(numbers[:16].reshape(4, 4), np.array([*product(*numbers[16:].reshape(3, 2))]))
        index = np.rint(labels.grid.index(corners * [-1, -1, 1]))  # from RAS
        low, high = np.minimum(low, index.min(0)), np.maximum(high, index.max(0))
    elif set(header.fields.get(_OFFSET, "0").split()) != {"0"}:
        low, high = low - _MARGIN, high + _MARGIN
    check_voxels(header.path, [*map(int, high - low + 1)])
    margins = np.c_[-low, high + 1 - labels.array.shape].astype(int)
    return Volume(np.pad(labels.array, margins), labels.affine @ affine_matrix(np.eye(3), low))
