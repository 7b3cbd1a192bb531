"""Segmentation nodes to and from label maps."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkIntArray, vtkStringArray
from vtkmodules.vtkCommonMath import vtkMatrix4x4

from heartmesh.core import anatomy
from heartmesh.core.errors import Refusal
from heartmesh.core.volume import Array, Grid, Volume
from heartmesh.scene import terminology
from heartmesh.scene.nodes import Node, affine_of, ijk_to_ras_of

_LABELMAP, _GEOMETRY = "Binary labelmap", "Reference image geometry"
_MARGIN = 8


@dataclass(frozen=True)
class Patch:
    """The labels in `box` of `grid`, with none outside it."""

    array: Array
    box: tuple[slice, ...]
    grid: Grid

    def whole(self) -> Volume:
        array = np.zeros(self.grid.shape, self.array.dtype)
        array[self.box] = self.array
        return Volume(array, self.grid.affine)


def by_structure(segment: Node) -> int | None:
    return terminology.structure_of(segment.GetName(), segment.GetTerminology())


def patch_from_segmentation(node: Node, value_of: Callable[[Node], int | None]) -> Patch:
    """In the node's own coordinates, on its reference volume's grid, whose edge is the edge of what was seen.

    Segments for which `value_of` gives None are left out.
    """
    segmentation, ids, values = node.GetSegmentation(), vtkStringArray(), vtkIntArray()
    for key in segmentation.GetSegmentIDs():
        if value := value_of(segmentation.GetSegment(key)):
            ids.InsertNextValue(key)
            values.InsertNextValue(value)
    if not ids.GetNumberOfValues():
        raise Refusal(
            f"No segment of '{node.GetName()}' is a structure of the heart.",
            f"Name them from: {', '.join(anatomy.TITLES.values())}. Or choose a label scheme.",
        )
    if not segmentation.ContainsRepresentation(_LABELMAP):
        raise Refusal(f"'{node.GetName()}' holds no label image.", "Give it a binary labelmap representation.")
    merged, reference, matrix = slicer.vtkOrientedImageData(), slicer.vtkOrientedImageData(), vtkMatrix4x4()
    node.GenerateMergedLabelmapForAllSegments(
        merged, segmentation.EXTENT_UNION_OF_EFFECTIVE_SEGMENTS, None, ids, values
    )
    if merged.IsEmpty():
        raise Refusal(f"'{node.GetName()}' is empty.", "Segment the heart in it first.")
    merged.GetImageToWorldMatrix(matrix)
    low, high = np.reshape(merged.GetExtent(), (3, 2))[::-1].T
    array = vtk_to_numpy(merged.GetPointData().GetScalars()).reshape(high - low + 1)
    grid, start, end = Grid(array.shape, affine_of(matrix)), low - _MARGIN, high + _MARGIN
    text = segmentation.GetConversionParameter(_GEOMETRY)
    if text and slicer.vtkSegmentationConverter.DeserializeImageGeometry(text, reference, False):
        reference.GetImageToWorldMatrix(matrix)
        ends = np.reshape(reference.GetExtent(), (3, 2))[::-1].T
        corners = Grid((1, 1, 1), affine_of(matrix)).crop(_box(*ends)).corners()
        index = np.rint(grid.index(corners)).astype(int)
        start, end = np.minimum(index.min(0), low), np.maximum(index.max(0), high)
    return Patch(array, _box(low - start, high - start), grid.crop(_box(start, end)))


def _box(first: Array, last: Array) -> tuple[slice, ...]:
    return tuple(slice(a, b + 1) for a, b in zip(first.tolist(), last.tolist(), strict=True))


def fill_segmentation(node: Node, patch: Patch, structures: dict[int, int]) -> None:
    """Give an empty node one segment for each label value in `structures`. They share one labelmap."""
    image, matrix = slicer.vtkOrientedImageData(), ijk_to_ras_of(patch.grid.affine)
    image.SetImageToWorldMatrix(matrix)
    image.SetExtent(*(end for size in patch.grid.shape[::-1] for end in (0, size - 1)))
    segmentation = node.GetSegmentation()
    segmentation.SetSourceRepresentationName(_LABELMAP)
    segmentation.SetConversionParameter(_GEOMETRY, slicer.vtkSegmentationConverter.SerializeImageGeometry(image))
    image.SetExtent(*(end for part in patch.box[::-1] for end in (part.start, part.stop - 1)))
    image.GetPointData().SetScalars(numpy_to_vtk(patch.array.astype(np.uint8).ravel(), deep=True))
    keys = {structure: key for key, structure in anatomy.STRUCTURES.items()}
    for value, structure in structures.items():
        segment = slicer.vtkSegment()
        segment.SetName(anatomy.TITLES[structure])
        segment.SetColor(*(channel / 255 for channel in anatomy.COLOURS[structure]))
        segment.SetTerminology(terminology.entry(structure))
        segment.SetLabelValue(value)
        segment.AddRepresentation(_LABELMAP, image)
        segmentation.AddSegment(segment, keys[structure])
