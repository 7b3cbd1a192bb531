from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from heartmesh import Refusal
from heartmesh.cli import main
from heartmesh.core import anatomy
from heartmesh.core.heart import lv_wall
from heartmesh.core.mesh import compact
from heartmesh.core.resources import TEMPLATE
from heartmesh.geometry.surfaces import edges, is_closed_manifold, smallest_angles_degrees
from heartmesh.wholeheart.template import check_template, load_template
from support.data import DATA, needs_data
from support.judges import meshlab_intersections, scaled_jacobians, tetrahedra

VALVES = {frozenset(pair): name for name, pair in anatomy.VALVES.items()}


def topology(mesh, faces):
    """The number of pieces, and the Euler characteristic: 2 for a sphere, 1 for a disc, 0 for a ring or a torus."""
    points, faces = compact(mesh.points, faces)
    pairs = edges(faces)[0]
    graph = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(points),) * 2)
    return connected_components(graph, directed=False)[0], len(points) - len(pairs) + len(faces)


def test_it_is_sound_and_well_shaped(template):
    check_template(template)
    assert 60_000 <= len(template.only(anatomy.STRUCTURES.values()).faces) <= 110_000
    assert smallest_angles_degrees(template.points, template.faces).min() > 24
    assert len(meshlab_intersections(template.points, template.faces)) == 0


def test_pools_are_spheres_and_valves_and_openings_are_discs(template):
    for pool in anatomy.POOLS:
        assert topology(template, template.outward([pool])[1]) == (1, 2)
    for name in (*anatomy.VALVES, *anatomy.OPENINGS):
        assert topology(template, template.faces[template.named(name)]) == (1, 1), name


@pytest.mark.parametrize("pair", list(combinations(anatomy.POOLS, 2)))
def test_pools_share_only_their_valve_and_are_otherwise_a_millimetre_apart(template, pair):
    shared = np.isin(template.sides, pair).all(1)
    if frozenset(pair) in VALVES:
        assert np.array_equal(shared, template.named(VALVES[frozenset(pair)]))
        return
    weights = np.array([(i, j, 4 - i - j) for i in range(5) for j in range(5 - i)]) / 4
    a, b = ((weights @ template.points[template.outward([pool])[1]]).reshape(-1, 3) for pool in pair)
    # No point of a triangle is over 0.35 mm from these samples.
    assert cKDTree(a).query(b, distance_upper_bound=3)[0].min() > 1 + 2 * 0.35


def test_the_lv_pool_never_touches_the_outside(template):
    assert set(template.sides[(template.sides == anatomy.LV).any(1)].ravel()) == {1, 2, 3, 6}


def test_the_lv_wall_is_one_closed_surface_with_four_faces(template):
    wall = lv_wall(template)
    assert is_closed_manifold(wall.faces)
    assert list(wall.face_names.values()) == ["inner", "outer", "mitral_rim", "aortic_rim"]
    assert [topology(wall, wall.faces[wall.face_ids == key]) for key in wall.face_names] == [(1, 0)] * 4


@pytest.mark.parametrize("part", ["heart", "lv_wall"])
def test_it_tetrahedralises_well_with_its_own_triangles(template, part):
    mesh = lv_wall(template) if part == "lv_wall" else template.only(anatomy.STRUCTURES.values())
    quality = scaled_jacobians(*tetrahedra(mesh, "pYq1.2/15a6O9/7Q"))
    assert quality.min() > 0
    assert (quality > 0.2).mean() > 0.99


def test_unsound_templates_are_refused(template):
    points = template.points.copy()
    points[0] = points.mean(0)
    opened = replace(template, faces=template.faces[1:], sides=template.sides[1:], face_ids=template.face_ids[1:])
    for broken, cause in (
        (template.moved(points), "intersecting"),
        (template.moved(template.points / 10), "millimetres"),
        (replace(template, faces=template.faces[:, ::-1]), "inside out"),
        (opened, "open"),
    ):
        with pytest.raises(Refusal, match=cause):
            check_template(broken)


@needs_data
def test_the_documented_command_rebuilds_it(template, tmp_path):
    folder = DATA / "hearts/train"
    assert (
        main(["template", f"{folder}/mean.nii.gz", "--landmarks", f"{folder}/landmarks.json", "--out", f"{tmp_path}"])
        == 0
    )
    rebuilt = load_template(tmp_path / "template.vtp")
    assert rebuilt.face_names == template.face_names
    assert len(rebuilt.faces) == pytest.approx(len(template.faces), rel=0.01)
    assert cKDTree(template.points).query(rebuilt.points)[0].max() < 1.5


def test_a_template_that_claims_too_many_points_is_refused_from_its_header(tmp_path):
    (tmp_path / "a.vtp").write_bytes(TEMPLATE.read_bytes().replace(b'NumberOfPoints="', b'NumberOfPoints="90000'))
    with pytest.raises(Refusal, match="over the limit"):
        load_template(tmp_path / "a.vtp")


def test_editing_a_loaded_template_does_not_reach_the_next(template):
    load_template().faces[:] += 1
    assert load_template().faces.min() == template.faces.min() == 0
