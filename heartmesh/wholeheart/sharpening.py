"""The last refinement: moving each wall to the border that the scan shows at its own resolution."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from heartmesh.core.mesh import Complex
from heartmesh.core.volume import Array, transform
from heartmesh.geometry.fields import sample, tensor
from heartmesh.geometry.fitting import Attraction, Target
from heartmesh.geometry.surfaces import both_ways, edges, neighbour_mean, scale_of
from heartmesh.wholeheart.borders import BorderNet, Borders
from heartmesh.wholeheart.scans import Scan
from heartmesh.wholeheart.targets import seen_in

_FINEST_MM, _MARGIN_MM = 1.0, 12
_EVERY = 3  # of the vertices, which lie closer than the fit can follow


@dataclass(frozen=True)
class Reading:
    """For each vertex, before the pose: its wall's normal, the border's offset along it, and that offset's error."""

    points: Array
    normals: Array
    offsets_mm: Array
    errors_mm: Array

    def at(self, vertices: Tensor, channels: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
        normals = tensor(self.normals)[vertices]
        return ((points - tensor(self.points)[vertices]) * normals).sum(1) - tensor(self.offsets_mm)[vertices], normals


@torch.no_grad()
def read_borders(
    scan: Scan, network: BorderNet, template: Complex, borders: Borders, pose: Array, points: Array
) -> Reading:
    """`points` lie before the pose. Vertices that are not read take their neighbours' mean."""
    scale, given = scale_of(pose), scan.given
    margin = int(_MARGIN_MM * scale / given.grid.spacing_mm.min())
    image = given.crop(given.grid.box(transform(pose, points), margin)).shrink(_FINEST_MM * scale)
    normals, rows = np.zeros(points.shape, np.float32), np.arange(0, len(borders.vertices), _EVERY)
    normals[borders.vertices], chosen = borders.normals(points), borders.vertices[rows]
    probes = network.probes(tensor(points[chosen]), tensor(normals[chosen]))
    values = sample(tensor(image.array)[None], image.grid.moved(np.linalg.inv(pose)), probes)[..., 0] - scan.offset
    inputs = (tensor(template.points[chosen]), torch.from_numpy(borders.sides[rows]))
    device = network.head.weight.device
    answer = (
        torch.stack(network(values.to(device), scan.modality, *(each.to(device) for each in inputs)), dim=1)
        .cpu()
        .numpy()
    )
    is_read = np.isfinite(answer).all(1) & scan.contains(transform(pose, points[chosen]))
    table = np.zeros((len(points), 3))
    table[chosen[is_read]] = np.c_[answer[is_read], np.ones(is_read.sum())] / answer[is_read, 1:]
    average = neighbour_mean(both_ways(edges(borders.faces)[0]), len(points))
    for _ in range(2):
        table += average @ table
    weight = table[:, 2] + 1e-6
    return Reading(points, normals, table[:, 0] / weight, (table[:, 1] + 2e-6) / weight)


def border_target(reading: Reading, borders: Borders, scan: Scan, pose: Array) -> Target:
    return Target(reading, [Attraction(borders.faces, 0)], seen_in(scan, pose))
