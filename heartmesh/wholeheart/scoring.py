"""The paper's measures of a mesh against a label map."""

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from heartmesh.core import anatomy
from heartmesh.core.mesh import Complex
from heartmesh.core.volume import Array, Grid, Volume, transform
from heartmesh.geometry.masks import bounding_box
from heartmesh.geometry.raster import rasterise
from heartmesh.geometry.surfaces import area_vectors

WHOLE_HEART = "whole_heart"
MEASURES = {"dice": "Dice", "jaccard": "Jaccard", "assd_mm": "ASSD (mm)", "hausdorff_mm": "Hausdorff (mm)"}
_ENDS = {
    anatomy.AORTA: ("aortic_valve", "aorta_cap"),
    anatomy.PULMONARY_ARTERY: ("pulmonary_valve", "pulmonary_artery_cap"),
}


def score(mesh: Complex, truth: Volume) -> dict[str, dict[str, float]]:
    """`MEASURES` for each structure that `truth` has, and for them together.

    Together means pooled, as in MM-WHS: all voxels count alike, and so does every part of a boundary.
    """
    held = np.vstack([mesh.points, truth.crop(bounding_box(truth.array > 0, 0)).grid.corners()])
    truth = truth.crop(truth.grid.box(held, 2))
    found = rasterise(mesh, truth.grid, anatomy.STRUCTURES.values())
    parts: dict[str, tuple[int, int, Array]] = {}
    for name, value in anatomy.STRUCTURES.items():
        ours, theirs = found == value, truth.array == value
        if not theirs.any():
            continue
        box = bounding_box(ours | theirs, 1)
        ours, theirs, grid = ours[box], theirs[box], truth.grid.crop(box)
        if value in _ENDS and ours.any():
            valve, cap = (mesh.faces[mesh.named(each)] for each in _ENDS[value])
            theirs = theirs & ~_beyond(mesh.points, cap, grid) if len(cap) else theirs
            ours, theirs = _same_length(ours, theirs, grid, mesh.points[np.unique(valve)])
        a, b = boundary(ours, grid), boundary(theirs, grid)
        a = a if len(a) else mesh.surface([value]).points  # it lies wholly off the label map
        gaps = np.r_[cKDTree(b).query(a)[0], cKDTree(a).query(b)[0]]
        parts[name] = int((ours & theirs).sum()), int(ours.sum() + theirs.sum()), gaps
    shared, total, every = zip(*parts.values(), strict=True)
    parts[WHOLE_HEART] = sum(shared), sum(total), np.concatenate(every)
    return {
        name: dict(
            zip(MEASURES, map(float, (2 * both / size, both / (size - both), gaps.mean(), gaps.max())), strict=True)
        )
        for name, (both, size, gaps) in parts.items()
    }


def _beyond(points: Array, cap: Array, grid: Grid) -> Array:
    """The voxels just past a cap's plane, out to three times its radius. Taking them cuts a vessel in two."""
    corners, vector = points[cap].reshape(-1, 3), area_vectors(points, cap).sum(0)
    offsets, radius = grid.points() - corners.mean(0), np.linalg.norm(corners - corners.mean(0), axis=1).max()
    return (offsets @ vector > 0) & (np.linalg.norm(offsets, axis=-1) < 3 * radius)


def _same_length(ours: Array, theirs: Array, grid: Grid, valve: Array) -> tuple[Array, Array]:
    """Where a vessel is cut off is a convention, so both end as far from the valve as the shorter does."""
    distance, trunks = np.full(grid.shape, np.inf), []
    distance[ours | theirs] = cKDTree(valve).query(transform(grid.affine, np.argwhere(ours | theirs)))[0]
    reaches = [np.percentile(distance[mask], 95) for mask in (ours, theirs)]
    for mask in (ours, theirs):
        within = mask & (distance <= max(min(reaches), distance[mask].min()))
        pieces = ndimage.label(within)[0]  # the descending aorta passes close by
        trunks.append(pieces == np.bincount(pieces[within], 1 / (1 + distance[within]) ** 2).argmax())
    return trunks[0], trunks[1]


def boundary(mask: Array, grid: Grid) -> Array:
    """The middle of each voxel face between the mask and the rest. The grid's own edge is no boundary."""
    faces = [np.argwhere(np.diff(mask, axis=axis)) + np.eye(3)[axis] / 2 for axis in range(3)]
    return transform(grid.affine, np.vstack(faces))
