"""How far each vertex can be trusted, from 0 to 1."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import ndimage
from scipy.special import expit

from heartmesh.core import anatomy
from heartmesh.core.mesh import Complex
from heartmesh.core.volume import Array, Grid, Volume
from heartmesh.geometry.surfaces import area_vectors, both_ways, edges, neighbour_mean, unit

Share = Callable[[Array, Array], Array]
"""For labels and as many points: how much of each point has its label."""

_PROBE_MM = 2.5


def class_share(probabilities: Array, grid: Grid) -> Share:
    return lambda labels, points: ndimage.map_coordinates(probabilities, np.c_[labels, grid.index(points)].T, order=1)


def label_share(given: Volume) -> Share:
    return lambda labels, points: labels == ndimage.map_coordinates(given.array, given.grid.index(points).T, order=0)


def support(mesh: Complex, share: Share) -> Array:
    """For each vertex: how surely its structure lies just inside it, and not just outside. A tube's have none."""
    sides = np.where(mesh.sides <= len(anatomy.STRUCTURES), mesh.sides, 0)
    chosen = np.flatnonzero(sides.any(1))[::2]
    faces, sides = mesh.faces[chosen], sides[chosen]
    centres, labels = mesh.points[faces].mean(1), sides.max(1)
    step = _PROBE_MM * unit(area_vectors(mesh.points, faces)) * np.sign(sides[:, :1] - sides[:, 1:])
    goes_on = mesh.named(*anatomy.OPENINGS)[chosen]  # a vessel does so beyond its cap
    values = share(labels, centres - step) * (1 - share(labels, centres + step) * ~goes_on)
    totals = np.stack(
        [np.bincount(faces.ravel(), np.repeat(each, 3), len(mesh.points)) for each in (values, values**0)], axis=1
    )
    average = neighbour_mean(both_ways(edges(mesh.faces)[0]), len(mesh.points))
    for _ in range(3):
        totals += average @ totals
    return totals[:, 0] / np.maximum(totals[:, 1], 1e-9)


def from_evidence(supported: Array, border_errors_mm: Array | None) -> Array:
    """The chance that a vertex is within 2 mm of the true border, by logistic regressions on the validation scans."""
    if border_errors_mm is None:
        return expit(-1.2 + 4.8 * supported)
    return expit(0.16 + 1.6 * supported - 2.4 * np.log(border_errors_mm))


def summarise(mesh: Complex, confidence: Array) -> dict[str, Any]:
    """The mean over each structure's vertices, and over the heart's."""
    regions = {name: [value] for name, value in anatomy.STRUCTURES.items()}
    vertices = {name: np.unique(mesh.outward(values)[1]) for name, values in regions.items()}
    vertices["whole_heart"] = np.unique(np.concatenate(list(vertices.values())))
    return {"confidence": {name: round(float(confidence[each].mean()), 3) for name, each in vertices.items()}}
