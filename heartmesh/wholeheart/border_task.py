"""Training the border network on small patches at a fine resolution."""

import numpy as np
import torch
from torch import Tensor

from heartmesh.core import anatomy
from heartmesh.core.mesh import Complex
from heartmesh.core.volume import Grid, affine_matrix, transform
from heartmesh.geometry.fields import apply, sample, tensor
from heartmesh.geometry.surfaces import scale_of, similarity, unit
from heartmesh.wholeheart.augmentation import random_affine
from heartmesh.wholeheart.borders import BorderNet, Borders
from heartmesh.wholeheart.pack import Case
from heartmesh.wholeheart.synthesis import draw_image, nearest_values

_PATCH, _VERTICES = Grid.cube(48, 1.15), 600
_REACH_MM = 4.0


def border_loss(
    network: BorderNet, template: Complex, borders: Borders, case: Case, rng: np.random.Generator
) -> Tensor:
    """The Laplace likelihood of the true offsets, from a mesh that is off by about as much as the flow stage's."""
    placed = case.place(template.points)
    labelled = anatomy.STRUCTURES.values() if case.surfaces is None else np.unique(case.surfaces[:, 6])
    rows = np.flatnonzero(np.isin(borders.sides[:, 0], list(labelled)))
    pose = similarity(template.points[::40], placed[::40])
    view = affine_matrix(scale_of(pose) * np.eye(3), placed[borders.vertices[rng.choice(rows)]])
    view = view @ random_affine(rng, np.zeros(3), degrees=25, scale=0.08, shear=0, shift_mm=3)
    points = transform(np.linalg.inv(view), placed)
    rows = rng.choice(
        rows[np.argsort(np.abs(points[borders.vertices[rows]]).max(1))[: 2 * _VERTICES]], _VERTICES, False
    )
    rows = rows[np.abs(points[borders.vertices[rows]]).max(1) < 21]
    points, normals = points[borders.vertices[rows]], borders.normals(points)[rows]

    # The labels, and not the fitted mesh, say where the border is: as far out as its inside fills the lines nearby.
    lines = network.probes(tensor(points), tensor(normals))[:, :5]
    lines = lines[:, :, (lines[0, 0] - tensor(points[0])).norm(dim=1) <= _REACH_MM]
    labels = nearest_values(case.labels, apply(tensor(view), (lines + lines[:, :1]) / 2))[0]
    middle, inside = lines.shape[2] // 2, labels == borders.sides[rows, :1, None]
    # A thin wall has the next pool behind it, so only the run that touches the middle counts.
    gained, lost = np.cumprod(inside[..., middle:], -1).sum(-1), np.cumprod(~inside[..., middle::-1], -1).sum(-1)
    truth = np.median(gained - lost - np.sign(gained - lost) / 2, axis=1) * network.sizes.step_mm

    error = (rng.laplace(0, rng.uniform(0.6, 1.4), len(rows))).clip(-5, 5)
    tilted = unit(normals + rng.normal(0, 0.12, normals.shape))
    probes = network.probes(tensor(points + (truth - error)[:, None] * normals), tensor(tilted))
    modality = str(rng.choice(["ct", "mr"])) if case.source == "tissues" else case.source
    near = case.near.crop(case.near.grid.box(transform(view, _PATCH.corners()), 2))
    image = draw_image(near, case.source, modality, tensor(_PATCH.moved(view).points()), 1.15, rng)
    values, device = sample(tensor(np.nan_to_num(image))[None], _PATCH, probes)[..., 0], network.head.weight.device
    places, sides = tensor(template.points[borders.vertices[rows]], device), torch.from_numpy(borders.sides[rows])
    offset, expected = network(values.to(device), modality, places, sides.to(device))
    return ((offset - tensor(error, device)).abs() / expected + expected.log()).mean()
