"""Adam for one tensor. Importing `torch.optim` would add over a second to every cold start."""

import torch
from torch import Tensor


class Adam:
    """`floor` is the share of the mean gradient size that is added to every divisor.

    It keeps values that the data barely touch from moving as fast as those that it drives.
    """

    def __init__(self, value: Tensor, floor: float = 0.0) -> None:
        self.value = value.requires_grad_()
        self._mean, self._square = torch.zeros_like(value), torch.zeros_like(value)
        self._floor = floor
        self._count = 0

    def step(self, loss: Tensor, rate: float) -> None:
        (gradient,) = torch.autograd.grad(loss, self.value)
        self._count += 1
        with torch.no_grad():
            self._mean.lerp_(gradient, 0.25)
            self._square.lerp_(gradient.square(), 0.05)
            size = (self._square / (1 - 0.95**self._count)).sqrt()
            divisor = size + (self._floor * size.mean() + 1e-12)
            self.value.addcdiv_(self._mean, divisor, value=-rate / (1 - 0.75**self._count))
