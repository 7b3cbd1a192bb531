"""The contours of a cine study to a sound biventricular mesh for each frame."""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from heartmesh.biventricle.checks import FEWEST_SLICES, check_study
from heartmesh.biventricle.constraints import stack_ends
from heartmesh.biventricle.model import CELL_MM, BiventricleModel
from heartmesh.biventricle.posing import find_pose, fitted_kinds, no_motion, settle
from heartmesh.biventricle.refinement import fit_cycle, fit_first, stiffened
from heartmesh.biventricle.residuals import confidence, contour_distances, left_out_distances, mean_by, slice_table
from heartmesh.biventricle.solver import Motion, Shape
from heartmesh.core.contours import LV_POOL, Contours, Kind, Study
from heartmesh.core.errors import Refusal
from heartmesh.core.progress import Progress, silent
from heartmesh.core.threads import threaded
from heartmesh.core.ventricles import Biventricle, Frame
from heartmesh.core.volume import Array, transform
from heartmesh.geometry.repair import repair
from heartmesh.geometry.surfaces import scale_of

_STRAY_MM, _STRAY_FACTOR, _FARTHEST_SHIFT_MM, _WORST_FIT_MM = 2.0, 3.0, 30.0, 3.0
_STIFFENINGS_MM = (1.5, 3, 6, 12)


@dataclass(frozen=True)
class _Fit:
    """Shapes and motion in the model's space, which `pose` takes to the patient's."""

    pose: Array
    shapes: list[Shape]
    motion: Motion
    clouds: list[Array]

    def corrections(self) -> Array:
        return self.pose @ self.motion.matrices() @ np.linalg.inv(self.pose)


@threadpool_limits.wrap(limits=1, user_api="blas")  # on matrices this small, threads cost more than they give
def reconstruct(
    study: Study, model: BiventricleModel, *, refine: bool = True, rv_wall_mm: float = 3.0, progress: Progress = silent
) -> Biventricle:
    progress("Finding the pose", 0.1)
    check_study(study)
    first = int(np.argmax([_pool_size(contours) for contours in study.frames]))
    fit, set_aside = _fit_first_frame(study, first, model, refine)
    facts: dict[str, Any] = {}
    if refine and len(study.frames) > 1:
        free = fit_cycle(
            model.solver, fit.shapes, first, fit.motion, lambda done: progress("Following the beat", 0.2 + 0.5 * done)
        )
        facts["free_lv_mass_range_percent"] = round(100 * float(np.ptp(free) / free.mean()), 2)
    progress("Checking the meshes", 0.7)
    delivered = threaded(lambda number: _deliver(study, fit, number, model, rv_wall_mm), range(len(study.frames)))
    frames, reports = zip(*delivered, strict=True)
    centres, corrections = transform(fit.pose, fit.motion.centres), fit.corrections()
    left_out = left_out_distances(model.solver, fit.shapes[first], fit.motion) if refine else {}
    slices: dict[int, dict[str, Any]] = {}
    for number, frame_report in enumerate(reports):
        rows = slice_table(
            model.shape.parts, frames[number].mesh.points, study, study.frames[number], corrections, centres
        )
        frame_report["slices"] = [row | {"set_aside": key in set_aside} for key, row in rows.items()]
        slices |= {key: row for key, row in rows.items() if number == first or key not in slices}
    for key, row in slices.items():
        for column, name in enumerate(("left_out_mm", "left_out_aligned_mm")):
            row[name] = round(scale_of(fit.pose) * left_out[key][column], 3) if key in left_out else None
        row["set_aside"] = key in set_aside
    report = {
        "handedness": "right" if np.linalg.det(fit.pose) > 0 else "left",
        "refined": refine,
        "volumes_ml": reports[0]["volumes_ml"],
        "confidence": confidence(list(slices.values())),
        "rv_wall": "contours" if any(len(c.of(Kind.RV_EPI).points) for c in study.frames) else f"{rv_wall_mm:g} mm",
        "reference_frame": first,
        "set_aside": [study.slices[key].name for key in set_aside],
        "notes": list(study.notes),
        "slices": [slices[key] for key in sorted(slices)],
        "frames": list(reports),
    }
    if len(frames) > 1:
        report["cycle"] = model.measurer.cycle([frame.mesh.points for frame in frames], list(reports)) | facts
    return Biventricle(list(frames), study, corrections, report)


def _pool_size(contours: Contours) -> float:
    """Largest at end-diastole, when the contours are easiest to trust."""
    pool = contours.of(*LV_POOL)
    return sum(float(pool.points[pool.slices == number].var(0).sum()) for number in np.unique(pool.slices))


