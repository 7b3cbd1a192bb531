import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from simulation.ellipsoid import WALL, closed_form, degrees_between, ellipsoid

from heartmesh.simulation.fibres import rule_based_fibres

SOLID, DEPTH = ellipsoid()
CENTRES, CELL_DEPTH = SOLID.nodes[SOLID.tetrahedra].mean(1), DEPTH[SOLID.tetrahedra].mean(1)
OFF_APEX = np.hypot(*CENTRES[:, :2].T) > 6  # on the axis, no direction is around it
ANGLES = st.tuples(st.integers(-80, 80), st.integers(-80, 80))


@settings(max_examples=4)
@given(ANGLES, ANGLES, st.integers(0, 1000))
def test_an_ellipsoid_in_any_pose_gets_the_closed_form(helix, sheet, seed):
    turn = Rotation.random(random_state=seed).as_matrix()
    fibres = rule_based_fibres(SOLID.moved(SOLID.nodes @ turn + seed), WALL, np.array(helix), np.array(sheet))
    for ours, true in zip((fibres.fibre, fibres.sheet), closed_form(CENTRES, CELL_DEPTH, helix, sheet), strict=True):
        assert degrees_between(ours, true @ turn)[OFF_APEX].max() < 5
        assert np.linalg.norm(ours, axis=1) == pytest.approx(1)
    assert np.abs((fibres.fibre * fibres.sheet).sum(1)).max() < 1e-9


def test_the_coordinates_run_evenly_through_the_wall_and_up_from_the_apex():
    fibres = rule_based_fibres(SOLID, WALL, np.array([60, -60]), np.zeros(2))
    assert np.abs(fibres.transmural - DEPTH).max() < 0.02
    assert (fibres.apex_to_base.min(), fibres.apex_to_base.max()) == (0, 1)
    assert np.abs(fibres.apex_to_base - (1 + SOLID.nodes[:, 2] / 65)).mean() < 0.03


def test_a_mirrored_heart_has_mirrored_fibres():
    mirror, angles = np.array([-1, 1, 1]), (np.array([60, -60]), np.array([-65, 25]))
    usual = rule_based_fibres(SOLID, WALL, *angles)
    mirrored = rule_based_fibres(SOLID.mirrored(mirror), WALL, *angles, is_mirrored=True)
    assert degrees_between(mirrored.fibre, usual.fibre * mirror)[OFF_APEX].max() < 0.1
    assert degrees_between(mirrored.sheet, usual.sheet * mirror)[OFF_APEX].max() < 0.1
