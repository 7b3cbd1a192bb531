"""Synthetic scans of a given label map. The map itself is painted, so the truth is never a mesh of ours."""

from dataclasses import replace

import numpy as np

from heartmesh.core.anatomy import LA, LV, RA, RV
from heartmesh.core.volume import Grid, Volume, transform
from heartmesh.geometry.fields import sample, tensor
from heartmesh.geometry.surfaces import scale_of
from heartmesh.wholeheart.anatomies import into_chest, swelling
from heartmesh.wholeheart.cases import pulled
from heartmesh.wholeheart.dressing import dress
from heartmesh.wholeheart.fit import fit_labels
from heartmesh.wholeheart.synthesis import draw_image


def tissues_around(template, labels, chest, seed, voxel_mm=1.1):
    """A tissue map in the label map's own space. The chest gives way to the heart, and shrinks with a child's."""
    heart = fit_labels(template, labels).deformation
    mesh, scale = template.moved(heart.before_pose(template.points)[0]), scale_of(heart.pose)
    grid = Grid.around(transform(heart.pose, mesh.points), voxel_mm * scale, 50 * scale)
    adult = grid.moved(np.linalg.inv(heart.pose))
    around = Volume(pulled(chest, into_chest(mesh, chest), adult), adult.affine)
    return Volume(
        dress(mesh, around, np.random.default_rng(seed), pulled(labels, lambda x: x, grid)).array, grid.affine
    )


def painted(tissues, modality, seed, moved=lambda points: points, voxel_mm=1.1):
    """`moved` takes each voxel to the place in `tissues` that it shows."""
    points = tensor(moved(tissues.grid.points()))
    image = draw_image(tissues, "tissues", modality, points, voxel_mm, np.random.default_rng(seed))
    image = np.nan_to_num(image, nan=-1000 if modality == "ct" else 0) * (1 if modality == "ct" else 500)
    return Volume(np.rint(image).astype(np.int16).T, tissues.affine[:, [2, 1, 0, 3]])


def beating(tissues, heart, phases, seed=5, voxel_mm=1.1):
    """A gated CT of `tissues`, which show the mesh `heart`: its phases, and the true mesh of each."""
    squeeze = swelling(heart, {(LV,): -8.0, (RV,): -5.0, (LA,): 2.0, (RA,): 2.0})
    coarse, scans, meshes = Grid.around(tissues.grid.corners(), 3, 0), [], []
    for number in range(phases):
        flow = replace(squeeze, velocity=squeeze.velocity * np.sin(np.pi * (number / phases) ** 0.75) ** 2)
        origins = tensor(flow.reversed().carry(coarse.points().reshape(-1, 3))[0].T.reshape(3, *coarse.shape))
        scan = painted(tissues, "ct", seed, lambda x, at=origins: sample(at, coarse, tensor(x)).numpy(), voxel_mm)
        noise = np.random.default_rng(number).normal(0, 20, scan.array.shape)  # each phase has its own
        scans.append(replace(scan, array=np.int16(scan.array + noise)))
        meshes.append(heart.moved(flow.carry(heart.points)[0]))
    return scans, meshes
