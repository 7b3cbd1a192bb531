"""Shapes and slice motion, refined together by robust Gauss-Newton steps. Everything here is in the model's space."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import linalg
from scipy.spatial.transform import Rotation

from heartmesh.biventricle.constraints import (
    KIND_WEIGHTS,
    Gaps,
    StackEnd,
    contour_rows,
    end_rows,
    muscle_rows,
    valve_rows,
)
from heartmesh.biventricle.shape_model import ShapeModel
from heartmesh.core.contours import Contours, Kind
from heartmesh.core.volume import Array

# Errors along a contour are not independent, so each point counts for less than its residual suggests.
_NOISE_FACTOR, _LEAST_NOISE_MM, _OUTLIER_SIGMAS = 2.0, 0.25, 2.0
_MUSCLE_SIGMA = 0.004
_MOTION_PRIOR = np.array([np.radians(1.5), 2.5])
_MOTION_RANGE = np.array([[np.radians(0.3), 0.5], [np.radians(3), 6.0]])


@dataclass
class Motion:
    """For each slice, a rotation vector about its centre and a shift. Their prior has zero mean and `spreads`."""

    centres: Array
    parameters: Array
    spreads: Array = field(default_factory=_MOTION_PRIOR.copy)

    def matrices(self) -> Array:
        matrices = np.tile(np.eye(4), (len(self.centres), 1, 1))
        matrices[:, :3, :3] = Rotation.from_rotvec(self.parameters[:, :3]).as_matrix()
        matrices[:, :3, 3] = (
            self.centres + self.parameters[:, 3:] - (matrices[:, :3, :3] @ self.centres[..., None])[..., 0]
        )
        return matrices

    @property
    def precision(self) -> Array:
        return np.tile(np.repeat(self.spreads, 3), len(self.centres)) ** -2.0


@dataclass
class Shape:
    """One frame being fitted. `ties` are further Gaussian priors on its coefficients, each a mean and a precision."""

    contours: Contours
    ends: list[StackEnd]
    coefficients: Array
    spreads: Array
    ties: list[tuple[Array, Array]] = field(default_factory=list)
    muscle_mm3: float | None = None
    keeps_gaps: bool = True


@dataclass(frozen=True)
class Linearised:
    """The contours' rows of the Jacobian, by shape and then by motion, and the normal equations of all rows."""

    jacobian: Array
    residuals: Array
    weights: Array
    hessian: Array
    gradient: Array
    cost: float


