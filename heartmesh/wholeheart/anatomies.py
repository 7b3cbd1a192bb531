"""Training anatomies: a heart, varied, and fitted into a real chest."""

import numpy as np
from scipy import ndimage

from heartmesh.core.anatomy import AORTA, CHAMBERS, LA, LV, MYOCARDIUM, PULMONARY_ARTERY, RA, RV
from heartmesh.core.mesh import Complex
from heartmesh.core.volume import Array, Grid, Volume, affine_matrix, transform
from heartmesh.geometry.fitting import Attraction, Stage
from heartmesh.geometry.flow import Deformation, Flow
from heartmesh.geometry.raster import rasterise
from heartmesh.geometry.surfaces import area_vectors, unit
from heartmesh.wholeheart.fit import fit_from_pose, label_centres
from heartmesh.wholeheart.targets import label_shares, seen_in, target_of

CHEST_HEART, CHEST_AORTA, CHEST_PULMONARY_ARTERY = 2, 10, 12
_BODY = (MYOCARDIUM, *CHAMBERS)
# Coarse enough that the heart keeps its own shape.
_INTO_CHEST = (Stage(knots_mm=24, iterations=50, rate_mm=1.0, steps=2, stiffness=14),)


def variation(heart: Complex, rng: np.random.Generator) -> Flow:
    """A flow that contracts or dilates each pool at random: systole, hypertrophy, dilated ventricles and atria."""
    systole = rng.uniform(0, 1) * (rng.random() < 0.55)
    thick, wide_lv, wide_rv, wide_la, wide_ra = rng.uniform(3, 8, 5) * (rng.random(5) < 0.17)
    outward_mm = {
        (LV,): rng.normal(1, 1.5) - 8 * systole + wide_lv - thick,
        (LV, MYOCARDIUM): 0.8 * thick,
        (RV,): rng.normal(0, 2) - 4 * systole + wide_rv,
        (LA,): rng.uniform(0, 6) + 2 * systole + wide_la,
        (RA,): rng.uniform(-2, 4) + 2 * systole + wide_ra,
    }
    return swelling(heart, outward_mm)


def swelling(heart: Complex, outward_mm: dict[tuple[int, ...], float]) -> Flow:
    """A flow that moves the boundary of each union of structures outward by about so much."""
    grid = Grid.around(heart.points, 4, 24)
    labels, velocity = rasterise(heart, grid, range(1, 8)), np.zeros((3, *grid.shape))
    for values, distance in outward_mm.items():
        slope = np.array(np.gradient(ndimage.gaussian_filter(np.isin(labels, values).astype(float), 1.8)))
        velocity -= distance * slope / np.linalg.norm(slope, axis=0).max()
    return Flow(velocity, grid, 4)


def into_chest(heart: Complex, chest: Volume) -> Deformation:
    """The deformation that lays a heart in template space on a chest's heart and great vessels."""
    body = heart.surface(_BODY)
    scale = np.cbrt((chest.array == CHEST_HEART).sum() * chest.grid.voxel_ml / body.volume_ml)
    pose = affine_matrix(scale * np.eye(3), label_centres(chest, [CHEST_HEART])[0] - scale * body.points.mean(0))
    table = np.zeros(256, np.uint8)
    table[[CHEST_HEART, CHEST_AORTA, CHEST_PULMONARY_ARTERY]] = MYOCARDIUM, AORTA, PULMONARY_ARTERY
    grid = Grid.around(heart.points, 2.2, 25)
    shares = label_shares(Volume(table[chest.array], chest.affine), grid.moved(pose))
    vessels = [value for value in (AORTA, PULMONARY_ARTERY) if value in shares]
    walls = ~heart.named("aorta_cap", "pulmonary_artery_cap")
    attractions = [Attraction(_outer_faces(heart, grid), 0)]
    for channel, value in enumerate(vessels, 1):
        chosen, faces = heart.outward([value])
        attractions.append(Attraction(faces[walls[chosen]], channel, 2.0))
    target = target_of([shares[v] for v in (MYOCARDIUM, *vessels)], attractions, grid, seen_in(chest.grid, pose))
    return fit_from_pose(heart, pose, target, _INTO_CHEST).deformation


def _outer_faces(heart: Complex, grid: Grid) -> Array:
    """The faces of the chambers that look out of the heart, and not at a neighbour across a septum."""
    faces = heart.outward(_BODY)[1]
    ahead = heart.points[faces].mean(1) + 7 * unit(area_vectors(heart.points, faces))
    index = np.rint(transform(np.linalg.inv(grid.affine), ahead)).astype(int)
    return faces[rasterise(heart, grid, _BODY)[tuple(index.T)] == 0]
