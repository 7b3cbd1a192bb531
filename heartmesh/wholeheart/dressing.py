"""A tissue map from a heart in a chest, with the body, veins, airways and lead that neither label map has."""

import numpy as np
from scipy import ndimage

from heartmesh.core import anatomy
from heartmesh.core.anatomy import AORTA, LA, MYOCARDIUM, PULMONARY_ARTERY, RA, RV
from heartmesh.core.mesh import Complex
from heartmesh.core.volume import Array, Grid, Volume
from heartmesh.geometry.fields import smooth_noise, spline_upsample, tensor
from heartmesh.geometry.masks import distance_to, near
from heartmesh.geometry.surfaces import area_vectors, unit
from heartmesh.geometry.tubes import tube
from heartmesh.wholeheart import tissues as t
from heartmesh.wholeheart.anatomies import CHEST_AORTA, CHEST_HEART, CHEST_PULMONARY_ARTERY
from heartmesh.wholeheart.heart_tissues import BACK, LEFT, UP, draw_heart

# The chest maps' labels: lungs, spleen, stomach, pancreas, spine, ribs, liver, kidneys, back muscles.
_CHEST_TISSUES = {
    1: t.LUNG, 3: t.ORGAN, 4: t.STOMACH, 5: t.ORGAN, 6: t.BONE, 7: t.BONE, 8: t.LIVER, 9: t.ORGAN, 11: t.MUSCLE,
    CHEST_HEART: t.HEART_FAT, CHEST_AORTA: AORTA, CHEST_PULMONARY_ARTERY: PULMONARY_ARTERY,
}  # fmt: skip
_LEAD_COURSE = ("superior_vena_cava", "tricuspid_valve")


def dress(heart: Complex, chest: Volume, rng: np.random.Generator, traced: Array | None = None) -> Volume:
    """The tissues on the chest's grid, whose voxels must be cubes.

    `traced` is the heart's own label map on that grid. Its structures are then drawn in place of the mesh's.
    """
    array, grid = _body(chest, rng), chest.grid
    # Maps of pools alone are the ones that trace trabeculae, pulmonary veins and the whole course of the arteries.
    detailed = traced is not None and not (traced == MYOCARDIUM).any()
    if traced is not None and detailed:
        array[np.isin(array, anatomy.VESSELS)] = t.SOFT_TISSUE
    _airways_and_sternum(array, grid, heart, rng)
    _veins(array, grid, heart, rng, (RA,) if detailed else (LA, RA))
    box = grid.box(heart.points, int(15 / grid.spacing_mm[0]))
    if traced is not None and detailed:
        np.copyto(array, np.where(traced == LA, np.uint8(t.PULMONARY_VEIN), traced), where=traced > 0)
    draw_heart(array[box], grid.crop(box), heart, None if traced is None else traced[box], rng)
    _lead(array, grid, heart, rng)
    return Volume(array, chest.affine)


def _body(chest: Volume, rng: np.random.Generator) -> Array:
    """The maps have no skin, so the body is the organs' closed hull, widened."""
    grid, voxel = chest.grid, float(chest.grid.spacing_mm[0])
    coarse = np.pad(chest.array[1::3, 1::3, 1::3] > 0, 16)
    hull = ~near(~near(coarse, 3 * voxel, 65), 3 * voxel, 65)
    depth = distance_to(hull, 3 * voxel, 80)[16:-16, 16:-16, 16:-16]
    depth = spline_upsample(tensor(depth)[None], grid.shape)[0].numpy()
    wide, fine = smooth_noise(grid.shape, 30 / voxel, rng), smooth_noise(grid.shape, 7 / voxel, rng)
    muscle_mm = rng.uniform(8, 20)
    array = np.where(depth + 2 * wide < muscle_mm + rng.uniform(4, 28), np.uint8(t.FAT), np.uint8(0))
    array[(depth > 1) & (depth + 4 * wide < muscle_mm) & (fine < 1.2)] = t.MUSCLE
    array[(depth <= 1) & (fine + wide > rng.uniform(-0.8, 1.8))] = t.SOFT_TISSUE
    table = np.zeros(256, np.uint8)
    table[list(_CHEST_TISSUES)] = list(_CHEST_TISSUES.values())
    np.copyto(array, table[chest.array], where=chest.array > 0)
    array[ndimage.minimum_filter(array == t.BONE, 3)] = t.MARROW
    array[(array == t.LUNG) & (smooth_noise(grid.shape, 3.5 / voxel, rng) > 2.3)] = t.LUNG_VESSEL
    return array


