import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from heartmesh.geometry.intersection import intersecting_faces
from heartmesh.geometry.repair import repair
from support.judges import meshlab_intersections
from support.shapes import nested_spheres, sphere

BASE = [[0, 0, 0], [4, 0, 0], [0, 4, 0]]


def folded(points, seed, count, size):
    """A few patches, each pushed its own way."""
    rng, moved = np.random.default_rng(seed), points.astype(float)
    for centre in points[rng.integers(len(points), size=count)]:
        moved += np.exp(-((points - centre) ** 2).sum(1, keepdims=True) / size**2) * rng.normal(0, 1.6 * size, 3)
    return moved


@pytest.mark.parametrize(
    ("others", "second", "meet"),
    [
        ([[1, 1, -1], [1, 1, 1], [5, 5, 1]], [3, 4, 5], True),  # pierces
        ([[1, 1, 0], [1, 1, 1], [2, 1, 1]], [3, 4, 5], True),  # touches with a corner
        ([[1, 1, 1e-30], [1, 1, 1], [2, 1, 1]], [3, 4, 5], False),  # all but touches
        ([[1, 1, 0], [2, 1, 0], [1, 2, 0]], [3, 4, 5], True),  # lies inside, in the same plane
        ([[3, 3, 0], [4, 1, 0], [1, 4, 0]], [3, 4, 5], False),  # lies beside, in the same plane
        ([[1, 1, -1], [1, 1, 1]], [0, 3, 4], True),  # shares a corner and pierces
        ([[-1, 1, 0], [-1, -1, 0]], [0, 3, 4], False),  # shares a corner, flat
        ([[9, 1, 0], [1, 9, 0]], [0, 3, 4], True),  # shares a corner, flat and covering
        ([[4, 4, 0]], [2, 1, 3], False),  # a flat neighbour
        ([[1, 1, 0]], [2, 1, 3], True),  # a neighbour folded flat
        ([[1, 1, 1e-9]], [2, 1, 3], False),  # a neighbour all but folded flat
        ([], [2, 1, 0], True),  # a duplicate
    ],
)
def test_pairs_with_known_answers(others, second, meet):
    assert len(intersecting_faces(np.array(BASE + others, float), np.array([[0, 1, 2], second]))) == 2 * meet


def test_a_tilted_flat_sheet_is_decided_exactly():
    """Its determinants are exactly zero, though floating point rounds them to either sign."""
    u, v = np.mgrid[:6, :6].reshape(2, -1)
    points = np.outer(u, [10**8 + 1, 3, 10**8 + 7]) + np.outer(v, [5, 10**8 + 3, 10**8 - 9])
    quads = np.array([[i, i + 6, i + 7, i + 1] for i in range(29) if i % 6 < 5])
    faces = np.vstack([quads[:, :3], quads[:, [0, 2, 3]]])
    assert len(intersecting_faces(points, faces)) == 0
    points[14] = points[28]
    assert len(intersecting_faces(points, faces)) > 0


@given(st.integers(0, 9999))
def test_agrees_with_pymeshlab_on_folded_spheres(seed):
    mesh = nested_spheres(19, 20, 600)
    points = folded(mesh.points, seed, 6, 4)
    assert np.array_equal(intersecting_faces(points, mesh.faces), meshlab_intersections(points, mesh.faces))


def test_agrees_with_pymeshlab_on_a_folded_heart(template):
    points = folded(template.points, 0, 25, 5)
    ours, theirs = intersecting_faces(points, template.faces), meshlab_intersections(points, template.faces)
    assert len(ours) > 100
    assert np.array_equal(ours, theirs)


@pytest.mark.parametrize(("turns", "count"), [(1, 7), (2, 7), (1.25, 5)])
def test_a_flat_fan_is_sound_only_if_it_goes_round_once(turns, count):
    """The last is open, and overlaps its own start."""
    angles = np.linspace(0, 2 * np.pi * turns, count + 1)
    points = np.r_[[[0, 0, 0]], np.c_[np.cos(angles), np.sin(angles), 0 * angles]]
    faces = np.array([[0, n + 1, (n + 1) % (count + bool(turns % 1)) + 1] for n in range(count)])
    assert bool(len(intersecting_faces(points, faces))) == (turns > 1)


def test_one_huge_triangle_is_found_among_small_ones():
    points, faces = sphere(2000)
    points, faces = (
        np.vstack([points, [[-90, -90, 0.1], [90, -90, 0.1], [0, 90, 0.1]]]),
        np.vstack([faces, [2000, 2001, 2002]]),
    )
    above = (points[faces[:-1], 2] > 0.1).sum(1)
    assert list(intersecting_faces(points, faces)) == [*np.flatnonzero(above % 3), len(faces) - 1]


@pytest.mark.parametrize("seed", range(3))
def test_repair_untangles_a_heart_and_leaves_the_rest_alone(template, seed):
    tangled = folded(template.points, seed, 12, 2.5).astype(np.float32)
    assert len(intersecting_faces(tangled, template.faces)) > 0
    points, left = repair(template.points, tangled, template.faces)
    assert len(left) == len(meshlab_intersections(points, template.faces)) == 0
    assert (points != tangled).any(1).mean() < 0.1


def test_repair_parts_walls_that_have_passed_through_each_other():
    mesh = nested_spheres(18, 20)
    tangled = mesh.points.copy()
    tangled[:1500] *= 1 + 0.15 * np.exp(-((tangled[:1500] - [18, 0, 0]) ** 2).sum(1, keepdims=True) / 20)
    assert len(intersecting_faces(tangled, mesh.faces)) > 0
    points, left = repair(mesh.points, tangled, mesh.faces)
    assert len(left) == len(intersecting_faces(points, mesh.faces)) == 0


def test_repair_reports_a_hopeless_mesh():
    points, faces = sphere(500, 20)
    assert len(repair(points, np.random.default_rng(0).permutation(points), faces)[1]) > 0