def _fit_first_frame(study: Study, first: int, model: BiventricleModel, refine: bool) -> tuple[_Fit, list[int]]:
    """Fit, set aside the slices that cannot be reconciled, and fit again without them."""
    set_aside: list[int] = []
    while True:
        fit = _from_network(study, first, model)
        if not refine:
            return fit, set_aside
        shape = fit.shapes[first]
        fit_first(model.solver, shape, fit.motion)
        contours, distances = contour_distances(
            model.shape.parts, model.shape.points(shape.coefficients), shape.contours.moved(fit.motion.matrices())
        )
        residuals = mean_by(contours.slices, distances)
        typical = float(np.median(list(residuals.values())))
        shifts = np.linalg.norm(fit.motion.parameters[:, 3:], axis=1)
        limit = max(_STRAY_MM, _STRAY_FACTOR * typical)
        stray = [key for key, residual in residuals.items() if residual > limit or shifts[key] > _FARTHEST_SHIFT_MM]
        if typical > _WORST_FIT_MM or len(residuals) - len(stray) < max(FEWEST_SLICES, 2 * len(set_aside + stray)):
            raise Refusal(
                f"The contours do not form two ventricles: they stay {typical:.1f} mm from the best shape, and "
                f"{len(set_aside + stray)} slices fit no shape at all.",
                "Check which label is which, and that all slices are of one heart at one phase.",
            )
        if not stray:
            return fit, set_aside
        set_aside += stray
        study = replace(study, frames=[each[~np.isin(each.slices, stray)] for each in study.frames])
        check_study(study)


def _from_network(study: Study, first: int, model: BiventricleModel) -> _Fit:
    """Each frame's cloud, and the shape that is nearest to it."""
    found, parts = find_pose(model.solver, study, study.frames[first]), model.shape.parts
    to_model, shapes, clouds = np.linalg.inv(found.similarity), [], []
    for number, given in enumerate(study.frames):
        pose = found if number == first else settle(model.solver, study, given, found.similarity, is_near=True)
        contours = fitted_kinds(given).thinned(CELL_MM).moved(to_model)
        coarse, dense = model.complete(contours, to_model @ pose.affine)
        ends, spreads = stack_ends(parts, study, contours, to_model), np.ones(len(model.shape.groups))
        shapes.append(Shape(contours, ends, model.fit_to_cloud(coarse), spreads))
        clouds.append(transform(found.similarity, dense))
    every = Contours(*(np.concatenate(each) for each in zip(*(vars(s.contours).values() for s in shapes), strict=True)))
    return _Fit(found.similarity, shapes, no_motion(every, len(study.slices)), clouds)


def _deliver(
    study: Study, fit: _Fit, number: int, model: BiventricleModel, rv_wall_mm: float
) -> tuple[Frame, dict[str, Any]]:
    """A mesh that tangles is repaired. If that fails, it is fitted again with less and less trust in the contours."""
    template, shape, scale = model.shape.template, fit.shapes[number], scale_of(fit.pose)
    corrected = study.frames[number].moved(fit.corrections())
    corrected = corrected[np.isin(corrected.slices, shape.contours.slices)]
    traced = transform(np.linalg.inv(fit.pose), corrected.of(Kind.RV_EPI).thinned(CELL_MM).points)
    for noise_mm in (0, *_STIFFENINGS_MM):
        if noise_mm:
            shape = stiffened(model.solver, shape, fit.motion, noise_mm)
        fitted = model.rv_wall.laid(model.shape.points(shape.coefficients), traced, rv_wall_mm / scale)
        fitted = transform(fit.pose, fitted).astype(np.float32)
        points, tangled = repair(template.points, fitted, template.faces)
        if not len(tangled):
            break
    else:
        raise Refusal(
            f"Frame {number} gives no mesh without intersections.", "Look for contours that cross each other."
        )
    faces = template.faces[:, :: int(np.sign(np.linalg.det(fit.pose)))]
    mesh = deepcopy(replace(template, points=points, faces=faces))  # the model serves later jobs, whatever a user edits
    thickness, moved_mm = model.measurer.thickness_mm(points), np.linalg.norm(points - fitted, axis=1)
    contours, distances = contour_distances(model.shape.parts, points, corrected)
    report = model.measurer.frame(points, thickness) | {
        "contour_distance_mm": {
            Kind(k).name.lower(): round(d, 3) for k, d in mean_by(contours.kinds, distances).items()
        },
        "quality": {
            "intersecting_faces": len(tangled),
            "repaired_vertices": int(np.count_nonzero(moved_mm)),
            "largest_repair_mm": round(float(moved_mm.max()), 3),
            "stiffened": bool(noise_mm),
        },
    }
    return Frame(mesh, thickness, fit.clouds[number], model.dense_classes), report
