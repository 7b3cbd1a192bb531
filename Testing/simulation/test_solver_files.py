"""Each solver's rules, checked on a small beating ellipsoid by code that shares nothing with the writers."""

import json

import numpy as np
import pytest
from simulation import readers
from simulation.ellipsoid import PART, WALL, ellipsoid
from simulation.readers import geometry, on_cells, on_points, read_vtk
from vtkmodules.vtkIOGeometry import vtkSTLReader

from heartmesh.simulation import fenicsx, opencarp, stl, svmultiphysics, vtu
from heartmesh.simulation.fibres import rule_based_fibres
from heartmesh.simulation.model import Model

SOLID = ellipsoid(rings=12, layers=2)[0]
FIBRES = rule_based_fibres(SOLID, WALL, np.array([60, -60]), np.array([-65, 25]))
MOTION = np.multiply.outer([0, -0.1, -0.05], SOLID.nodes)
MODEL = Model(PART, SOLID, FIBRES, MOTION, 0.9)


def assert_is_the_ellipsoid(mesh, names):
    readers.assert_solver_ready(mesh)
    assert mesh.nodes == pytest.approx(SOLID.nodes, abs=1e-5)
    assert np.array_equal(mesh.elements, SOLID.tetrahedra)
    assert set(mesh.faces) == set(names)
    for theirs, ours in zip(names, ("inner", "outer", "rim"), strict=True):
        assert np.array_equal(mesh.faces[theirs], SOLID.triangles(ours))


def test_svmultiphysics_gets_centimetres_int32_ids_from_one_and_identical_face_nodes(tmp_path):
    svmultiphysics.write(tmp_path, MODEL)
    assert_is_the_ellipsoid(readers.read_svmultiphysics(tmp_path), ("inner", "outer", "rim"))
    grid = read_vtk(tmp_path / "mesh-complete.mesh.vtu")
    nodes, elements = geometry(grid)
    assert np.array_equal(on_points(grid, "GlobalNodeID"), np.arange(len(nodes)) + 1)
    assert np.array_equal(on_cells(grid, "GlobalElementID"), np.arange(len(elements)) + 1)
    assert np.array_equal(on_cells(grid, "DOMAIN_ID"), SOLID.regions)
    assert {grid.GetCellData().GetArray(n).GetDataTypeAsString() for n in ("ModelRegionID", "DOMAIN_ID")} == {"int"}
    exterior, faces = (
        read_vtk(tmp_path / "mesh-complete.exterior.vtp"),
        [*map(read_vtk, tmp_path.glob("mesh-surfaces/*"))],
    )
    assert sorted(np.bincount(on_cells(exterior, "ModelFaceID"))[1:]) == sorted(
        face.GetNumberOfCells() for face in faces
    )
    for data in (grid, exterior, *faces):
        assert data.GetPointData().GetArray("GlobalNodeID").IsA("vtkIntArray")
        assert data.GetCellData().GetArray("GlobalElementID").IsA("vtkIntArray")
        (points, cells), ids = geometry(data), on_points(data, "GlobalNodeID") - 1
        assert np.array_equal(points, nodes[ids])
        assert (ids[cells][..., None] == elements[on_cells(data, "GlobalElementID") - 1, None]).any(2).all()
    for name, vectors in (("Long", FIBRES.fibre), ("Sheet", FIBRES.sheet)):
        data = read_vtk(tmp_path / f"fibers{name}Cells.vtu")
        assert data.GetCellData().GetArray("FIB_DIR").IsA("vtkDoubleArray")
        assert np.array_equal(on_cells(data, "FIB_DIR"), vectors)


def test_svmultiphysics_gets_each_faces_motion_over_a_closed_beat(tmp_path):
    svmultiphysics.write(tmp_path, MODEL)
    for path in tmp_path.glob("mesh-surfaces/*"):
        numbers = np.array((tmp_path / f"motion/{path.stem}.dat").read_text().split(), float)
        ids = on_points(read_vtk(path), "GlobalNodeID")
        assert numbers[:7] == pytest.approx([3, 4, len(ids), 0, 0.3, 0.6, 0.9])
        rows = numbers[7:].reshape(len(ids), -1)
        assert np.array_equal(rows[:, 0], ids)
        assert 10 * rows[:, 1:].reshape(-1, 4, 3) == pytest.approx(
            MOTION[[0, 1, 2, 0]][:, ids - 1].swapaxes(0, 1), abs=1e-4
        )


def test_opencarp_gets_micrometres_and_nodes_from_zero(tmp_path):
    opencarp.write(tmp_path, MODEL)
    mesh = readers.read_opencarp(tmp_path)
    assert_is_the_ellipsoid(mesh, ("inner", "outer", "rim"))
    assert (tmp_path / "mesh.lon").read_text().startswith("2\n")
    assert np.abs(np.loadtxt(tmp_path / "mesh.lon", skiprows=1) - np.c_[FIBRES.fibre, FIBRES.sheet]).max() < 1e-6
    for name, triangles in (mesh.faces | {"motion/boundary": SOLID.skin.faces}).items():
        (grid,), *numbers = readers.counted_rows(tmp_path / f"{name}.vtx", skip=1)
        assert grid == "intra"
        assert np.array_equal(np.array(numbers, int)[:, 0], np.unique(triangles))
    moves = np.loadtxt(tmp_path / "motion/frame_001.vec")
    assert moves == pytest.approx(1000 * MOTION[1, np.unique(SOLID.skin.faces)], abs=1e-3)
    assert np.loadtxt(tmp_path / "transmural.dat") == pytest.approx(FIBRES.transmural, abs=1e-6)


def test_fenicsx_gets_the_grid_and_marker_names_of_its_cardiac_packages(tmp_path):
    fenicsx.write(tmp_path, MODEL)
    assert_is_the_ellipsoid(readers.read_fenicsx(tmp_path), ("ENDO", "EPI", "BASE"))
    assert json.loads((tmp_path / "markers.json").read_text())["myocardium"] == [1, 3]
    with np.load(tmp_path / "fields.npz") as fields:
        assert np.array_equal(fields["fibre"], FIBRES.fibre)
        assert np.array_equal(fields["displacement"], MOTION[:, fields["boundary_nodes"]])


def test_plain_vtu_holds_quality_fibres_and_motion(tmp_path):
    vtu.write(tmp_path, MODEL)
    assert_is_the_ellipsoid(readers.read_vtu(tmp_path), ("inner", "outer", "rim"))
    grid, frame = read_vtk(tmp_path / "mesh.vtu"), read_vtk(tmp_path / "motion/frame_002.vtp")
    assert np.abs(on_cells(grid, "ScaledJacobian") - readers.vtk_scaled_jacobians(grid)).max() < 1e-4
    assert np.abs(on_cells(grid, "Sheet") - FIBRES.sheet).max() < 1e-6
    assert on_points(frame, "Displacement") == pytest.approx(-0.05 * geometry(frame)[0], abs=1e-5)


def test_stl_is_closed_and_outward_in_every_frame(tmp_path):
    stl.write(tmp_path, MODEL)

    def read(name):
        reader = vtkSTLReader()
        reader.SetFileName(str(tmp_path / f"{name}.stl"))
        reader.Update()
        assert "SPACE=LPS" in reader.GetHeader()
        return geometry(reader.GetOutput())

    assert readers.enclosed_ml(*read("boundary")) == pytest.approx(SOLID.boundary.volume_ml)
    assert readers.enclosed_ml(*read("motion/frame_001")) == pytest.approx(0.9**3 * SOLID.boundary.volume_ml)
    assert len(read("faces/rim")[1]) == len(SOLID.triangles("rim"))
