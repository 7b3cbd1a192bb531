"""The heart's part of a tissue map: pools, walls, fat, coronary arteries, calcium and trabeculae."""

import numpy as np

from heartmesh.core import anatomy
from heartmesh.core.anatomy import AORTA, LA, LV, MYOCARDIUM, RA, RV
from heartmesh.core.mesh import Complex
from heartmesh.core.volume import Array, Grid
from heartmesh.geometry.fields import smooth_noise
from heartmesh.geometry.masks import distance_to, near
from heartmesh.geometry.raster import rasterise
from heartmesh.geometry.tubes import tube
from heartmesh.wholeheart import tissues as t

LEFT, BACK, UP = np.eye(3)
_CAVAE = (t.SUPERIOR_CAVA, t.INFERIOR_CAVA)


def draw_heart(array: Array, grid: Grid, heart: Complex, traced: Array | None, rng: np.random.Generator) -> None:
    """Draws into `array`, which holds the chest with its vessels and veins. See `dress` for `traced`."""
    voxel, u = float(grid.spacing_mm[0]), rng.uniform
    labels = meshed = rasterise(heart, grid, range(1, 8))
    # The chest's own vessels are the real ones, so ours serve only to join them to the valves.
    from_ventricles = distance_to(np.isin(labels, (LV, RV)), voxel, 30)
    for vessel in anatomy.VESSELS:
        ours = labels == vessel
        if (array[ours] == vessel).mean() > 0.3:
            labels[ours & (from_ventricles > 18) & (array != vessel)] = 0
    if traced is not None:
        labels = _merged(array, meshed, traced, voxel)
    chambers = (labels > 0) & (labels < AORTA)
    from_chambers, noise = distance_to(chambers, voxel, 14), smooth_noise(grid.shape, 18 / voxel, rng)
    veins = np.isin(array, (t.PULMONARY_VEIN, *_CAVAE))
    vessels = np.isin(array, anatomy.VESSELS) & (from_chambers > 2)
    array[(from_chambers < u(1, 6) + 2 * noise) & ~veins & ~vessels & ~np.isin(array, (t.BONE, t.MARROW))] = t.HEART_FAT
    # The LV's muscle gets no wall, which would teach that the epicardium lies inside its visible edge.
    walls = near(np.isin(labels, anatomy.CHAMBERS), voxel, u(1.6, 2.8)) | near(labels == RV, voxel, u(2, 4.5))
    walls |= near(vessels | (labels >= AORTA), voxel, 1.6)
    array[walls & ~vessels & ~(veins & ~near(np.isin(labels, (MYOCARDIUM, RV, AORTA)), voxel, 2.2))] = t.WALL
    if traced is None:
        array[(array == t.PULMONARY_VEIN) & near(labels == LA, voxel, 5)] = LA
    np.copyto(array, labels, where=labels > 0)
    specks = smooth_noise(grid.shape, 4.5 / voxel, rng)
    array[(array == t.HEART_FAT) & (specks > 1.7)] = t.CORONARY
    array[np.isin(array, (t.WALL, t.HEART_FAT)) & near(labels == LV, voxel, 14) & (specks + noise < -2)] = t.CALCIUM
    if traced is not None and not (traced == MYOCARDIUM).any():
        for pool, tissue in ((LV, t.LV_TRABECULAE), (RV, t.RV_TRABECULAE)):
            array[(array == pool) & (traced == 0)] = tissue
    else:
        _trabeculae(array, grid, heart, rng)


def _merged(array: Array, meshed: Array, traced: Array, voxel_mm: float) -> Array:
    """The traced structures, with the mesh's where the map says nothing: muscle, trabeculae and the trunks' ends."""
    has_muscle = bool((traced == MYOCARDIUM).any())
    labels = np.where(
        traced > 0, traced, meshed * np.isin(meshed, anatomy.VESSELS if has_muscle else (MYOCARDIUM, LV, RV))
    )
    for pool, veins in ((RA, _CAVAE), (LA, (t.PULMONARY_VEIN,) * has_muscle)):
        for vein in veins:  # the mesh's stubs join each drawn vein to its traced atrium
            array[(meshed == pool) & (traced == 0) & near(array == vein, voxel_mm, 12)] = vein
    if has_muscle:  # the chest's own arteries must not widen the traced ones
        array[np.isin(array, anatomy.VESSELS) & near(traced >= AORTA, voxel_mm, 12) & (labels == 0)] = t.HEART_FAT
    else:
        labels[(labels == LA) & ~near(meshed == LA, voxel_mm, 4)] = 0  # these are its veins
    return labels


def _trabeculae(array: Array, grid: Grid, heart: Complex, rng: np.random.Generator) -> None:
    voxel, u, points = float(grid.spacing_mm[0]), rng.uniform, grid.points()
    valve = heart.points[heart.faces[heart.named("mitral_valve")]].mean((0, 1))
    lining = heart.points[np.unique(heart.faces[heart.named("lv_endocardium")])]
    apex = lining[np.linalg.norm(lining - valve, axis=1).argmax()]
    axis = (apex - valve) / ((apex - valve) ** 2).sum()
    along, noise = (points - valve) @ axis, smooth_noise(grid.shape, 3.5 / voxel, rng)
    from_wall = distance_to(np.isin(array, (MYOCARDIUM, t.WALL)), voxel, 12)
    rough = from_wall < along * u(2, 8) * (0.4 + 0.6 * noise)
    array[(array == RV) & (from_wall < along * u(4, 14) * (0.4 + 0.6 * noise))] = t.RV_TRABECULAE
    roots = lining[np.abs((lining - valve) @ axis - 0.68) < 0.04]
    for side in (LEFT + 0.7 * UP, BACK - UP):  # the two papillary muscles
        root = roots[(roots @ (side + rng.normal(0, 0.2, 3))).argmax()]
        tip = root + u(0.35, 0.55) * (valve - root)
        rough |= tube(grid, np.array([root, tip]), np.array([u(4, 7), u(2.5, 4)]))
    array[(array == LV) & rough] = t.LV_TRABECULAE
