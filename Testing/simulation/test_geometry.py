import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from simulation import readers
from simulation.ellipsoid import ellipsoid

from heartmesh.formats.meshes import to_vtk
from heartmesh.geometry.isotropic import isotropic
from heartmesh.geometry.nearest import nearest_places
from heartmesh.geometry.splitting import split_edges, split_tetrahedra
from heartmesh.geometry.surfaces import edges, is_closed_manifold, smallest_angles_degrees
from heartmesh.geometry.tetrahedra import harmonic, laplacian, scaled_jacobians, shape_gradients, volumes
from heartmesh.geometry.tetrahedron_smoothing import _shortfall
from heartmesh.simulation import filling
from heartmesh.simulation.improving import improved
from heartmesh.simulation.solid import Solid
from support.judges import meshlab_intersections
from support.shapes import sphere

RNGS = st.integers(0, 2**32 - 1).map(np.random.default_rng)
SOLID = ellipsoid(rings=9, layers=3)[0]


@given(RNGS)
def test_scaled_jacobians_are_vtks(rng):
    nodes, tetrahedra = rng.normal(size=(200, 3)), np.arange(200).reshape(-1, 4)
    theirs = readers.vtk_scaled_jacobians(to_vtk(nodes, tetrahedra, {}, {}))
    assert scaled_jacobians(nodes, tetrahedra) == pytest.approx(theirs)


@given(RNGS)
def test_the_smoothing_energy_has_the_slope_that_it_says(rng):
    corners, step = rng.normal(size=(3, 4, 30)), 1e-7 * rng.normal(size=(3, 4, 30))
    change = _shortfall(corners + step, 0.3, 30, 0.2)[0] - _shortfall(corners - step, 0.3, 30, 0.2)[0]
    assert change == pytest.approx(2 * (_shortfall(corners, 0.3, 30, 0.2)[1] * step).sum(), rel=1e-4)


@given(RNGS)
def test_a_linear_field_is_harmonic(rng):
    nodes, cells, known = SOLID.nodes, SOLID.tetrahedra, np.unique(SOLID.skin.faces)
    field = nodes @ rng.normal(size=(3, 2))
    stiffness = laplacian(shape_gradients(nodes, cells), cells, volumes(nodes, cells))
    assert np.abs(harmonic(stiffness, known, field[known]) - field).max() < 0.02


@given(RNGS)
def test_nearest_places_are_vtks(rng):
    points, faces = sphere()
    points, queries = points * rng.uniform(0.7, 1.3, 3), rng.uniform(0.9, 1.1, (50, 1)) * sphere(50)[0]
    ours = np.linalg.norm(nearest_places(points, faces, queries).on(points, faces) - queries, axis=1)
    assert ours == pytest.approx(readers.distances_to(readers.polydata(points, faces), queries), abs=1e-6)


@given(RNGS)
def test_split_triangles_enclose_the_same_volume(rng):
    points, faces = sphere(60)
    chosen = rng.random(len(edges(faces)[0])) < rng.random()
    more_points, more_faces, parents = split_edges(points, faces, chosen)
    assert len(more_faces) == len(parents) == len(faces) + 2 * chosen.sum()
    assert is_closed_manifold(more_faces)
    assert readers.enclosed_ml(more_points, more_faces) == pytest.approx(readers.enclosed_ml(points, faces))


@given(RNGS, st.booleans())
def test_split_tetrahedra_conform_and_keep_the_boundary(rng, keeps_all):
    chosen = np.unique(rng.integers(len(SOLID.tetrahedra), size=200))
    kept = edges(SOLID.tetrahedra[:, [0, 1, 2, 0, 1, 3, 0, 2, 3]].reshape(-1, 3) if keeps_all else SOLID.skin.faces)[0]
    nodes, tetrahedra, parents = split_tetrahedra(SOLID.nodes, SOLID.tetrahedra, chosen, kept)
    assert len(nodes) > len(SOLID.nodes)
    assert volumes(nodes, tetrahedra).min() > 0
    assert np.bincount(parents, volumes(nodes, tetrahedra)) == pytest.approx(volumes(SOLID.nodes, SOLID.tetrahedra))
    assert np.array_equal(np.sort(Solid.bare(nodes, tetrahedra, 0 * parents + 1).skin.faces), np.sort(SOLID.skin.faces))


@settings(max_examples=5)
@given(RNGS)
def test_improving_turns_inverted_tetrahedra_back_and_keeps_the_shape(rng):
    nodes, inner = SOLID.nodes.copy(), np.setdiff1d(range(len(SOLID.nodes)), SOLID.skin.faces)
    nodes[inner] += rng.normal(0, 1.5, (len(inner), 3))
    assert volumes(nodes, SOLID.tetrahedra).min() < 0
    nodes = improved(SOLID.moved(nodes), SOLID.nodes).nodes
    quality = scaled_jacobians(nodes, SOLID.tetrahedra)
    assert quality.min() > 0
    assert (quality > 0.2).mean() > 0.99
    assert volumes(nodes, SOLID.tetrahedra).sum() == pytest.approx(
        volumes(SOLID.nodes, SOLID.tetrahedra).sum(), rel=0.005
    )
    assert len(meshlab_intersections(nodes, SOLID.skin.faces)) == 0


@pytest.mark.parametrize("edge_mm", [1.5, 4.0])
def test_remeshing_reaches_the_edge_length_and_keeps_volume_and_patches(edge_mm):
    points, faces = sphere(600, 16)
    patches = (points[faces, 2].mean(1) > 5).astype(int)
    new_points, new_faces, new_patches = isotropic(points, faces, patches, edge_mm)
    assert np.median(np.linalg.norm(np.subtract(*new_points[edges(new_faces)[0].T]), axis=1)) == pytest.approx(
        edge_mm, rel=0.15
    )
    assert is_closed_manifold(new_faces)
    assert smallest_angles_degrees(new_points, new_faces).min() > 15
    assert readers.enclosed_ml(new_points, new_faces) == pytest.approx(readers.enclosed_ml(points, faces), rel=0.005)
    assert (new_patches == (new_points[new_faces, 2].mean(1) > 5)).mean() > 0.97


def test_a_node_that_smoothing_flings_out_of_the_mesh_goes_back(monkeypatch):
    inner = np.setdiff1d(np.arange(len(SOLID.nodes)), SOLID.skin.faces)
    moved = SOLID.nodes.copy()
    moved[inner] += 0.01
    moved[inner[0]] += 50
    monkeypatch.setattr(filling, "smoothed", lambda *arguments, **options: moved)
    nodes = filling._evened(SOLID.skin, SOLID.nodes, SOLID.tetrahedra)
    assert scaled_jacobians(nodes, SOLID.tetrahedra).min() > 0
    assert (nodes != SOLID.nodes).any(1).sum() > 0.9 * len(inner)
