"""A heart's canonical pose, from its contours alone."""

from dataclasses import dataclass

import numpy as np

from heartmesh.biventricle.constraints import stack_ends
from heartmesh.biventricle.parts import Parts
from heartmesh.biventricle.solver import Motion, Shape, Solver
from heartmesh.core.contours import LV_OUTLINE, LV_POOL, RV_POOL, Contours, Kind, Study
from heartmesh.core.volume import Array, affine_matrix
from heartmesh.geometry.surfaces import similarity, turn_degrees, unit

_USUAL_TURN_DEGREES = 50
_COARSE_CELL_MM = 11


@dataclass(frozen=True)
class Pose:
    """From the model's space to the patient's. `similarity` mirrors for a mirrored study; `affine` also stretches."""

    similarity: Array
    affine: Array
    cost: float


def fitted_kinds(contours: Contours) -> Contours:
    """The RV's epicardium sets its wall's thickness afterwards, and takes no part in the fit."""
    return contours[contours.kinds != Kind.RV_EPI]


def no_motion(contours: Contours, slices: int) -> Motion:
    """Each slice turns about the middle of its LV, where it has one."""
    centres = np.zeros((slices, 3))
    for each in (contours, contours.of(*LV_POOL, *LV_OUTLINE)):
        for number in np.unique(each.slices):
            centres[number] = each.points[each.slices == number].mean(0)
    return Motion(centres, np.zeros((slices, 6)))


def find_pose(solver: Solver, study: Study, contours: Contours, *, upright: bool = False) -> Pose:
    """The axes come from the contours up to two signs: which end is the apex, and whether the study is mirrored.

    A heart that lies as hearts do in a patient settles both, if the study has a long-axis view or is known to be
    `upright`: lone stacks often have no true orientation. Otherwise each of the four is fitted, and the best wins.
    """
    starts = _starts(solver.model.parts, study, contours.thinned(_COARSE_CELL_MM))
    usual = [start for start in starts[:2] if turn_degrees(start) < _USUAL_TURN_DEGREES]
    settled = usual and (upright or not np.isin(contours.slices, study.stack()).all())
    poses = [settle(solver, study, contours, start) for start in (usual if settled else starts)]
    best = min(poses, key=lambda pose: pose.cost + (3 if np.linalg.det(pose.similarity) < 0 else 0))
    return settle(solver, study, contours, best.similarity, is_near=True)


def _starts(parts: Parts, study: Study, contours: Contours) -> list[Array]:
    """Both right-handed candidates, then both mirrored ones."""
    lv, rv = contours.of(*LV_POOL, *LV_OUTLINE), contours.of(*RV_POOL)
    stack = study.stack()
    if len(np.intersect1d(stack, lv.slices)) >= 2:
        axis = study.slices[stack[0]].normal
    else:
        axis = np.linalg.svd(lv.points - lv.points.mean(0), full_matrices=False)[2][0]

    def frame(lv_points: Array, rv_points: Array, up: Array, hand: int) -> Array:
        centre, across = lv_points.mean(0), rv_points.mean(0) - lv_points.mean(0)
        across = unit(across - up * (across @ up))
        size = np.sqrt(((np.vstack([lv_points, rv_points]) - centre) ** 2).sum(1).mean())
        return affine_matrix(size * np.stack([up, across, hand * np.cross(up, across)], axis=1), centre)

    ours = frame(parts.mean[np.unique(parts.muscle)], parts.mean[parts.vertices("rv_free_wall")], parts.up, 1)
    return [
        frame(lv.points, rv.points, sign * axis, hand) @ np.linalg.inv(ours) for hand in (1, -1) for sign in (1, -1)
    ]


def settle(solver: Solver, study: Study, contours: Contours, start: Array, *, is_near: bool = False) -> Pose:
    """A quick, coarse fit from the similarity `start`."""
    model, to_model = solver.model, np.linalg.inv(start)
    contours = fitted_kinds(contours).thinned(_COARSE_CELL_MM).moved(to_model)
    spreads = np.ones(len(model.groups))
    spreads[0] = 2.5  # the affine modes must also undo the start's error
    shape = Shape(contours, stack_ends(model.parts, study, contours, to_model), np.zeros(model.coarse), spreads)
    motion = no_motion(contours, len(study.slices))
    for noise_mm in (4, 2, 2) if is_near else (6, 4, 3, 2):
        cost = solver.step([shape], motion, noise_mm, moves=noise_mm <= 3, learns=False)[0].cost
    mean, points = model.parts.mean[::8], model.points(shape.coefficients)[::8]
    stretch = np.linalg.lstsq(np.c_[mean, np.ones(len(mean))], points, rcond=None)[0].T
    return Pose(start @ similarity(mean, points), start @ affine_matrix(stretch[:, :3], stretch[:, 3]), cost)
