"""The border network, which reads the scan at its own resolution along each vertex's normal.

It says how far the true border is from the vertex, and how sure it is. Where the scan shows no border it learns to
answer "no farther", so the mesh stays where the flow stage's wider view put it.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, one_hot

from heartmesh.core import anatomy
from heartmesh.core.mesh import Complex
from heartmesh.core.volume import Array
from heartmesh.geometry.fields import tensor
from heartmesh.geometry.surfaces import unit, vertex_area_vectors
from heartmesh.wholeheart.recipe import BorderSizes

_LABELS = len(anatomy.STRUCTURES) + 1
# Around the normal's own line lie two rings of four, whose means see through noise and trabeculae.
_LINES = np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1), (1.5, 1.5), (1.5, -1.5), (-1.5, 1.5), (-1.5, -1.5)])


@dataclass(frozen=True)
class Borders:
    """The walls of a template, without valves and caps. `faces` look out of the structure with the higher label.

    `vertices` are those that lie within one wall, and `sides` has that wall's inner and outer label for each.
    """

    faces: Array
    vertices: Array
    sides: Array

    @staticmethod
    def of(template: Complex) -> "Borders":
        sides = np.where(template.sides < _LABELS, template.sides, 0)
        faces = np.where(sides[:, :1] > sides[:, 1:], template.faces, template.faces[:, ::-1])
        is_wall = ~template.named(*anatomy.VALVES, *anatomy.OPENINGS)
        keys, real = (sides.max(1) * _LABELS + sides.min(1)) * is_wall, sides.any(1)
        low, high = np.full(len(template.points), _LABELS**2), np.zeros(len(template.points), int)
        np.minimum.at(low, faces[real], keys[real, None])
        np.maximum.at(high, faces[real], keys[real, None])
        vertices = np.flatnonzero((low == high) & (low > 0))
        return Borders(faces[keys > 0], vertices, np.stack(np.divmod(low[vertices], _LABELS), axis=1))

    def normals(self, points: Array) -> Array:
        return unit(vertex_area_vectors(points, self.faces)[self.vertices])


class BorderNet(nn.Module):
    def __init__(self, sizes: BorderSizes) -> None:
        super().__init__()
        self.sizes, width = sizes, sizes.width
        self.profile = nn.Linear(3 * sizes.samples + 3, width)
        self.place = nn.Sequential(nn.Linear(2 * _LABELS + 3, width), nn.SiLU(), nn.Linear(width, width))
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width))
            for _ in range(sizes.blocks)
        )
        self.head = nn.Linear(width, 2)

    def probes(self, points: Tensor, normals: Tensor) -> Tensor:
        """Where to read the image for each point, with shape (n, lines, samples, 3)."""
        first = normalize(torch.linalg.cross(normals, normals.new_tensor([[0.48, 0.6, 0.64]])), dim=1)
        aside = tensor(_LINES * self.sizes.ring_mm) @ torch.stack([first, torch.linalg.cross(normals, first)], dim=1)
        along = (torch.arange(self.sizes.samples) - (self.sizes.samples - 1) / 2) * self.sizes.step_mm
        return (points[:, None] + aside)[:, :, None] + (along[:, None] * normals[:, None])[:, None]

    def forward(self, values: Tensor, modality: str, template_points: Tensor, sides: Tensor) -> tuple[Tensor, Tensor]:
        """From the image's `values` at the probes: the offset along the normal and its expected error, in mm."""
        if modality == "ct":
            values = torch.asinh((values - 60) / 300)
        else:
            values = values / (values.abs().mean((1, 2), keepdim=True) + 1e-12)
        lines = torch.cat([values[:, 0], values[:, 1:5].mean(1), values[:, 5:].mean(1)], dim=1)
        mean, spread = lines.mean(1, keepdim=True), lines.std(1, keepdim=True) + 0.02
        is_ct = torch.full_like(mean, modality == "ct")
        x = self.profile(torch.cat([(lines - mean) / spread, mean, spread.log(), is_ct], dim=1))
        x = x + self.place(torch.cat([one_hot(sides, _LABELS).flatten(1), template_points / 25], dim=1))
        for block in self.blocks:
            x = x + block(x)
        offset, log_error = self.head(x).T
        return offset, log_error.clamp(-2, 2).exp()
