"""MRML nodes to and from plain data. RAS exists only here."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import slicer.util
from vtkmodules.vtkCommonMath import vtkMatrix4x4

from heartmesh.core.errors import Refusal
from heartmesh.core.mesh import Surface
from heartmesh.core.volume import Volume, transform
from heartmesh.formats.images import move_image
from heartmesh.formats.meshes import to_polydata

Node = Any
"""An MRML node or scene. Slicer's classes carry no type information."""

_RAS_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])


def volume_from_node(node: Node) -> Volume:
    """The voxels in the node's own coordinates, before any parent transform."""
    if node is None or not node.IsA("vtkMRMLScalarVolumeNode") or node.GetImageData() is None:
        raise Refusal("The input is not a volume with voxels.", "Choose a loaded CT, MR or label-map volume.")
    if node.GetImageData().GetNumberOfScalarComponents() > 1:
        raise Refusal("The input has several values a voxel.", "Convert it to a scalar volume.")
    matrix = vtkMatrix4x4()
    node.GetIJKToRASMatrix(matrix)
    ijk_to_lps = _RAS_LPS @ slicer.util.arrayFromVTKMatrix(matrix)
    return Volume(slicer.util.arrayFromVolume(node), ijk_to_lps[:, [2, 1, 0, 3]])


def save_labels(node: Node, path: Path, placed_as: Node) -> None:
    """A segmentation or a label map as a NRRD file in world space, under the parent transform of `placed_as`."""
    if node is None or not (node.IsA("vtkMRMLSegmentationNode") or node.IsA("vtkMRMLScalarVolumeNode")):
        raise Refusal("A view is not a segmentation or a label map.", "Give one for each view, or a sequence of them.")
    is_segmentation = node.IsA("vtkMRMLSegmentationNode")
    storage = slicer.vtkMRMLSegmentationStorageNode() if is_segmentation else slicer.vtkMRMLVolumeArchetypeStorageNode()
    storage.SetFileName(str(path))
    copy = type(node)()  # writing marks a node as saved, and the user's is not
    copy.CopyContent(node)
    if is_segmentation and not copy.GetSegmentation().GetNumberOfSegments():
        raise Refusal(f"'{node.GetName()}' is empty.", "Segment the ventricles in it first.")
    if not storage.WriteData(copy):
        raise Refusal(f"'{node.GetName()}' holds no label image.", "Give it a binary labelmap representation.")
    if (parent := placed_as and placed_as.GetParentTransformNode()) is not None:
        matrix = vtkMatrix4x4()
        if not parent.IsTransformToWorldLinear() or not parent.GetMatrixTransformToWorld(matrix):
            raise Refusal(f"'{node.GetName()}' is under a transform that bends its slices.", "Use a linear one.")
        move_image(path, _RAS_LPS @ slicer.util.arrayFromVTKMatrix(matrix) @ _RAS_LPS)


def set_surface(node: Node, surface: Surface) -> None:
    node.SetAndObservePolyData(to_polydata(replace(surface, points=transform(_RAS_LPS, surface.points))))


def add_model(scene: Node, name: str, surface: Surface, colour: tuple[int, int, int]) -> Node:
    node = scene.AddNewNodeByClass("vtkMRMLModelNode", scene.GenerateUniqueName(name))
    set_surface(node, surface)
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetColor(*(channel / 255 for channel in colour))
    node.GetDisplayNode().SetVisibility2D(True)
    return node
