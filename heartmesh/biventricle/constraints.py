"""What a fit asks of a mesh, as rows of a linearised least-squares problem."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.spatial import cKDTree

from heartmesh.biventricle.parts import Parts
from heartmesh.core.contours import LV_OUTLINE, LV_POOL, RV_POOL, Contours, Kind, Study
from heartmesh.core.volume import Array, transform
from heartmesh.geometry.closest import Feet, on_curve, on_surface
from heartmesh.geometry.surfaces import area_vectors, unit, vertex_area_vectors

_VALVES = [Kind.MITRAL_VALVE, Kind.AORTIC_VALVE, Kind.TRICUSPID_VALVE, Kind.PULMONARY_VALVE]
# Added to the contours' own noise, for points whose place is a matter of judgement.
_DOUBT_MM = np.zeros(len(Kind))
_DOUBT_MM[[Kind.LV_OPENING, Kind.RV_INSERTION]] = 1.0, 3.0
_DOUBT_MM[_VALVES] = 6.0
# A valve's two points are all that places it, so each counts for a stretch of contour.
KIND_WEIGHTS = np.ones(len(Kind))
KIND_WEIGHTS[_VALVES] = 5
_VALVE_MIDDLE_MM = 2.0
_LEAST_GAP_MM, _GAP_SIGMA_MM = 2.0, 0.4


class Held(NamedTuple):
    """For rows that measure from a point on a slice, and so change as it moves: the slice, point and direction."""

    slices: Array
    points: Array
    directions: Array


@dataclass(frozen=True)
class Rows:
    """Each row has a residual, the standard deviation that it should have, and its gradient by the vertices."""

    gradient: sparse.csr_array
    residuals: Array
    sigmas: Array
    held: Held | None = None


def _gradient(feet: Feet, count: int) -> sparse.csr_array:
    values = feet.shares[..., None] * feet.normals[:, None]
    columns = 3 * feet.vertices[..., None] + np.arange(3)
    starts = np.arange(len(values) + 1) * 9
    return sparse.csr_array((values.astype(np.float32).ravel(), columns.ravel(), starts), (len(values), 3 * count))


def match(parts: Parts, points: Array, contours: Contours) -> Feet:
    """Where each contour point belongs on the mesh."""
    count = len(contours.points)
    feet = Feet(np.zeros((count, 3), int), np.zeros((count, 3)), np.zeros((count, 3)))
    searches = [(kinds, on_surface, faces) for kinds, faces in parts.surfaces.items()]
    for kinds, search, cells in searches + [((kind,), on_curve, rim) for kind, rim in parts.rims.items()]:
        if (chosen := (contours.kinds == kinds[0]) | (contours.kinds == kinds[-1])).any():
            found = search(points, cells, contours.points[chosen])
            feet.vertices[chosen], feet.shares[chosen], feet.normals[chosen] = (
                found.vertices,
                found.shares,
                found.normals,
            )
    return feet


def contour_rows(parts: Parts, points: Array, contours: Contours) -> Rows:
    """Point-to-plane distances, whose sigmas are only the doubt about each kind."""
    feet = match(parts, points, contours)
    residuals = ((feet.on(points) - contours.points) * feet.normals).sum(1)
    held = Held(contours.slices, contours.points, feet.normals)
    return Rows(_gradient(feet, len(points)), residuals, _DOUBT_MM[contours.kinds], held)


class Gaps:
    """Keeps the LV's lining inside its epicardium, and the RV's free wall outside it, once they come too close."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        tree, self._pairs = cKDTree(parts.mean[np.unique(parts.epicardium)]), []
        for name, side, reach_mm in (("lv_endocardium", -1, 20), ("rv_free_wall", 1, 30)):
            vertices = parts.vertices(name)[::3]
            distance = tree.query(parts.mean[vertices])[0]
            keep = (distance > 1.5) & (distance < reach_mm)
            self._pairs.append((vertices[keep], side, np.minimum(0.4 * distance[keep], _LEAST_GAP_MM)))

    def rows(self, points: Array) -> Rows:
        gradients, residuals = [], []
        for vertices, side, least in self._pairs:
            feet = on_surface(points, self._parts.epicardium, points[vertices])
            offsets = points[vertices] - feet.on(points)
            shortfall = side * (offsets * feet.normals).sum(1) - least
            # Beside a valve's rim the nearest triangle may face anywhere, so only what is truly near it counts.
            close = (shortfall < 0.2) & (np.linalg.norm(offsets, axis=1) < 2 * _LEAST_GAP_MM)
            normals = side * feet.normals[close]
            ours = Feet(np.repeat(vertices[close, None], 3, 1), np.full((close.sum(), 3), 1 / 3), normals)
            theirs = Feet(feet.vertices[close], feet.shares[close], normals)
            gradients.append(_gradient(ours, len(points)) - _gradient(theirs, len(points)))
            residuals.append(shortfall[close].clip(-1.5, 0))
        joined = np.concatenate(residuals)
        return Rows(sparse.csr_array(sparse.vstack(gradients)), joined, np.full(len(joined), _GAP_SIGMA_MM))


