"""Input nodes to plain data. RAS exists only in this package."""

import re
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import slicer.util
from vtkmodules.vtkCommonMath import vtkMatrix4x4
from vtkmodules.vtkCommonTransforms import vtkGeneralTransform

from heartmesh.core.errors import Refusal
from heartmesh.core.volume import Array, Grid, Volume, transform

Node = Any
"""An MRML node or another VTK object. Slicer's classes carry no type information."""

RAS_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
_REVERSED = [2, 1, 0, 3]


def affine_of(ijk_to_ras: vtkMatrix4x4) -> Array:
    """For an array indexed [k, j, i], to LPS."""
    return (RAS_LPS @ slicer.util.arrayFromVTKMatrix(ijk_to_ras))[:, _REVERSED]


def ijk_to_ras_of(affine: Array) -> vtkMatrix4x4:
    return slicer.util.vtkMatrixFromArray(RAS_LPS @ affine[:, _REVERSED])


def is_a(node: Node, *kinds: str) -> bool:
    """`kinds` are class names without their prefix and suffix, such as "Sequence"."""
    return hasattr(node, "IsA") and any(node.IsA(f"vtkMRML{kind}Node") for kind in kinds)


def volume_from_node(node: Node) -> Volume:
    """The voxels, which are not copied, in the node's own coordinates, before any parent transform."""
    if not is_a(node, "ScalarVolume") or node.GetImageData() is None:
        raise Refusal("The input is not a volume with voxels.", "Choose a loaded CT or MR volume, or a segmentation.")
    if node.GetImageData().GetNumberOfScalarComponents() > 1:
        raise Refusal("The input has several values a voxel.", "Convert it to a scalar volume.")
    matrix = vtkMatrix4x4()
    node.GetIJKToRASMatrix(matrix)
    return Volume(slicer.util.arrayFromVolume(node), affine_of(matrix))


def roi_box(roi: Node, grid: Grid, placed_as: Node) -> tuple[slice, ...]:
    """The part of a grid, in the coordinates of the node `placed_as`, that holds a region of interest."""
    if not is_a(roi, "MarkupsROI") or not all(roi.GetSize()):
        raise Refusal("The region of interest is not placed.", "Draw it around the heart, or choose none.")
    to_input = vtkGeneralTransform()
    parents = roi.GetParentTransformNode(), placed_as and placed_as.GetParentTransformNode()
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(*parents, to_input)
    corners = np.array(list(product(*[(-size / 2, size / 2) for size in roi.GetSize()])))
    corners = transform(slicer.util.arrayFromVTKMatrix(roi.GetObjectToNodeMatrix()), corners)
    box = grid.box(transform(RAS_LPS, np.array([to_input.TransformPoint(each) for each in corners])), 0)
    if min(grid.crop(box).shape) < 2:
        raise Refusal("The region of interest lies outside the input.", "Move it over the heart, or choose none.")
    return box


def _browsers() -> Sequence[Node]:
    return slicer.util.getNodesByClass("vtkMRMLSequenceBrowserNode")


def frames_of(node: Node) -> tuple[list[Node], Node]:
    """A sequence's frames, or the node alone, and the node in the scene whose parent transform places them."""
    if not is_a(node, "Sequence"):
        return [node], node
    if not node.GetNumberOfDataNodes():
        raise Refusal(f"The sequence '{node.GetName()}' is empty.", "Choose one that has frames.")
    frames = [node.GetNthDataNode(number) for number in range(node.GetNumberOfDataNodes())]
    return frames, next(filter(None, (browser.GetProxyNode(node) for browser in _browsers())), None)


def whole_sequence(node: Node) -> Node:
    """The sequence whose current frame `node` shows, or else the node itself."""
    return next(filter(None, (node and browser.GetSequenceNode(node) for browser in _browsers())), node)


def browser_of(sequence: Node) -> Node:
    return next((each for each in _browsers() if each.IsSynchronizedSequenceNode(sequence, True)), None)


def file_stem(node: Node) -> str:
    """The node's name as a file's, which is the input's name in the report."""
    return re.sub(r"[^\w -]", "_", node.GetName() or "", flags=re.ASCII)[:60].strip() or "input"
