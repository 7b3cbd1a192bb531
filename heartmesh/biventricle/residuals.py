"""How well a mesh agrees with the slices."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import linalg
from scipy.spatial.transform import Rotation

from heartmesh.biventricle.constraints import match
from heartmesh.biventricle.parts import Parts
from heartmesh.biventricle.solver import Motion, Shape, Solver
from heartmesh.core.contours import Contours, Kind, Study
from heartmesh.core.volume import Array, transform

_HALF_TRUST_MM = 2.0


def contour_distances(parts: Parts, points: Array, contours: Contours) -> tuple[Contours, Array]:
    """The points that lie on a surface, which landmarks do not, and their distances from it."""
    contours = contours[contours.kinds < Kind.RV_EPI]
    return contours, np.linalg.norm(match(parts, points, contours).on(points) - contours.points, axis=1)


def mean_by(keys: Array, values: Array) -> dict[int, float]:
    return {key: float(values[keys == key].mean()) for key in np.unique(keys).tolist()}


def left_out_distances(solver: Solver, shape: Shape, motion: Motion) -> dict[int, tuple[float, float]]:
    """Each slice's mean distance from the mesh that the other slices give: as acquired, and at its own best pose.

    They come from the linearised fit, by the usual downdating of its normal equations, and not from fitting again.
    """
    shape = replace(shape, ties=[], muscle_mm3=None)  # other frames have seen the slice
    system, count = solver.linearise(shape, motion, 0, moves=True), len(shape.coefficients)
    hessian = system.hessian + np.diag(np.r_[np.zeros(count), motion.precision])
    gradient = system.gradient + np.r_[np.zeros(count), motion.precision * motion.parameters.ravel()]
    whitened = linalg.solve_triangular(
        linalg.cholesky(hessian, lower=True), np.c_[system.jacobian.T, gradient], lower=True
    )
    whitened, at_optimum = whitened[:, :-1], system.residuals - whitened[:, -1] @ whitened[:, :-1]
    distances = {}
    for number in np.unique(shape.contours.slices).tolist():
        rows = shape.contours.slices == number
        weights, on_surface = system.weights[rows], shape.contours.kinds[rows] < Kind.RV_EPI
        influence = whitened[:, rows].T @ whitened[:, rows] * weights
        acquired = np.linalg.solve(np.eye(len(weights)) - influence, at_optimum[rows])
        pose = system.jacobian[rows, count + 6 * number : count + 6 * number + 6]
        change = np.linalg.solve(pose.T * weights @ pose + np.diag(motion.precision[:6]), pose.T @ (weights * acquired))
        if on_surface.any():
            first, second = np.abs([acquired, acquired - pose @ change])[:, on_surface].mean(1)
            distances[number] = float(first), float(second)
    return distances


def confidence(rows: list[dict[str, Any]]) -> float:
    """From 0 to 1: how well the other slices foretell each one. A slice that was set aside counts as 0."""
    distances_mm = np.array([row["left_out_aligned_mm"] or row["residual_mm"] for row in rows])
    is_used = np.array([not row["set_aside"] for row in rows])
    return round(float(np.mean(is_used / (1 + (distances_mm / _HALF_TRUST_MM) ** 2))), 3)


def slice_table(
    parts: Parts, points: Array, study: Study, contours: Contours, corrections: Array, centres: Array
) -> dict[int, dict[str, Any]]:
    """A row for each slice that has contours. The correction is p -> R (p - centre) + centre + shift."""
    before, after = (contour_distances(parts, points, each) for each in (contours, contours.moved(corrections)))
    before_mm, after_mm = (mean_by(each.slices, distances) for each, distances in (before, after))
    rows = {}
    for number, residual in after_mm.items():
        vectors = {
            "centre_{}_mm": centres[number],
            "shift_{}_mm": transform(corrections[number], centres[number]) - centres[number],
            "rotation_{}_degrees": Rotation.from_matrix(corrections[number, :3, :3]).as_rotvec(degrees=True),
        }
        row: dict[str, Any] = {"slice": study.slices[number].name}
        row |= {
            key.format(axis): round(float(x), 3) for key, v in vectors.items() for axis, x in zip("xyz", v, strict=True)
        }
        row |= {key.replace("_{}", ""): round(float(np.linalg.norm(v)), 3) for key, v in list(vectors.items())[1:]}
        rows[number] = row | {"residual_before_mm": round(before_mm[number], 3), "residual_mm": round(residual, 3)}
    return rows