def _airways_and_sternum(array: Array, grid: Grid, heart: Complex, rng: np.random.Generator) -> None:
    def draw(tissue: int, start: Array, offsets: list[list[float]], radius_mm: float) -> None:
        path = start + np.array(offsets) + rng.normal(0, 2.5, (len(offsets), 3))
        drawn = tube(grid, path, np.full(len(path), radius_mm))
        array[drawn] = np.where(np.isin(array[drawn], (AORTA, PULMONARY_ARTERY, t.BONE, 0)), array[drawn], tissue)

    atrium = heart.surface([LA]).points
    behind = np.array([atrium[:, 0].mean(), atrium[:, 1].max(), atrium[:, 2].max()])
    draw(t.SOFT_TISSUE, behind, [[0, 8, 120], [4, 6, 0], [8, 4, -50], [20, 0, -90]], rng.uniform(5, 9))
    draw(t.AIRWAY, behind, [[-3, -20, 130], [-3, -8, 35], [-30, 0, 10]], rng.uniform(6, 9))
    draw(t.AIRWAY, behind, [[-3, -8, 35], [20, -2, 18], [42, 3, 5]], rng.uniform(4, 7))
    front = heart.points[heart.points[:, 1].argmin()] * [0, 1, 1] + behind * LEFT
    draw(t.MARROW, front, [[0, -16, -15], [0, -12, 50], [0, 12, 125]], rng.uniform(6, 9))


def _veins(array: Array, grid: Grid, heart: Complex, rng: np.random.Generator, pools: tuple[int, ...]) -> None:
    """Continue each vein from its cap, outward and then along its usual course."""
    for name, pool in anatomy.OPENINGS.items():
        if pool not in pools:
            continue
        faces = heart.faces[heart.named(name)]
        start, normal = heart.points[faces].mean((0, 1)), unit(area_vectors(heart.points, faces).sum(0))
        vertical = UP if "superior" in name else -UP
        if pool == RA:
            tissue, radius = (t.SUPERIOR_CAVA, t.INFERIOR_CAVA)["inferior" in name], rng.uniform(8, 12)
            ends = [(unit(vertical + 0.1 * BACK + rng.normal(0, 0.06, 3)), 95.0, radius * 0.9)]
        else:
            tissue, radius = t.PULMONARY_VEIN, rng.uniform(5, 8.5)
            course = (LEFT if "left" in name else -LEFT) + 0.4 * vertical + (0.5 * BACK if "inferior" in name else 0)
            ends = [(unit(course + rng.normal(0, 0.4, 3)), rng.uniform(35, 65), 2.0) for _ in range(3)]
        fork = start + 12 * unit(normal + 2 * ends[0][0])
        for direction, length, end_radius in ends:
            path = np.array([start - 4 * normal, fork, fork + direction * length / 2, fork + direction * length])
            drawn = tube(grid, path, np.array([radius, 0.9 * radius, (radius + end_radius) / 2.1, end_radius]))
            array[drawn] = np.where(np.isin(array[drawn], (AORTA, PULMONARY_ARTERY, t.BONE)), array[drawn], tissue)


def _lead(array: Array, grid: Grid, heart: Complex, rng: np.random.Generator) -> None:
    """From the superior vena cava through the tricuspid valve to the RV's apex."""
    cava, valve = (heart.points[heart.faces[heart.named(name)]].mean((0, 1)) for name in _LEAD_COURSE)
    atrium, ventricle = heart.surface([RA]).points, heart.surface([RV]).points
    apex = ventricle[(ventricle @ (LEFT - 0.5 * BACK - 0.7 * UP)).argmax()]
    path = np.array([cava + 70 * UP, cava, atrium.mean(0), valve, apex]) + rng.normal(0, 3, (5, 3))
    drawn = tube(grid, path, np.full(5, rng.uniform(1.4, 2.4)))
    for pool, lead in t.LEADS.items():
        array[drawn] = np.where(array[drawn] == pool, lead, array[drawn])
