"""The paper's training targets: smoothed marching-cubes surfaces of a label map."""

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D, vtkWindowedSincPolyDataFilter

from heartmesh.core import anatomy
from heartmesh.core.mesh import Surface
from heartmesh.core.volume import Array, Volume, transform
from heartmesh.formats.meshes import to_surface
from heartmesh.geometry.masks import bounding_box
from heartmesh.geometry.surfaces import unit, vertex_area_vectors

_MOST_POINTS = 10_000


def surface_samples(labels: Volume) -> Array:
    """One row a point: position, outward normal and structure."""
    rows = []
    for value in anatomy.STRUCTURES.values():
        if (mask := labels.array == value).any():
            surface = _surface(Volume(mask, labels.affine).crop(bounding_box(mask, 0)))
            normals = unit(vertex_area_vectors(surface.points, surface.faces)) * np.sign(surface.volume_ml)
            table = np.c_[surface.points, normals, np.full(len(normals), value)]
            rows.append(np.random.default_rng(0).permutation(table)[:_MOST_POINTS])
    return np.vstack(rows).astype(np.float32)


def _surface(mask: Volume) -> Surface:
    padded, image = np.pad(mask.array, 1).astype(np.float32), vtkImageData()
    image.SetDimensions(*padded.shape)
    image.GetPointData().SetScalars(numpy_to_vtk(padded.ravel(order="F"), deep=True))
    contour, smooth = vtkFlyingEdges3D(), vtkWindowedSincPolyDataFilter()
    contour.SetInputData(image)
    contour.SetValue(0, 0.5)
    smooth.SetInputConnection(contour.GetOutputPort())
    smooth.SetPassBand(0.01)
    smooth.NormalizeCoordinatesOn()
    smooth.Update()
    surface = to_surface(smooth.GetOutput())
    return Surface(transform(mask.affine, surface.points - 1), surface.faces)
