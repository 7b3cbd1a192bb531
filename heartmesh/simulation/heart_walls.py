"""The surface of all the heart's tissue: the LV muscle, and thin walls laid around the other pools.

Walls that meet become one, as the atrial septum does. The valves and the vessels' ends stay open.
"""

import numpy as np

from heartmesh.core import anatomy
from heartmesh.core.anatomy import AORTA, LA, LV, MYOCARDIUM, POOLS, PULMONARY_ARTERY, RA, RV
from heartmesh.core.mesh import Complex
from heartmesh.core.volume import Array, Grid, Volume
from heartmesh.geometry.label_cleaning import make_manifold, smooth_labels
from heartmesh.geometry.masks import largest_part, near
from heartmesh.geometry.raster import rasterise
from heartmesh.geometry.surfaces import area_vectors, unit
from heartmesh.simulation.parts import LININGS, OUTSIDES, RIMS
from heartmesh.wholeheart.template_builder import named_complex

THIN = 2
"""The thin walls are one region here. Their tetrahedra go to the nearest pool later."""
THIN_OUTSIDE = "thin_outer"
ADULT_MM = {RV: 3.0, LA: 2.0, RA: 2.0, AORTA: 2.0, PULMONARY_ARTERY: 2.0}
_VOXEL_MM, _EDGE_MM, _TUNNEL_MM, _CREASE_MM, _PLUG_MM = 0.7, 1.8, 3.5, 1.5, 5.0
_POOL, _RIM = 10, 20  # added to the numbers of pools and of openings, whose labels only name faces


def heart_walls(mesh: Complex) -> Complex:
    grid = Grid.around(mesh.points, _VOXEL_MM, 12)
    given = rasterise(mesh, grid, anatomy.STRUCTURES.values())
    array = np.where(given > MYOCARDIUM, given + _POOL, given)
    for pool, thickness_mm in ADULT_MM.items():
        array[near(given == pool, _VOXEL_MM, thickness_mm + _VOXEL_MM / 2) & (array == 0)] = THIN
    # Tunnels between three walls would close in most patients, and so would the depths of the creases between two.
    for ball_mm, spared_mm in ((_TUNNEL_MM, _TUNNEL_MM), (_CREASE_MM, _VOXEL_MM / 2)):
        roomy = near(largest_part(~near(array > 0, _VOXEL_MM, ball_mm)), _VOXEL_MM, ball_mm + spared_mm)
        array[~roomy & (array == 0)] = THIN
    for number, opening in enumerate(RIMS):
        if mesh.named(opening).any():
            _open(array, grid, mesh, opening, _RIM + number)
    array = smooth_labels(array, 1.2)
    make_manifold(array, [(MYOCARDIUM,), (THIN,), (MYOCARDIUM, THIN)])
    interfaces = {(solid, _POOL + pool): LININGS[pool] for solid in (MYOCARDIUM, THIN) for pool in POOLS}
    interfaces |= {(THIN, _RIM + number): name for number, name in enumerate(RIMS.values())}
    outsides = {MYOCARDIUM: OUTSIDES[LV], THIN: THIN_OUTSIDE}
    return named_complex(Volume(array, grid.affine), THIN, interfaces, outsides, _EDGE_MM)


def _open(array: Array, grid: Grid, mesh: Complex, opening: str, label: int) -> None:
    """Cut the wall off in the plane of a cap, and let the pool run on through it."""
    pool, faces = anatomy.OPENINGS[opening], mesh.faces[mesh.named(opening)]
    areas = area_vectors(mesh.points, faces) * np.where(mesh.sides[mesh.named(opening), :1] == pool, 1, -1)
    centre = np.average(mesh.points[faces].mean(1), axis=0, weights=np.linalg.norm(areas, axis=1))
    normal, radius = unit(areas.sum(0)), np.linalg.norm(mesh.points[faces] - centre, axis=2).max()
    box = grid.box(mesh.points[np.unique(faces)], int(12 / _VOXEL_MM))
    offsets, local = grid.crop(box).points() - centre, array[box]
    beyond = offsets @ normal + _VOXEL_MM  # the cap's edge is rounded, so the cut lies a little short of it
    aside = np.linalg.norm(np.cross(offsets, normal), axis=-1)
    is_cut = (beyond > 0) & (beyond < _PLUG_MM) & (aside < radius + ADULT_MM[pool] + 2) & np.isin(local, (0, THIN))
    local[is_cut] = np.where(aside[is_cut] < radius - _VOXEL_MM / 2, _POOL + pool, label)
