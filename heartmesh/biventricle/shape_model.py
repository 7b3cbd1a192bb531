"""The linear shape model: learnt modes, widened to systole, disease and anything smooth."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from heartmesh.biventricle.parts import RV_VALVES, Parts
from heartmesh.biventricle.shapes import Shapes
from heartmesh.core.volume import Array
from heartmesh.geometry.surfaces import unit, vertex_area_vectors

_ANCHORS = 260


@dataclass(frozen=True)
class Group:
    """Modes that share one spread. A fit estimates it, between `least` and `most`, from 1.

    `beat` is the spread of their change through a heartbeat.
    """

    name: str
    modes: Array
    least: float
    most: float
    beat: float


class ShapeModel:
    """`points(c) = mean + basis @ c`. The first `coarse` modes are enough to find a heart's pose."""

    def __init__(self, shapes: Shapes) -> None:
        self.shapes, self.template, self.parts = shapes, shapes.template, (parts := Parts(shapes.template))
        broad = [
            Group("affine", _affine_modes(parts), 0.5, 1.5, 2.0),
            Group("contraction", _contraction_modes(parts), 0.01, 1.5, 3.0),
            *(Group(f"family {n}", modes, 0.01, 2.0, 0.5) for n, modes in enumerate(shapes.families)),
        ]
        self.groups = [
            *broad,
            Group("warp", _warp_modes(parts.mean, 38, 22, 2.0), 0.05, 2.0, 2.5),
            Group("fine warp", _warp_modes(parts.mean, 17, 64, 0.7), 0.1, 1.6, 1.6),
            Group("walls", _wall_modes(parts), 0.05, 2.0, 1.4),
        ]
        modes = np.concatenate([group.modes for group in self.groups], dtype=np.float32)
        self.basis = np.ascontiguousarray(modes.reshape(len(modes), -1).T)
        self.coarse = sum(len(group.modes) for group in broad)
        self.coarse_basis = np.ascontiguousarray(self.basis[:, : self.coarse])
        self.group_of = np.repeat(np.arange(len(self.groups)), [len(group.modes) for group in self.groups])

    def basis_for(self, count: int) -> Array:
        return self.coarse_basis if count == self.coarse else self.basis

    def points(self, coefficients: Array) -> Array:
        return self.parts.mean + (self.basis_for(len(coefficients)) @ coefficients.astype(np.float32)).reshape(-1, 3)


def _bells(points: Array, centres: Array, width_mm2: float) -> Array:
    """exp(-distance^2 / width) for each pair, and never quite 0. The exponents are one product of matrices."""
    a, b = ((each - centres.mean(0)) / width_mm2**0.5 for each in (points, centres))
    rows, columns = np.c_[2 * a, -(a * a).sum(1), -np.ones(len(a))], np.c_[b, np.ones(len(b)), (b * b).sum(1)]
    exponents = rows.astype(np.float32) @ columns.T.astype(np.float32)
    return np.exp(exponents.clip(min=-69, out=exponents), out=exponents)


def _in_three_directions(fields: Array) -> Array:
    modes = np.zeros((len(fields), 3, fields.shape[1], 3), np.float32)
    for axis in range(3):
        modes[:, axis, :, axis] = fields
    return modes.reshape(-1, fields.shape[1], 3)


def _affine_modes(parts: Parts) -> Array:
    offsets = parts.mean - parts.mean.mean(0)
    return _in_three_directions(np.vstack([np.full(len(offsets), 10.0), 0.07 * offsets.T]))


def _contraction_modes(parts: Parts) -> Array:
    """Positive coefficients empty the pools: the first mode the LV, the second the RV, and the rest unevenly.

    The LV's lining moves in while its outside stays, which is both systole and hypertrophy. Negative ones dilate.
    """
    along, around = 2 * parts.height - 1, unit(parts.radial)
    lv = -0.2 * parts.radial * parts.fade(("lv_endocardium",), 30)[:, None]
    septum = parts.mean[parts.vertices("rv_septum")]
    pull = _bells(parts.mean, septum[::4], 500)
    towards_septum = pull @ septum[::4].astype(np.float32) / pull.sum(1, keepdims=True) - parts.mean
    wall = parts.vertices("rv_free_wall")[::2]
    around_wall = _bells(parts.mean, parts.mean[wall], 100)
    inward = (
        around_wall @ -unit(vertex_area_vectors(parts.mean, parts.rv))[wall].astype("f4") / around_wall.sum(1)[:, None]
    )
    rv = 0.07 * towards_septum * _rv_side(parts, 22) + 2.2 * inward * _rv_side(parts, 9)
    apex = 3 * np.outer(parts.fade(("lv_endocardium",), 30) * np.clip(1 - parts.height, 0, 1) ** 2, parts.up)
    uneven_lv = [lv * share[:, None] / 2 for share in (along, around @ parts.septal, around @ parts.anterior)]
    uneven_rv = [rv * share[:, None] * 0.7 for share in (along, parts.radial @ parts.anterior / 35)]
    # The RV's free wall shortens far more than the septum does.
    descent = -5 * np.outer(np.clip(parts.radial @ parts.septal - 15, 0, None) / 45 * parts.height, parts.up)
    return np.array([lv, rv, apex, *uneven_lv, *uneven_rv, descent])


def _rv_side(parts: Parts, over_mm: float) -> Array:
    """1 on the RV's free wall and valves, fading to 0 on the LV. It is smooth in space, so the wall moves as one."""
    from_lv = cKDTree(parts.mean[np.unique(parts.epicardium)]).query(parts.mean)[0]
    on_rv = np.isin(np.arange(len(from_lv)), parts.vertices("rv_free_wall", "rv_epicardium", *RV_VALVES))
    return (on_rv * np.sin(np.pi / 2 * np.minimum(from_lv / over_mm, 1)))[:, None]


def _smooth_fields(points: Array, where: Array, length_mm: float, count: int) -> Array:
    """The leading modes of a Gaussian process of unit spread over `points[where]`, by Nyström's method."""
    anchors = points[where][:: max(len(points[where]) // _ANCHORS, 1)]
    values, vectors = np.linalg.eigh(np.exp(-cdist(anchors, anchors, "sqeuclidean") / (2 * length_mm**2)))
    # The solver's signs are arbitrary, and stored coefficients need fixed ones.
    vectors = vectors[:, : -count - 1 : -1] * np.sign(np.sin(np.arange(len(anchors))) @ vectors[:, : -count - 1 : -1])
    kernel = _bells(points, anchors, 2 * length_mm**2)
    return (kernel @ (vectors / np.sqrt(values[: -count - 1 : -1])).astype(np.float32)).T


def _warp_modes(points: Array, length_mm: float, count: int, size_mm: float) -> Array:
    return _in_three_directions(size_mm * _smooth_fields(points, np.arange(len(points)), length_mm, count))


def _wall_modes(parts: Parts) -> Array:
    """Each moves one side of a wall alone, as a local hypertrophy does."""
    lining = unit(vertex_area_vectors(parts.mean, parts.lv)) * parts.fade(("lv_endocardium",), 14)[:, None]
    fields = _smooth_fields(parts.mean, parts.vertices("lv_endocardium"), 17, 30)
    return 0.8 * fields[..., None] * lining
