import numpy as np
import pytest
from simulation import readers

from heartmesh import Refusal, mesh_whole_heart
from heartmesh.core import anatomy
from heartmesh.core.heart import lv_wall
from heartmesh.geometry.flow import Deformation
from heartmesh.wholeheart.summary import thickness_notices
from heartmesh.wholeheart.thin_walls import for_size, with_thin_walls
from support.judges import meshlab_intersections


def test_the_delivered_lv_wall_has_the_default_thickness(meshed):
    assert meshed[0].report["thin_walls"]["thickness_mm"] == 2
    assert readers.percent_of_tubes_at_thickness(meshed[1], 2) > 95


@pytest.mark.parametrize("thickness_mm", [1, 2.5, 4])
def test_a_thickness_is_reached_or_noticed_and_no_pool_moves(template, thickness_mm):
    given = template.moved(1.1 * template.points * np.array([1.2, 0.8, 1], np.float32))
    mesh, report = with_thin_walls(given, thickness_mm)
    inner, outer = (
        mesh.faces[np.isin(mesh.sides, (2, 6)).any(1) & np.isin(mesh.sides, (1, 8, 9)).any(1)],
        mesh.faces[mesh.named("inlet_tube", "outlet_tube")],
    )
    is_reached = readers.percent_at_thickness(mesh.points.astype(float), inner, outer, thickness_mm) >= 95
    assert is_reached or thickness_mm == 4
    assert bool(thickness_notices(report)) != is_reached
    assert np.array_equal(mesh.surface(anatomy.POOLS).points, given.surface(anatomy.POOLS).points)
    assert mesh.surface([1]).volume_ml == pytest.approx(given.surface([1]).volume_ml, rel=0.01)
    assert len(meshlab_intersections(lv_wall(mesh).points, lv_wall(mesh).faces)) == 0


def test_only_a_child_gets_thinner_walls_by_default():
    assert [for_size(2, Deformation(np.diag([s, s, s, 1]), np.eye(4))) for s in (0.4, 0.85, 1.3)] == [1, 2, 2]


@pytest.mark.parametrize("thickness_mm", [0, -1, 20, float("nan")])
def test_a_thickness_out_of_range_is_refused(synthetic, thickness_mm):
    with pytest.raises(Refusal, match="out of range"):
        mesh_whole_heart(synthetic[0], thin_wall_mm=thickness_mm)
