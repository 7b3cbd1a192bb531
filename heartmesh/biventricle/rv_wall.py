"""The RV's epicardium, laid over its endocardium at a thickness."""

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from heartmesh.biventricle.parts import Parts
from heartmesh.core.ventricles import RV_WALL_RANGE_MM
from heartmesh.core.volume import Array
from heartmesh.geometry.closest import on_surface
from heartmesh.geometry.surfaces import both_ways, edges, neighbour_mean, unit, vertex_area_vectors

_FADE_MM, _REACH_MM = 9.0, 14.0


class RvWall:
    """Where the wall joins the LV or a valve, it keeps the form that the shape model gives it."""

    def __init__(self, parts: Parts) -> None:
        self._lining, self._vertices = parts.faces("rv_free_wall"), parts.vertices("rv_epicardium")
        self._shares = parts.fade(("rv_epicardium",), _FADE_MM)[self._vertices, None]
        self._feet = on_surface(parts.mean, self._lining, parts.mean[self._vertices])
        self._smooth = neighbour_mean(both_ways(edges(self._lining)[0]), len(parts.mean))
        self._lv_vertices = np.unique(parts.epicardium)

    def _normals(self, points: Array) -> Array:
        normals = unit(vertex_area_vectors(points, self._lining))
        return unit(self._feet.on(self._smooth @ (self._smooth @ normals)))

    def laid(self, points: Array, traced: Array, thickness_mm: float) -> Array:
        """`traced` are points on the epicardium. They give the thickness; without them it is `thickness_mm`."""
        feet, thickness = self._feet.on(points), np.full(len(self._vertices), thickness_mm)
        if len(traced):
            below = on_surface(points, self._lining, traced)
            measured = ((traced - below.on(points)) * below.normals).sum(1)
            clear = cKDTree(points[self._lv_vertices]).query(traced)[0] > _FADE_MM
            if (usable := clear & (measured > 0) & (measured < 2 * RV_WALL_RANGE_MM[1])).any():
                weights = np.exp(cdist(feet, traced[usable], "sqeuclidean") / (-2 * _REACH_MM**2))
                thickness = (weights @ measured[usable] + 0.2 * np.median(measured[usable])) / (weights.sum(1) + 0.2)
        wanted = feet + thickness.clip(*RV_WALL_RANGE_MM)[:, None] * self._normals(points)
        points = points.copy()
        points[self._vertices] += self._shares * (wanted - points[self._vertices])
        return points
