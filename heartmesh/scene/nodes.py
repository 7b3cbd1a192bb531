"""MRML nodes to and from plain data. RAS exists only here."""

from dataclasses import replace
from typing import Any

import numpy as np
import slicer.util
from vtkmodules.vtkCommonMath import vtkMatrix4x4

from heartmesh.core.errors import Refusal
from heartmesh.core.mesh import Surface
from heartmesh.core.volume import Volume, transform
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


def add_model(scene: Node, name: str, surface: Surface, colour: tuple[int, int, int], beside: Node) -> Node:
    """A new model node under the same transform as `beside`, so that it stays on that anatomy."""
    node = scene.AddNewNodeByClass("vtkMRMLModelNode", scene.GenerateUniqueName(name))
    node.SetAndObservePolyData(to_polydata(replace(surface, points=transform(_RAS_LPS, surface.points))))
    node.SetAndObserveTransformNodeID(beside.GetTransformNodeID())
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetColor(*(channel / 255 for channel in colour))
    node.GetDisplayNode().SetVisibility2D(True)
    return node
