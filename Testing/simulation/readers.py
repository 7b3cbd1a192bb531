"""Reads and judges exports with VTK, h5py and numpy alone. It uses none of heartmesh's code."""

import json
from dataclasses import dataclass
from xml.etree import ElementTree

import h5py
import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import reference, vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData, vtkStaticCellLocator
from vtkmodules.vtkFiltersVerdict import vtkMeshQuality
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader, vtkXMLUnstructuredGridReader

from support.judges import scaled_jacobians


@dataclass
class Mesh:
    """In millimetres, with nodes from 0."""

    nodes: np.ndarray
    elements: np.ndarray
    regions: np.ndarray
    faces: dict

    @property
    def volumes_ml(self):
        corners = self.nodes[self.elements]
        return np.linalg.det(corners[:, 1:] - corners[:, :1]) / 6000


def read_vtk(path):
    reader = vtkXMLUnstructuredGridReader() if path.suffix == ".vtu" else vtkXMLPolyDataReader()
    reader.SetFileName(str(path))
    reader.Update()
    return reader.GetOutput()


def geometry(data):
    cells = data.GetPolys() if isinstance(data, vtkPolyData) else data.GetCells()
    corners = vtk_to_numpy(cells.GetConnectivityArray()).astype(np.int64)
    return vtk_to_numpy(data.GetPoints().GetData()).astype(float), corners.reshape(data.GetNumberOfCells(), -1)


def on_points(data, name):
    return vtk_to_numpy(data.GetPointData().GetArray(name))


def on_cells(data, name):
    return vtk_to_numpy(data.GetCellData().GetArray(name))


def names_in(data, title="FaceNames"):
    strings = data.GetFieldData().GetAbstractArray(title)
    return {name: int(key) for key, name in (strings.GetValue(i).split() for i in range(strings.GetNumberOfValues()))}


def vtk_scaled_jacobians(grid):
    quality = vtkMeshQuality()
    quality.SetInputData(grid)
    quality.SetTetQualityMeasureToScaledJacobian()
    quality.Update()
    return on_cells(quality.GetOutput(), "Quality")


def read_vtu(folder):
    grid, boundary = read_vtk(folder / "mesh.vtu"), read_vtk(folder / "boundary.vtp")
    triangles, ids = (
        on_points(boundary, "Node").astype(np.int64)[geometry(boundary)[1]],
        on_cells(boundary, "ModelFaceID"),
    )
    faces = {name: triangles[ids == key] for name, key in names_in(boundary).items()}
    return Mesh(*geometry(grid), on_cells(grid, "Region"), faces)


def read_svmultiphysics(folder):
    grid = read_vtk(folder / "mesh-complete.mesh.vtu")
    surfaces = {path.stem: read_vtk(path) for path in (folder / "mesh-surfaces").iterdir()}
    faces = {
        name: on_points(data, "GlobalNodeID").astype(np.int64)[geometry(data)[1]] - 1 for name, data in surfaces.items()
    }
    nodes, elements = geometry(grid)
    return Mesh(10 * nodes, elements, on_cells(grid, "ModelRegionID"), faces)


def counted_rows(path, skip=0):
    count, *rows = path.read_bytes().decode("ascii").removesuffix("\n").split("\n")
    assert int(count) == len(rows) - skip, path
    return [row.split(" ") for row in rows]


def read_opencarp(folder):
    rows = np.array(counted_rows(folder / "mesh.elem"))
    assert set(rows[:, 0]) == {"Tt"}
    faces = {}
    for path in folder.glob("*.surf"):
        triangles = np.array(counted_rows(path))
        assert set(triangles[:, 0]) == {"Tr"}
        faces[path.stem] = triangles[:, 1:].astype(int)
    nodes = np.array(counted_rows(folder / "mesh.pts"), float) / 1000
    return Mesh(nodes, rows[:, 1:5].astype(int), rows[:, 5].astype(int), faces)


def read_fenicsx(folder):
    domain = ElementTree.parse(folder / "mesh.xdmf").find("Domain")

    def table(grid, kind):
        item = domain.find(f"Grid[@Name='{grid}']/{kind}/DataItem")
        name, _, path = item.text.partition(":")
        assert name == "mesh.h5"  # dolfinx opens this file, whatever the item says
        with h5py.File(folder / name) as file:
            assert file[path].shape == tuple(map(int, item.get("Dimensions").split()))
            return file[path][:]

    assert np.array_equal(table("Mesh", "Topology"), table("Cell tags", "Topology"))
    triangles, tags = table("Facet tags", "Topology"), table("Facet tags", "Attribute")[:, 0]
    markers = json.loads((folder / "markers.json").read_text())
    faces = {name: triangles[tags == value] for name, (value, dimension) in markers.items() if dimension == 2}
    return Mesh(table("Mesh", "Geometry"), table("Mesh", "Topology"), table("Cell tags", "Attribute")[:, 0], faces)


