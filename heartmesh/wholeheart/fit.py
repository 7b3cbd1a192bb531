"""The one fit, which serves label maps, training anatomies and the refinement of the networks' answer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from heartmesh.core.anatomy import CHAMBERS, MYOCARDIUM
from heartmesh.core.mesh import Complex
from heartmesh.core.volume import Array, Grid, Volume, affine_matrix, transform
from heartmesh.geometry.fitting import Stage, Target, fit_affine, fit_flows
from heartmesh.geometry.flow import Deformation, Flow
from heartmesh.geometry.surfaces import centroid, similarity
from heartmesh.wholeheart.targets import heart_target, label_shares, seen_in

FROM_SCRATCH = (
    Stage(knots_mm=22, iterations=40, rate_mm=1.2, steps=4, stiffness=4),
    Stage(knots_mm=11, iterations=50, rate_mm=0.7, steps=4, stiffness=4),
    Stage(knots_mm=6.5, iterations=50, rate_mm=0.4, steps=2, stiffness=4),
)
TO_CLASSES = (Stage(knots_mm=10, iterations=40, rate_mm=0.7, steps=2, stiffness=4),)
TO_BORDERS = (Stage(knots_mm=6.5, iterations=30, rate_mm=0.35, steps=2, stiffness=3),)
_LABEL_VOXEL_MM = 1.4


@dataclass(frozen=True)
class Carried:
    """A deformation with the template's points under it, before the pose, so that no flow is integrated twice."""

    deformation: Deformation
    points: Array
    log_volume: Array

    @staticmethod
    def of(template: Complex, deformation: Deformation) -> "Carried":
        return Carried(deformation, *deformation.before_pose(template.points))

    def then(self, flow: Flow) -> "Carried":
        points, change = flow.carry(self.points)
        return Carried(
            replace(self.deformation, flows=(*self.deformation.flows, flow)), points, self.log_volume + change
        )

    @property
    def placed(self) -> Array:
        """The points in patient space."""
        return transform(self.deformation.pose, self.points)


def fit(template: Complex, start: Carried, target: Target, stages: Sequence[Stage]) -> Carried:
    """Continue `start` onto a target that lies before the pose."""
    rest = transform(start.deformation.linear, template.points)
    flows, *ends = fit_flows(rest, template.faces, start.points, start.log_volume, target, stages)
    return Carried(replace(start.deformation, flows=(*start.deformation.flows, *flows)), *ends)


def fit_from_pose(template: Complex, pose: Array, target: Target, stages: Sequence[Stage]) -> Carried:
    """An affine map first."""
    return fit(template, Carried.of(template, Deformation(pose, fit_affine(template.points, target))), target, stages)


def fit_labels(
    template: Complex, labels: Volume, stages: Sequence[Stage] = FROM_SCRATCH, start: Carried | None = None
) -> Carried:
    """Fit the template to a label map in any place, orientation and size, or go on from `start`."""
    pose = start.deformation.pose if start else pose_from_labels(template, labels)
    heart = np.isin(labels.array[::2, ::2, ::2], (MYOCARDIUM, *CHAMBERS))
    extent = transform(np.linalg.inv(pose) @ labels.affine, 2 * np.argwhere(heart))
    extent = extent.clip(template.points.min(0) - 60, template.points.max(0) + 60)  # stray voxels may lie anywhere
    grid = Grid.around(np.vstack([template.points, extent]), _LABEL_VOXEL_MM, 12)
    target = heart_target(template, label_shares(labels, grid.moved(pose)), grid, seen_in(labels.grid, pose))
    return fit(template, start, target, stages) if start else fit_from_pose(template, pose, target, stages)


def centres(template: Complex, values: Sequence[int]) -> Array:
    return np.array([centroid(template.points, template.outward([value])[1]) for value in values])


def label_centres(labels: Volume, values: Sequence[int]) -> Array:
    def centre(value: int) -> list[float]:
        mask = labels.array == value
        rows, shadow = [*map(np.count_nonzero, mask)], mask.sum(0, dtype=np.int32)
        return [np.average(np.arange(len(counts)), weights=counts) for counts in (rows, shadow.sum(1), shadow.sum(0))]

    return transform(labels.affine, np.array([*map(centre, values)]))


def pose_from_labels(template: Complex, labels: Volume) -> Array:
    """The similarity that matches the centres of the chambers. With under three, the header gives the rotation."""
    present = [value for value in CHAMBERS if (labels.array == value).any()]
    ours, theirs = centres(template, present), label_centres(labels, present)
    if len(present) >= 3:
        return similarity(ours, theirs)
    volume_ml = np.isin(labels.array, present).sum() * labels.grid.voxel_ml
    scale = np.cbrt(volume_ml / template.surface(present).volume_ml)
    return affine_matrix(scale * np.eye(3), theirs.mean(0) - scale * ours.mean(0))
