"""Slicer's .seg.nrrd, in which each segment is one value on one layer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from heartmesh.core.errors import Refusal
from heartmesh.core.volume import Array
from heartmesh.formats.headers import Header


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
