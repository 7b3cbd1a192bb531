"""Other people's verdicts on our meshes."""

import numpy as np
import pytest

from heartmesh.formats.meshes import read_surface
from heartmesh.geometry.surfaces import is_closed_manifold, open_edge_count


def meshlab_intersections(points, faces):
    pymeshlab = pytest.importorskip("pymeshlab")
    meshes = pymeshlab.MeshSet()
    meshes.add_mesh(pymeshlab.Mesh(np.asarray(points, float), faces.astype(np.int32)))
    meshes.compute_selection_by_self_intersections_per_face()
    return np.flatnonzero(meshes.current_mesh().face_selection_array())


def tetrahedra(mesh, switches="pYQ"):
    """TetGen's nodes and elements. It raises on a surface that it does not accept."""
    tetgen = pytest.importorskip("tetgen")
    return tetgen.TetGen(mesh.points.astype(float), mesh.faces.astype(np.int32)).tetrahedralize(switches=switches)[:2]


def scaled_jacobians(nodes, elements):
    """1 for a regular tetrahedron, and 0 for a flat one."""
    corners = nodes[elements]
    lengths = np.linalg.norm(corners[:, :, None] - corners[:, None], axis=-1) + np.eye(4)
    return 2**0.5 * np.linalg.det(corners[:, 1:] - corners[:, :1]) / lengths.prod(2).max(1)


def assert_sound(folder):
    for name in ("heart.vtp", "lv_wall.vtp"):
        mesh = read_surface(folder / name)
        assert len(meshlab_intersections(mesh.points, mesh.faces)) == 0, name
        assert open_edge_count(mesh.faces) == 0, name
        assert len(tetrahedra(mesh)[1]) > len(mesh.faces) / 2, name


def assert_sound_ventricles(frame):
    for name, surface in (frame.surfaces | {"wall": frame.wall}).items():
        assert len(meshlab_intersections(surface.points, surface.faces)) == 0, name
        assert is_closed_manifold(surface.faces), name
        assert surface.volume_ml > 0, name
