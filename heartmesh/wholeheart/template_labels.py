"""The label map from which the template is cut: extended, parted where anatomy demands, and free of pinches."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from scipy import ndimage

from heartmesh.core import anatomy
from heartmesh.core.anatomy import AORTA, INLET_TUBE, LA, LV, MYOCARDIUM, OUTLET_TUBE, POOLS
from heartmesh.core.errors import Refusal
from heartmesh.core.volume import Array, Grid, Volume, transform
from heartmesh.geometry.label_cleaning import make_manifold, nearest_labels, smooth_labels
from heartmesh.geometry.masks import distance_to, near
from heartmesh.geometry.surfaces import unit
from heartmesh.geometry.tubes import tube

# A short plug beyond each cap and rim makes it an interface between two labels, which has a clean outline.
PLUGGED = {**anatomy.OPENINGS, "mitral_rim": INLET_TUBE, "aortic_rim": OUTLET_TUBE}
PLUGS = {name: 20 + number for number, name in enumerate(PLUGGED)}
_PLUG_MM = 3.0


@dataclass(frozen=True)
class TemplateRecipe:
    """See Resources/heartmesh-template.toml."""

    voxel_mm: float
    edge_mm: float
    gap_mm: float
    tube_mm: float
    inlet_mm: float
    outlet_mm: float
    extensions: dict[str, dict[str, Any]]


def template_labels(labels: Volume, landmarks: dict[str, Any], recipe: TemplateRecipe) -> Volume:
    """Regions 1 to 9, and the plugs, from a label map of the seven structures."""
    grid = Grid.around(transform(labels.affine, np.argwhere(labels.array > 0)), recipe.voxel_mm, 36)
    array = smooth_labels(nearest_labels(labels, grid), 1.0)
    beyond_caps = _extend(array, grid, landmarks, recipe)
    _part_pools(array, recipe)
    array = smooth_labels(array, 1.2)
    for name, beyond in beyond_caps.items():
        in_pool = array == PLUGGED[name]
        array[in_pool & (beyond > 0)] = PLUGS[name]
        array[in_pool & (beyond > _PLUG_MM)] = 0
    _add_lv_tubes(array, recipe)
    array = smooth_labels(array, 0.7)
    unions = [anatomy.LV_WALL, (MYOCARDIUM, LV), (LA, LV, AORTA), range(1, 8), range(1, 10)]
    make_manifold(array, [*((value,) for value in range(1, 10)), *unions])
    return Volume(array, grid.affine)


def _extend(array: Array, grid: Grid, landmarks: dict[str, Any], recipe: TemplateRecipe) -> dict[str, Array]:
    """Draw the vessels and the appendage. Returns, for each cap, how far each voxel lies beyond it."""
    beyond_caps, points = {}, grid.points()
    for name, extension in recipe.extensions.items():
        if extension["landmark"] not in landmarks:
            raise Refusal(f"The landmark '{extension['landmark']}' is missing.", "Add it to the landmarks file.")
        pool = anatomy.STRUCTURES[extension["pool"]]
        path = np.add(landmarks[extension["landmark"]], extension["path"])
        drawn = tube(grid, path, np.array(extension["radii"]))
        joined = ndimage.gaussian_filter((drawn | (array == pool)).astype(np.float32), 2 / recipe.voxel_mm) > 0.5
        array[(drawn | joined) & near(drawn, recipe.voxel_mm, 4) & (array == 0)] = pool
        if name in anatomy.OPENINGS:
            offsets = points - path[-1]
            at_end = np.linalg.norm(offsets, axis=-1) < extension["radii"][-1] + 3
            beyond_caps[name] = np.where(at_end, offsets @ unit(path[-1] - path[-2]), -1)
    return beyond_caps


def _part_pools(array: Array, recipe: TemplateRecipe) -> None:
    """Leave pools in contact only at the valves, and wrap the rest of the LV pool in muscle."""
    voxel = recipe.voxel_mm
    distance = {pool: distance_to(array == pool, voxel, 8) for pool in POOLS}
    for a, b in combinations(POOLS, 2):
        if {a, b} not in map(set, anatomy.VALVES.values()):
            # Between LA and aorta there must be room for muscle, since both open into the LV.
            gap = recipe.gap_mm * (1.5 if (a, b) == (LA, AORTA) else 1)
            array[((array == a) & (distance[b] <= gap)) | ((array == b) & (distance[a] <= gap / 2))] = 0
    array[(distance[LV] <= recipe.gap_mm + voxel) & ~np.isin(array, (LV, LA, AORTA))] = MYOCARDIUM
    _fill_crevices(array, array > 0, voxel)


def _fill_crevices(array: Array, solid: Array, voxel_mm: float) -> None:
    """Give the muscle the crevices of `solid` beside it, which would close under the slightest deformation."""
    roomy = near(~near(solid, voxel_mm, 1.7), voxel_mm, 1.7 + voxel_mm / 2)
    array[(array == 0) & ~roomy & near(array == MYOCARDIUM, voxel_mm, 3.5)] = MYOCARDIUM


def _add_lv_tubes(array: Array, recipe: TemplateRecipe) -> None:
    voxel = recipe.voxel_mm
    from_lv = distance_to(array == LV, voxel, recipe.outlet_mm + recipe.inlet_mm)
    for pool, rim, reach in ((AORTA, "aortic_rim", recipe.outlet_mm), (LA, "mitral_rim", recipe.inlet_mm)):
        from_valve = distance_to((array == LV) & near(array == pool, voxel, voxel), voxel, 3 * reach)
        # Distance from the pool lifts the rim clear of the muscle; distance from the valve keeps it level.
        height = (from_lv + from_valve) / 2
        shell = near(array == pool, voxel, recipe.tube_mm) & np.isin(array, (0, MYOCARDIUM))
        shell &= (array == 0) | (height > reach / 2)
        array[shell & (height <= reach + _PLUG_MM)] = PLUGS[rim]
        array[shell & (height <= reach)] = PLUGGED[rim]
    tubes = np.isin(array, (INLET_TUBE, OUTLET_TUBE, PLUGS["mitral_rim"], PLUGS["aortic_rim"]))
    _fill_crevices(array, tubes | (array == MYOCARDIUM), voxel)
    others = (anatomy.RA, anatomy.RV, anatomy.PULMONARY_ARTERY)
    array[np.isin(array, others) & near(tubes, voxel, recipe.tube_mm)] = 0
