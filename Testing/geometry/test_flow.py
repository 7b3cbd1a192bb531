import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from heartmesh.core.volume import Grid
from heartmesh.geometry.fields import spline_upsample, tensor
from heartmesh.geometry.flow import clip_speed, integrate
from heartmesh.geometry.losses import collapse, face_vectors
from support.shapes import sphere

GRID = Grid((21, 17, 19), np.array([[4.0, 0, 0, -40], [0, 5, 0, -40], [0, 0, 4.5, -40], [0, 0, 0, 1]]))
POINTS, FACES = sphere(200, 15)


def linear_field(matrix):
    return tensor(GRID.points() @ np.transpose(matrix)).movedim(-1, 0)


def test_a_rotation_turns_points_and_keeps_volume():
    axis = np.array([0.3, -0.5, 0.8])
    moved, log_volume = integrate(linear_field(np.cross(np.eye(3), axis)), GRID, tensor(POINTS), 10)
    assert moved.numpy() == pytest.approx(Rotation.from_rotvec(axis).apply(POINTS), abs=1e-3)
    assert collapse(log_volume).item() == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("rate", [0.4, -0.4])
def test_a_uniform_expansion_has_the_closed_form_volume_and_area_losses(rate):
    moved, log_volume = integrate(linear_field(rate * np.eye(3)), GRID, tensor(POINTS), 8)
    assert moved.numpy() == pytest.approx(np.exp(rate) * POINTS, abs=1e-3)
    assert collapse(log_volume).item() == pytest.approx(np.exp(-3 * rate), rel=1e-4)
    area_ratio = face_vectors(moved[FACES]).norm(dim=1) / face_vectors(tensor(POINTS[FACES])).norm(dim=1)
    assert collapse(area_ratio.log()).item() == pytest.approx(np.exp(-2 * rate), rel=1e-3)


def test_the_volume_loss_is_clipped_at_e_cubed():
    assert collapse(integrate(linear_field(-2 * np.eye(3)), GRID, tensor(POINTS), 8)[1]).item() == pytest.approx(
        np.e**3
    )


def test_rk4_is_of_fourth_order():
    field, exact = linear_field(np.cross(np.eye(3), [0, 0, 2.0])), Rotation.from_rotvec([0, 0, 2.0]).apply(POINTS)
    coarse, fine = (np.abs(integrate(field, GRID, tensor(POINTS), n)[0].numpy() - exact).max() for n in (3, 6))
    assert coarse / fine == pytest.approx(16, rel=0.15)


def test_the_clip_shortens_only_fast_vectors():
    velocity = torch.tensor([[3.0, 0.3, 0], [4, 0.4, 0], [0, 0, 0]], requires_grad=True)
    clipped = clip_speed(velocity, 1.0)
    assert clipped.detach().numpy() == pytest.approx(np.array([[0.6, 0.3, 0], [0.8, 0.4, 0], [0, 0, 0]]))
    assert torch.autograd.grad(clipped.sum(), velocity)[0].isfinite().all()


def test_a_constant_spline_is_constant():
    assert spline_upsample(torch.full((2, 3, 5, 4), 7.0), (9, 8, 11)).numpy() == pytest.approx(
        np.full((2, 9, 8, 11), 7)
    )
