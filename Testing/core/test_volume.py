import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from heartmesh.core.volume import Grid, Volume, affine_matrix
from heartmesh.geometry.resampling import resample

SLOPE = np.array([1.0, -2.0, 0.5])


def ramp(seed):
    """A linear function of position, on a random oblique and perhaps mirrored grid."""
    rng = np.random.default_rng(seed)
    axes = Rotation.random(random_state=seed).as_matrix() * rng.uniform(0.4, 2, 3) * rng.choice([-1, 1], 3)
    shape = (40 / np.linalg.norm(axes, axis=0)).astype(int)
    grid = Grid(tuple(shape.tolist()), affine_matrix(axes, -axes @ (shape - 1) / 2))
    return Volume(grid.points() @ SLOPE, grid.affine)


@given(st.integers(0, 999), st.floats(0.5, 5))
def test_shrinking_keeps_every_value_in_its_place(seed, spacing):
    small = ramp(seed).shrink(spacing)
    np.testing.assert_allclose(small.array, small.grid.points() @ SLOPE, atol=1e-3)


@given(st.integers(0, 999), st.floats(0.5, 3))
def test_resampling_keeps_every_value_in_its_place(seed, spacing):
    grid = Grid.cube(4, spacing)
    assert resample(ramp(seed), grid) == pytest.approx(grid.points() @ SLOPE, abs=0.02)


def test_resampling_marks_what_lies_outside_the_image():
    volume, grid = ramp(0), Grid.cube(12, 7.0)
    assert np.array_equal(np.isnan(resample(volume, grid)), ~volume.grid.contains(grid.points()))