class Solver:
    def __init__(self, model: ShapeModel) -> None:
        self.model, self._gaps = model, Gaps(model.parts)

    def step(
        self, shapes: Sequence[Shape], motion: Motion, noise_mm: float, *, moves: bool, learns: bool
    ) -> list[Linearised]:
        """One step of every shape and, if it `moves`, of the motion that they share.

        Contours count as no surer than `noise_mm`.
        If it `learns`, the priors' spreads move to those that explain the data best (MacKay's evidence update).
        """
        systems = [self.linearise(shape, motion, noise_mm, moves=moves) for shape in shapes]
        count = len(shapes[0].coefficients)
        factors = [linalg.cho_factor(system.hessian[:count, :count], check_finite=False) for system in systems]
        # Each shape is eliminated in turn, which leaves a small system in the motion alone.
        solved = [
            linalg.cho_solve(factor, np.c_[system.gradient[:count], system.hessian[:count, count:]], check_finite=False)
            for factor, system in zip(factors, systems, strict=True)
        ]
        change = np.zeros(0)
        if moves:
            # The frames see much the same heart, so together they say little more about the motion than one does.
            pairs = list(zip(systems, solved, strict=True))
            reduced = np.mean(
                [
                    np.c_[s.gradient[count:], s.hessian[count:, count:]] - s.hessian[count:, :count] @ x
                    for s, x in pairs
                ],
                0,
            )
            covariance = np.linalg.inv(reduced[:, 1:] + np.diag(motion.precision))
            change = -covariance @ (reduced[:, 0] + motion.precision * motion.parameters.ravel())
            motion.parameters += change.reshape(-1, 6)
            if learns:
                settled = (1 - covariance.diagonal() * motion.precision).reshape(-1, 2, 3).sum((0, 2))
                squares = (motion.parameters.reshape(-1, 2, 3) ** 2).sum((0, 2))
                motion.spreads = np.sqrt((squares + _MOTION_PRIOR**2) / (settled + 1)).clip(*_MOTION_RANGE)
        for shape, factor, solution in zip(shapes, factors, solved, strict=True):
            shape.coefficients = shape.coefficients - solution[:, 0] - solution[:, 1:] @ change
            if learns:
                variances = linalg.lapack.dpotri(factor[0])[0].diagonal()
                if moves:
                    variances = variances + ((solution[:, 1:] @ covariance) * solution[:, 1:]).sum(1)
                self._learn_spreads(shape, variances)
        return systems

    def _learn_spreads(self, shape: Shape, variances: Array) -> None:
        group_of, groups = self.model.group_of, self.model.groups
        settled = np.bincount(group_of, 1 - variances / shape.spreads[group_of] ** 2)
        spreads = np.sqrt(np.bincount(group_of, shape.coefficients**2) / np.maximum(settled, 1e-3))
        shape.spreads = spreads.clip([group.least for group in groups], [group.most for group in groups])

    def linearise(self, shape: Shape, motion: Motion, noise_mm: float, *, moves: bool) -> Linearised:
        parts, count = self.model.parts, len(shape.coefficients)
        basis, points = self.model.basis_for(count), self.model.points(shape.coefficients)
        contours = shape.contours.moved(motion.matrices())
        rows = contour_rows(parts, points, contours)
        noise = max(noise_mm, _LEAST_NOISE_MM, _NOISE_FACTOR * 1.48 * float(np.median(np.abs(rows.residuals))))
        sigmas = np.hypot(noise, rows.sigmas)
        misfit = (rows.residuals / (_OUTLIER_SIGMAS * sigmas)) ** 2
        weights = contours.weights * KIND_WEIGHTS[contours.kinds] / sigmas**2 / (1 + misfit)

        others = valve_rows(parts, points, contours[contours.kinds >= Kind.MITRAL_VALVE])
        if shape.ends:
            others.append(end_rows(points, shape.ends))
        if count > self.model.coarse and shape.keeps_gaps:
            others.append(self._gaps.rows(points))
        if shape.muscle_mm3 is not None:
            others.append(muscle_rows(parts, points, shape.muscle_mm3, _MUSCLE_SIGMA))
        residuals = np.concatenate([each.residuals for each in (rows, *others)])
        all_weights = np.concatenate([weights, *(each.sigmas**-2.0 for each in others)])
        jacobian = np.zeros((len(residuals), count + (motion.parameters.size if moves else 0)), np.float32)
        jacobian[:, :count] = np.vstack([each.gradient @ basis for each in (rows, *others)])
        if moves:  # the rows that are held come first
            slices, places, directions = map(
                np.concatenate, zip(*(e.held for e in (rows, *others) if e.held), strict=True)
            )
            arms, columns = (
                places - (motion.centres + motion.parameters[:, 3:])[slices],
                6 * slices[:, None] + np.arange(6),
            )
            jacobian[np.arange(len(arms))[:, None], count + columns] = -np.c_[np.cross(arms, directions), directions]

        scaled = jacobian * np.sqrt(all_weights, dtype=np.float32)[:, None]
        hessian, gradient = (
            (scaled.T @ scaled).astype(float),
            ((all_weights * residuals).astype(np.float32) @ jacobian).astype(float),
        )
        hessian[np.diag_indices_from(hessian)] *= 1 + 1e-6  # outweighs the rounding of single precision
        cost = _OUTLIER_SIGMAS**2 * np.log1p(misfit).sum() + sum(((e.residuals / e.sigmas) ** 2).sum() for e in others)
        cost += 2 * len(misfit) * np.log(noise) + motion.precision @ motion.parameters.ravel() ** 2
        for mean, precision in [(np.zeros(count), shape.spreads[self.model.group_of[:count]] ** -2.0), *shape.ties]:
            hessian[np.arange(count), np.arange(count)] += precision
            gradient[:count] += precision * (shape.coefficients - mean)
            cost += precision @ (shape.coefficients - mean) ** 2
        return Linearised(jacobian[: len(weights)], rows.residuals, weights, hessian, gradient, float(cost))
