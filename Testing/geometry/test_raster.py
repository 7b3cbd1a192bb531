import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from heartmesh.core.mesh import Complex
from heartmesh.core.volume import Grid, Volume, affine_matrix
from heartmesh.geometry.distance import signed_distance
from heartmesh.geometry.extraction import voxel_faces
from heartmesh.geometry.intersection import intersecting_faces
from heartmesh.geometry.raster import rasterise
from heartmesh.geometry.remeshing import remesh
from heartmesh.geometry.render import camera, render, section
from heartmesh.geometry.surfaces import is_closed_manifold, smallest_angles_degrees
from support.shapes import nested_spheres, sphere


def random_axes(seed):
    rng = np.random.default_rng(seed)
    return Rotation.random(random_state=seed).as_matrix() * rng.uniform(0.8, 2, 3) * rng.choice([-1, 1], 3)


@given(st.integers(0, 999))
def test_spheres_fill_the_right_voxels_of_any_grid_even_one_that_cuts_them(seed):
    axes = random_axes(seed)
    grid = Grid((24, 20, 16), affine_matrix(axes, -axes @ np.random.default_rng(seed).uniform(0, 16, 3)))
    radius = np.linalg.norm(grid.points(), axis=-1)
    clear = (np.abs(radius - 8) > 0.05) & (np.abs(radius - 13) > 0.05)
    expected = np.select([radius < 8, radius < 13], [2, 1])
    assert np.array_equal(rasterise(nested_spheres(8, 13), grid, (1, 2))[clear], expected[clear])


@given(st.integers(0, 999))
def test_any_label_map_survives_the_trip_through_its_faces(seed):
    labels = Volume(np.random.default_rng(seed).integers(0, 4, (5, 6, 4)), affine_matrix(random_axes(seed), 3.0))
    points, faces, sides = voxel_faces(labels)
    mesh = Complex(points, faces, sides, np.zeros(len(faces), int), {0: "all"})
    assert np.array_equal(rasterise(mesh, labels.grid, (1, 2, 3)), labels.array)
    assert mesh.surface([2]).volume_ml == pytest.approx((labels.array == 2).sum() * labels.grid.voxel_ml)


def test_remeshing_a_halved_ball_keeps_both_halves_closed():
    grid = Grid.cube(30, 0.8)
    ball = (np.linalg.norm(grid.points(), axis=-1) < 10) * (1 + (grid.points()[..., 0] > 0))
    points, faces, sides = voxel_faces(Volume(ball, grid.affine))
    kinds, patches = np.unique(sides, axis=0, return_inverse=True)
    points, faces, patches = remesh(points, faces, patches.ravel(), 1.8)
    mesh = Complex(points, faces, kinds[patches], patches, dict(enumerate("abc")))
    assert smallest_angles_degrees(points, faces).min() > 25
    assert len(intersecting_faces(points, faces)) == 0
    for half in (1, 2):
        assert is_closed_manifold(mesh.surface([half]).faces)
        assert mesh.surface([half]).volume_ml == pytest.approx(2 / 3 * np.pi, rel=0.05)


def test_signed_distance_to_a_ball():
    radius = np.linalg.norm(Grid.cube(40, 1.5).points(), axis=-1)
    distance = signed_distance(np.clip(0.5 + (15 - radius) / 2.4, 0, 1), 1.5)
    assert np.abs(distance - (radius - 15))[np.abs(radius - 15) < 0.5].max() < 0.05
    assert np.abs(distance - (radius - 15))[np.abs(radius - 15) < 10].max() < 1.5  # one voxel


def test_a_section_of_a_sphere_is_its_circle():
    segments = section(*sphere(3000, 5), 1, 3.0)
    assert np.linalg.norm(segments[:, 0] - segments[:, 1], axis=1).sum() == pytest.approx(8 * np.pi, rel=0.01)


def test_seen_from_the_front_the_patients_left_is_on_the_right_and_near_hides_far():
    points, faces = sphere(300)
    places, colours = np.array([[0, 0, 0], [0, 5, 0], [4, 0, 4]]), np.repeat(255 * np.eye(3), len(faces), axis=0)
    every_face = np.vstack([faces + 300 * n for n in range(3)])
    points = (points + places[:, None]).reshape(-1, 3)
    picture = render(points, every_face, colours, camera(points, np.array([0, 1, 0]), 60), 60)
    assert (picture[50, 10].argmax(), picture[10, 50].argmax()) == (0, 2)
