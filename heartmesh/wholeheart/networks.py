"""The three networks: the locator, and the paper's linear and flow stages."""

from itertools import pairwise
from math import ceil, prod

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool3d

from heartmesh.geometry.fields import spline_upsample
from heartmesh.wholeheart.recipe import FlowSizes, LinearSizes, LocatorSizes

CLASSES = 8


class _InstanceNorm(nn.GroupNorm):
    """Batch normalisation of one sample at a time is the only form that is fast both ways on channels-last memory."""

    def forward(self, x: Tensor) -> Tensor:
        if len(x) > 1:
            return torch.cat([self(each) for each in x.split(1)])
        return torch.batch_norm(x, self.weight, self.bias, None, None, True, 0.0, self.eps, True)


def _layer(inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> nn.Sequential:
    convolution = nn.Conv3d(inputs, outputs, kernel, stride, padding=1, bias=False)
    return nn.Sequential(convolution, _InstanceNorm(outputs, outputs), nn.LeakyReLU(0.02, inplace=True))


def _zeroed(layer: nn.Conv3d | nn.Linear) -> nn.Module:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class UNet(nn.Module):
    """Returns the decoder's features at every level, finest first."""

    def __init__(self, inputs: int, widths: list[int], stem_stride: int) -> None:
        super().__init__()
        stem = nn.Sequential(_layer(inputs, widths[0], stem_stride, stem_stride + 2), _layer(widths[0], widths[0]))
        self.down = nn.ModuleList([stem, *(nn.Sequential(_layer(a, b, 2), _layer(b, b)) for a, b in pairwise(widths))])
        self.up = nn.ModuleList(nn.ConvTranspose3d(b, a, 2, 2, bias=False) for a, b in pairwise(widths))
        self.merge = nn.ModuleList(_layer(width, width) for width in widths[:-1])

    def forward(self, x: Tensor) -> list[Tensor]:
        x, levels = x.contiguous(memory_format=torch.channels_last_3d), []
        for block in self.down:
            x = block(x)
            levels.append(x)
        for level in reversed(range(len(self.up))):
            levels[level] = self.merge[level](levels[level] + self.up[level](levels[level + 1]))
        return levels


class Locator(nn.Module):
    """For each coarse cell of a window: the logit of being heart, and the place in template space, in millimetres."""

    def __init__(self, sizes: LocatorSizes) -> None:
        super().__init__()
        self.body = UNet(1, sizes.widths, 2)
        self.head = nn.Conv3d(sizes.widths[0], 4, 3, padding=1)

    def forward(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        output = self.head(self.body(windows)[0]).float()
        return output[:, 0] - 3, 25 * output[:, 1:].movedim(1, -1)


class LinearStage(nn.Module):
    """Three scales, three angles and three shifts. It starts at the identity."""

    def __init__(self, sizes: LinearSizes, shape: list[int]) -> None:
        super().__init__()
        self.pooling = sizes.pooling
        self.encoder = nn.Sequential(*(_layer(a, b, 2) for a, b in pairwise([1, *sizes.widths])))
        cells = prod(ceil(size // sizes.pooling / 2 ** len(sizes.widths)) for size in shape)
        hidden = nn.Linear(cells * sizes.widths[-1], sizes.hidden)
        self.decoder = nn.Sequential(hidden, nn.LeakyReLU(0.02), _zeroed(nn.Linear(sizes.hidden, 9)))

    def forward(self, image: Tensor) -> Tensor:
        return 0.02 * self.decoder(self.encoder(avg_pool3d(image, self.pooling)).flatten(1))[0].float()


def linear_matrix(parameters: Tensor, centre: Tensor, side_mm: float) -> Tensor:
    """Scale, rotate about x, y and z, then shift, all about `centre`. Shifts are in units of `side_mm`."""
    log_scales, angles, shift = parameters.reshape(3, 3)
    linear, eye = torch.diag(log_scales.exp()), torch.eye(3, device=parameters.device)
    for axis, angle in zip(eye, angles, strict=True):
        cross = torch.linalg.cross(eye, axis.expand(3, 3))
        linear = (eye + angle.sin() * cross + (1 - angle.cos()) * cross @ cross) @ linear
    top = torch.cat([linear, (centre - linear @ centre + side_mm * shift)[:, None]], dim=1)
    return torch.cat([top, top.new_tensor([[0, 0, 0, 1]])])


class FlowStage(nn.Module):
    """From the image and the template's distance map: a velocity field that starts at zero, and features.

    The field is a sum of splines, one from each level down to `finest_stride`, on the grid of the first level.
    """

    def __init__(self, sizes: FlowSizes) -> None:
        super().__init__()
        self.body = UNet(3, sizes.widths, sizes.stem_stride)
        widths = [w for level, w in enumerate(sizes.widths) if sizes.stem_stride << level >= sizes.finest_stride]
        self.velocities = nn.ModuleList(_zeroed(nn.Conv3d(width, 3, 3, padding=1)) for width in widths)
        self.classes = nn.ConvTranspose3d(sizes.widths[0], CLASSES, sizes.stem_stride, sizes.stem_stride)

    def forward(self, image_and_distance: Tensor) -> tuple[Tensor, Tensor]:
        # On CT, blood and muscle differ by a twentieth of the range. A narrow window shows that from the first step.
        soft_tissue = (4 * image_and_distance[:, :1] - 0.6).clamp(-1, 1)
        levels = self.body(torch.cat([image_and_distance, soft_tissue], dim=1))
        parts = [head(level)[0] for head, level in zip(self.velocities, levels[-len(self.velocities) :], strict=True)]
        with torch.autocast(image_and_distance.device.type, enabled=False):
            velocity = torch.stack([spline_upsample(part.float(), levels[0].shape[2:]) for part in parts]).sum(0)
        return velocity, levels[0][0].movedim(0, -1)

    def logits(self, features: Tensor) -> Tensor:
        """For features of shape (..., width): the classes of each cell's voxels, as (CLASSES, voxels, ...)."""
        assert self.classes.bias is not None
        logits = self.classes.weight.flatten(1).T @ features.float().flatten(0, -2).T
        return (logits.view(CLASSES, -1) + self.classes.bias[:, None]).view(CLASSES, -1, *features.shape[:-1])
