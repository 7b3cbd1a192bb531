"""Meshes as VTK data, in memory and in .vtp and .vtu files."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkPoints, vtkStringArray
from vtkmodules.vtkCommonDataModel import VTK_TETRA, vtkCellArray, vtkPolyData, vtkUnstructuredGrid
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader, vtkXMLPolyDataWriter, vtkXMLUnstructuredGridWriter

from heartmesh.core.errors import Refusal
from heartmesh.core.mesh import Complex, Surface
from heartmesh.core.volume import Array

FACE_ID, SIDES, FACE_NAMES = "ModelFaceID", ("InsideLabel", "OutsideLabel"), "FaceNames"
MAX_MESH_SIZE = 5_000_000


def to_vtk(points: Array, cells: Array, point_data: dict[str, Array], cell_data: dict[str, Array]) -> Any:
    """Points, triangles or tetrahedra, by the cells' corners. Whole numbers become Int32; floats keep their type."""
    data, places, corners = vtkUnstructuredGrid() if cells.shape[1] == 4 else vtkPolyData(), vtkPoints(), vtkCellArray()
    places.SetData(numpy_to_vtk(points, deep=True))
    offsets = np.arange(0, cells.size + 1, cells.shape[1])
    corners.SetData(*(numpy_to_vtk(a.astype(np.int32), deep=True) for a in (offsets, cells.ravel())))
    data.SetPoints(places)
    if cells.shape[1] == 4:
        data.SetCells(VTK_TETRA, corners)
    else:
        (data.SetVerts if cells.shape[1] == 1 else data.SetPolys)(corners)
    for owner, table in ((data.GetCellData(), cell_data), (data.GetPointData(), point_data)):
        for name, column in table.items():
            array = numpy_to_vtk(column if column.dtype.kind == "f" else column.astype(np.int32), deep=True)
            array.SetName(name)
            owner.AddArray(array)
    return data


def to_polydata(mesh: Surface | Complex, point_data: dict[str, Array] | None = None) -> vtkPolyData:
    """A surface whose faces have one corner each is a point cloud."""
    columns = {} if mesh.face_ids is None else {FACE_ID: mesh.face_ids}
    if isinstance(mesh, Complex):
        columns |= dict(zip(SIDES, mesh.sides.T, strict=True))
    singles = {name: a.astype(np.float32) if a.dtype.kind == "f" else a for name, a in (point_data or {}).items()}
    return add_names(to_vtk(mesh.points.astype(np.float32), mesh.faces, singles, columns), FACE_NAMES, mesh.face_names)


def add_names(data: Any, title: str, names: dict[int, str]) -> Any:
    _add_strings(data, title, [f"{key} {name}" for key, name in names.items()])
    return data


def write_mesh(path: Path, mesh: Surface | Complex, point_data: dict[str, Array] | None = None) -> None:
    write_vtk(path, to_polydata(mesh, point_data))


def write_vtk(path: Path, data: Any) -> None:
    writer = vtkXMLPolyDataWriter() if isinstance(data, vtkPolyData) else vtkXMLUnstructuredGridWriter()
    _add_strings(data, "SPACE", ["LPS"])
    writer.SetInputData(data)
    writer.WriteToOutputStringOn()  # VTK would not say why a write fails
    writer.SetCompressionLevel(1)
    if not writer.Write() or writer.GetErrorCode():
        raise OSError(f"could not write {path}")
    path.write_bytes(writer.GetOutputString().encode())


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
        with path.open("rb") as file:
            counts = re.findall(rb'NumberOf(?:Points|Polys)="\s*(\d{1,30})', file.read(2**20))
        if (count := max(map(int, counts), default=0)) > MAX_MESH_SIZE:
            raise Refusal(f"{path} has {count:,} points or faces, over the limit of {MAX_MESH_SIZE:,}.", "Decimate it.")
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
