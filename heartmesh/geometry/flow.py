"""Moving points through stationary velocity fields."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from heartmesh.core.volume import Array, Grid, transform
from heartmesh.geometry.fields import sample_unit, tensor, to_unit


def clip_speed(velocity: Tensor, limit: float) -> Tensor:
    """Equation 2 of the paper: `limit * v / max(|v|, limit)`."""
    return velocity * (limit * velocity.square().sum(0, keepdim=True).clamp(min=limit**2).rsqrt())


def divergence(velocity: Tensor, grid: Grid) -> Tensor:
    """By central differences, on a grid whose axes are x, y and z."""
    parts = [torch.gradient(velocity[axis], spacing=float(grid.affine[axis, axis]), dim=axis)[0] for axis in range(3)]
    return parts[0] + parts[1] + parts[2]


def _rk4(rate: Callable[[Tensor], Tensor], state: Tensor) -> Tensor:
    k1 = rate(state)
    k2 = rate(state + k1 / 2)
    k3 = rate(state + k2 / 2)
    return state + (k1 + 2 * (k2 + k3) + rate(state + k3)) / 6


def integrate(
    velocity: Tensor, grid: Grid, points: Tensor, steps: int, *, euler: bool = False
) -> tuple[Tensor, Tensor]:
    """Carry points of shape (n, 3) for unit time, by RK4 or, for a rough answer, Euler's method.

    Returns where they end, and the integral of the divergence on the way: the log of the local volume ratio.
    """
    field = torch.cat([velocity, divergence(velocity, grid)[None]]) / steps
    matrix = tensor(to_unit(grid), points.device)
    linear, shift = matrix[:3].T * matrix.new_tensor([[1], [1], [1], [0]]), matrix[:3, 3]

    def rate(state: Tensor) -> Tensor:
        return sample_unit(field, torch.addmm(shift, state, linear))

    state = torch.cat([points, points.new_zeros(len(points), 1)], dim=1)
    for _ in range(steps):
        state = state + rate(state) if euler else _rk4(rate, state)
    return state[:, :3], state[:, 3]


@dataclass(frozen=True)
class Flow:
    """A velocity field of shape (3, *grid.shape) in millimetres, and its number of RK4 steps."""

    velocity: Array
    grid: Grid
    steps: int

    def carry(self, points: Array) -> tuple[Array, Array]:
        """Where points end, and the log of the volume ratio around each."""
        moved, log_volume = integrate(tensor(self.velocity), self.grid, tensor(points), self.steps)
        return moved.numpy(), log_volume.numpy()

    def reversed(self) -> "Flow":
        return Flow(-self.velocity, self.grid, self.steps)


@dataclass(frozen=True)
class Deformation:
    """Template space to patient space: a linear map, flows in turn, and the pose.

    Before the pose, every heart has about the template's place and size, so one set of lengths serves child and adult.
    """

    pose: Array
    linear: Array
    flows: tuple[Flow, ...] = ()

    def before_pose(self, points: Array) -> tuple[Array, Array]:
        """The deformed points, and the log of the flows' volume ratio around each."""
        points, total = transform(self.linear, points), np.zeros(len(points), np.float32)
        for flow in self.flows:
            points, log_volume = flow.carry(points)
            total += log_volume
        return points, total

    def __call__(self, points: Array) -> Array:
        return transform(self.pose, self.before_pose(points)[0])
