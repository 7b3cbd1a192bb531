"""Meshes as VTK PolyData, in memory and in .vtp files."""

from pathlib import Path

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkPoints, vtkStringArray
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader, vtkXMLPolyDataWriter

from heartmesh.core.errors import Refusal
from heartmesh.core.mesh import Complex, Surface
from heartmesh.core.volume import Array

FACE_ID, SIDES, FACE_NAMES = "ModelFaceID", ("InsideLabel", "OutsideLabel"), "FaceNames"


def to_polydata(mesh: Surface | Complex, point_data: dict[str, Array] | None = None) -> vtkPolyData:
    """A surface whose faces have one corner each is a point cloud."""
    data, points, cells = vtkPolyData(), vtkPoints(), vtkCellArray()
    points.SetData(numpy_to_vtk(mesh.points.astype(np.float32), deep=True))
    offsets = np.arange(0, mesh.faces.size + 1, mesh.faces.shape[1])
    cells.SetData(*(numpy_to_vtk(a.astype(np.int32), deep=True) for a in (offsets, mesh.faces.ravel())))
    data.SetPoints(points)
    (data.SetVerts if mesh.faces.shape[1] == 1 else data.SetPolys)(cells)
    columns = {} if mesh.face_ids is None else {FACE_ID: mesh.face_ids}
    if isinstance(mesh, Complex):
        columns |= dict(zip(SIDES, mesh.sides.T, strict=True))
    for owner, table in ((data.GetCellData(), columns), (data.GetPointData(), point_data or {})):
        for name, column in table.items():
            array = numpy_to_vtk(column.astype(np.float32 if column.dtype.kind == "f" else np.int32), deep=True)
            array.SetName(name)
            owner.AddArray(array)
    _add_strings(data, FACE_NAMES, [f"{key} {name}" for key, name in mesh.face_names.items()])
    return data


def write_mesh(path: Path, mesh: Surface | Complex, point_data: dict[str, Array] | None = None) -> None:
    data, writer = to_polydata(mesh, point_data), vtkXMLPolyDataWriter()
    _add_strings(data, "SPACE", ["LPS"])
    writer.SetInputData(data)
    writer.SetFileName(str(path))
    writer.SetCompressionLevel(1)
    if not writer.Write() or writer.GetErrorCode():
        raise OSError(f"could not write {path}")


def read_surface(path: Path) -> Surface:
    return to_surface(_read(path))


def read_complex(path: Path) -> Complex:
    data = _read(path)
    surface, sides = to_surface(data), [_column(data, name) for name in SIDES]
    if sides[0] is None or sides[1] is None:
        raise Refusal(
            f"{path} does not say which structures its triangles part.",
            f"Add the cell arrays {SIDES[0]} and {SIDES[1]}, or make the template with `heartmesh template`.",
        )
    face_ids = np.zeros(len(surface.faces), int) if surface.face_ids is None else surface.face_ids
    names = {key: surface.face_names.get(key, f"face_{key}") for key in np.unique(face_ids).tolist()}
    return Complex(surface.points, surface.faces, np.stack([sides[0], sides[1]], axis=1), face_ids, names)


def to_surface(data: vtkPolyData) -> Surface:
    """The triangles in LPS, whichever space they are tagged with."""
    points = vtk_to_numpy(data.GetPoints().GetData()).astype(np.float32)
    if _strings(data, "SPACE") == ["RAS"]:
        points[:, :2] *= -1
    faces = vtk_to_numpy(data.GetPolys().GetConnectivityArray()).astype(np.int64).reshape(-1, 3)
    names = {int(key): name for key, _, name in (entry.partition(" ") for entry in _strings(data, FACE_NAMES))}
    return Surface(points, faces, _column(data, FACE_ID), names)


def _read(path: Path) -> vtkPolyData:
    reader = vtkXMLPolyDataReader()
    if path.is_file() and reader.CanReadFile(str(path)):
        reader.SetFileName(str(path))
        reader.Update()
        if reader.GetOutput().GetPolys().IsHomogeneous() == 3:
            return reader.GetOutput()
    raise Refusal(f"{path} is not a triangle mesh.", "Give a .vtp file that holds triangles only.")


def _column(data: vtkPolyData, name: str) -> Array | None:
    array = data.GetCellData().GetArray(name)
    return None if array is None else vtk_to_numpy(array).astype(np.int64)


def _add_strings(data: vtkPolyData, name: str, values: list[str]) -> None:
    strings = vtkStringArray()
    strings.SetName(name)
    for value in values:
        strings.InsertNextValue(value)
    data.GetFieldData().AddArray(strings)


def _strings(data: vtkPolyData, name: str) -> list[str]:
    array = vtkStringArray.SafeDownCast(data.GetFieldData().GetAbstractArray(name))
    return [] if array is None else [array.GetValue(i) for i in range(array.GetNumberOfValues())]