def enclosed_ml(points, triangles):
    return np.linalg.det((points - points.mean(0))[triangles]).sum() / 6000


def distances_to(surface, points):
    """Exact, by VTK's locator."""
    locator, square = vtkStaticCellLocator(), reference(0.0)
    locator.SetDataSet(surface)
    locator.BuildLocator()
    squares = []
    for point in points.tolist():
        locator.FindClosestPoint(point, [0.0] * 3, reference(0), reference(0), square)
        squares.append(float(square))
    return np.sqrt(squares)


def covers_the_boundary_once(mesh):
    def keys(triangles):
        return np.sort(triangles) @ (len(mesh.nodes) ** 2, len(mesh.nodes), 1)

    every, counts = np.unique([keys(np.delete(mesh.elements, corner, 1)) for corner in range(4)], return_counts=True)
    named = keys(np.vstack([*mesh.faces.values()]))
    return counts.max() == 2 and np.array_equal(every[counts == 1], np.sort(named))


def on_one_face(mesh):
    return sum(int(np.isin(mesh.elements, face).all(1).sum()) for face in mesh.faces.values())


def assert_solver_ready(mesh):
    quality = scaled_jacobians(mesh.nodes, mesh.elements)
    assert quality.min() > 0
    assert (quality > 0.2).mean() >= 0.99
    assert len(np.unique(mesh.elements)) == len(mesh.nodes)
    assert all(map(len, mesh.faces.values()))
    assert covers_the_boundary_once(mesh)
    assert on_one_face(mesh) == 0
    outward_ml = enclosed_ml(mesh.nodes, np.vstack([*mesh.faces.values()]))
    assert abs(outward_ml / mesh.volumes_ml.sum() - 1) < 1e-6


def surface_ml(result, part):
    """The volume within the result's own surfaces. Of the whole heart's walls, only the LV muscle has one."""
    names = {
        "lv-wall": ["lv_wall"],
        "whole-heart": ["surfaces/myocardium"],
        "left-heart-blood": ["surfaces/la", "surfaces/lv", "surfaces/aorta"],
        "right-heart-blood": ["surfaces/ra", "surfaces/rv", "surfaces/pulmonary_artery"],
        "biventricle": ["wall"],
    }
    return sum(enclosed_ml(*geometry(read_vtk(result / f"{name}.vtp"))) for name in names[part])


def volume_error_percent(mesh, result, part):
    volumes = mesh.volumes_ml[mesh.regions == 1] if part == "whole-heart" else mesh.volumes_ml
    return 100 * (volumes.sum() / surface_ml(result, part) - 1)


def polydata(points, triangles):
    data, cells = vtkPolyData(), vtkCellArray()
    data.SetPoints(vtkPoints())
    data.GetPoints().SetData(numpy_to_vtk(points, deep=True))
    cells.SetData(3, numpy_to_vtk(triangles.ravel().astype(np.int64), deep=True))
    data.SetPolys(cells)
    return data


def percent_at_thickness(points, inner, outer, thickness_mm):
    """The share of the outer triangles' area whose distance from the inner ones is within 15% of the thickness."""
    a, b, c = points[outer.T]
    error = np.abs(distances_to(polydata(points, inner), (a + b + c) / 3) / thickness_mm - 1)
    return 100 * np.average(error <= 0.15, weights=np.linalg.norm(np.cross(b - a, c - a), axis=1))


def percent_of_tubes_at_thickness(result, thickness_mm):
    """The tubes' outer triangles are those of lv_wall.vtp that the myocardium does not have."""
    wall = read_vtk(result / "lv_wall.vtp")
    (points, triangles), ids, names = geometry(wall), on_cells(wall, "ModelFaceID"), names_in(wall)
    outer = triangles[ids == names["outer"]]
    is_tube = distances_to(read_vtk(result / "surfaces/myocardium.vtp"), points[outer].mean(1)) > 1e-4
    return percent_at_thickness(points, triangles[ids == names["inner"]], outer[is_tube], thickness_mm)


def percent_of_walls_at_thickness(mesh, thickness_mm):
    """`thickness_mm` is keyed by region name, as in the report."""
    inner = np.vstack([face for name, face in mesh.faces.items() if name.endswith("_inner")])
    outer = [mesh.faces[name.replace("_wall", "_outer")] for name in thickness_mm]
    return percent_at_thickness(
        mesh.nodes, inner, np.vstack(outer), np.repeat([*thickness_mm.values()], [*map(len, outer)])
    )
