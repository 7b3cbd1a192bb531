"""Signed distances to the regions that a mesh is fitted to."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from heartmesh.core.volume import Array, Grid
from heartmesh.geometry.fields import apply, tensor
from heartmesh.geometry.masks import bounding_box

REACH_MM = 14.0


def signed_distance(share: Array, spacing_mm: float) -> Array:
    """Distance to where `share`, the part of each voxel that a region fills, crosses a half. It is negative inside.

    Beside the boundary it comes from `share` itself, so its zero lies between voxels just where that crosses.
    """
    distance = np.full(share.shape, REACH_MM, np.float32)
    box = bounding_box(share > 0.5, int(REACH_MM / spacing_mm) + 1)
    share = share[box]
    inside = share > 0.5
    band = np.zeros_like(inside)
    for axis in range(3):
        lines, marks = np.moveaxis(inside, axis, 0), np.moveaxis(band, axis, 0)
        change = lines[1:] != lines[:-1]
        marks[1:] |= change
        marks[:-1] |= change
    far = (ndimage.distance_transform_edt(~band) + 0.6) * np.where(inside, -1, 1)
    distance[box] = np.clip(np.where(band, 1.6 * (0.5 - share), far) * spacing_mm, -REACH_MM, REACH_MM)
    return distance


@dataclass(frozen=True)
class Distances:
    """One signed distance per channel, on a grid whose axes are x, y and z."""

    values: Tensor
    grid: Grid

    def at(self, vertices: Tensor, channels: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
        """Each point's distance in its own channel, and the gradient there."""
        _, b, c = self.grid.shape
        index = apply(tensor(np.linalg.inv(self.grid.affine)), points)
        index = index.clamp(torch.zeros(3), torch.tensor(self.grid.shape) - 1.001)
        low = index.long()
        x, y, z = (index - low).T
        start = channels * self.values[0].numel() + (low[:, 0] * b + low[:, 1]) * c + low[:, 2]
        offsets = torch.tensor([0, 1, c, c + 1, b * c, b * c + 1, b * c + c, b * c + c + 1])
        cube = self.values.take(offsets[:, None] + start).reshape(2, 2, 2, -1)
        square, along_x = cube[0].lerp(cube[1], x), cube[1] - cube[0]
        line, along_y, along_x = square[0].lerp(square[1], y), square[1] - square[0], along_x[0].lerp(along_x[1], y)
        gradient = [along_x[0].lerp(along_x[1], z), along_y[0].lerp(along_y[1], z), line[1] - line[0]]
        return line[0].lerp(line[1], z), torch.stack(gradient, dim=1) / float(self.grid.spacing_mm[0])