@dataclass(frozen=True)
class StackEnd:
    """Along `up`, a surface ends at `height`: at its valves if `is_base`, or else at its tip."""

    faces: Array
    is_base: bool
    up: Array
    height: float
    sigma_mm: float


def stack_ends(parts: Parts, study: Study, contours: Contours, to_model: Array) -> list[StackEnd]:
    """With no long-axis view, the only sign of where a surface ends is its last slice: half a gap on, it is over."""
    stack = study.stack()
    if not np.isin(contours.slices, stack).all():
        return []
    up = unit(to_model[:3, :3] @ study.slices[stack[0]].normal)
    up *= np.sign(up @ parts.up)
    heights = transform(to_model, np.array([each.origin for each in study.slices])) @ up
    half_gap, ends = float(np.median(np.abs(np.diff(heights[stack])))) / 2, []
    for kinds, surface, valves in (
        (LV_POOL, parts.lv, parts.lv_valves),
        (RV_POOL, parts.rv, parts.rv_valves),
        (LV_OUTLINE, parts.epicardium, None),
    ):
        if len(seen := heights[contours.of(*kinds).slices]):
            # A stack whose outermost slice still shows the heart may have missed some of it.
            sigma = (
                half_gap / 2 * np.where([seen.min() > heights[stack].min(), seen.max() < heights[stack].max()], 1, 1.5)
            )
            ends.append(StackEnd(surface, False, up, seen.min() - half_gap, sigma[0]))
            if valves is not None:
                ends.append(StackEnd(valves, True, up, seen.max() + half_gap, sigma[1] / 3))
    return ends


def end_rows(points: Array, ends: list[StackEnd]) -> Rows:
    """Each row is a weighted mean of triangles' heights."""
    heights, parts, means = points @ ends[0].up, [], []
    for end in ends:
        if end.is_base:  # the valves' mean height as seen along the axis, so that the volume below it is the pool's
            faces, weights = end.faces, np.abs(area_vectors(points, end.faces) @ end.up)
        else:
            faces = end.faces[np.argpartition(heights[end.faces[:, 0]], 12)[:12]]
            weights = np.ones(12)
        parts.append(faces)
        means.append(weights[None] / weights.sum())
    faces, mean = np.vstack(parts), linalg.block_diag(*means)
    each = _gradient(Feet(faces, np.full(faces.shape, 1 / 3), np.tile(ends[0].up, (len(faces), 1))), len(points))
    residuals = mean @ heights[faces].mean(1) - [end.height for end in ends]
    return Rows(sparse.csr_array(mean.astype(np.float32)) @ each, residuals, np.array([end.sigma_mm for end in ends]))


def valve_rows(parts: Parts, points: Array, contours: Contours) -> list[Rows]:
    """A view is planned through a valve's middle, so the middle is near that of the view's two points on it."""
    rows = []
    for kind in _VALVES:
        marks, rim = contours.of(kind), np.unique(parts.rims[kind])
        for number in np.flatnonzero(np.bincount(marks.slices) == 2):
            middle, columns = marks.points[marks.slices == number].mean(0), 3 * rim + np.arange(3)[:, None]
            values = np.full(columns.size, 1 / len(rim), np.float32)
            gradient = sparse.csr_array((values, columns.ravel(), np.arange(4) * len(rim)), (3, points.size))
            held = Held(np.full(3, number), np.tile(middle, (3, 1)), np.eye(3))
            rows.append(Rows(gradient, points[rim].mean(0) - middle, np.full(3, _VALVE_MIDDLE_MM), held))
    return rows


def muscle_volume(parts: Parts, points: Array) -> tuple[float, Array]:
    """The LV muscle's volume in cubic millimetres, and its gradient by the vertices."""
    gradient = vertex_area_vectors(points, parts.muscle)
    return float((gradient * points).sum() / 3), gradient


def muscle_rows(parts: Parts, points: Array, volume_mm3: float, sigma: float) -> Rows:
    found, gradient = muscle_volume(parts, points)
    matrix = sparse.csr_array(gradient.astype(np.float32).reshape(1, -1))
    return Rows(matrix, np.array([found - volume_mm3]), np.array([sigma * volume_mm3]))
