"""A scan or a label map to a sound whole-heart mesh."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from heartmesh.core import anatomy
from heartmesh.core.errors import Refusal
from heartmesh.core.heart import WholeHeart
from heartmesh.core.mesh import Complex
from heartmesh.core.progress import Progress, silent
from heartmesh.core.volume import Array, Grid, Volume, transform
from heartmesh.geometry.flow import Deformation
from heartmesh.geometry.masks import bounding_box
from heartmesh.geometry.raster import rasterise
from heartmesh.geometry.repair import repair
from heartmesh.wholeheart.fit import REFINEMENT, fit, fit_labels
from heartmesh.wholeheart.inference import Answer, run_networks
from heartmesh.wholeheart.label_checks import MIRRORED, check_labels
from heartmesh.wholeheart.locating import is_mirrored, locate
from heartmesh.wholeheart.measurements import measure
from heartmesh.wholeheart.model import LinFloNet
from heartmesh.wholeheart.plausibility import NO_HEART, check_answer, check_coverage, check_overlap, outside_shares
from heartmesh.wholeheart.scans import Scan, check_grid
from heartmesh.wholeheart.targets import Shares, heart_target, seen_in
from heartmesh.wholeheart.thin_walls import ADULT_TUBE_MM, for_size, with_thin_walls

_LEAST_SIGHTING = 0.1


@dataclass(frozen=True)
class Fitted:
    """A result with what made it. Repair and thin walls added `repairs` to `deformation(template.points)`."""

    result: WholeHeart
    template: Complex
    deformation: Deformation
    repairs: Array


def from_scan(
    scan: Scan,
    model: LinFloNet,
    template: Complex,
    *,
    refine: bool = True,
    own_template: Complex | None = None,
    thin_wall_mm: float | None = None,
    progress: Progress = silent,
) -> Fitted:
    """`template` is the one that `model` moves. `own_template`, if given, is then fitted to that mesh."""
    progress("Finding the heart", 0.15)
    answer = answer_for(scan, model, template, progress)
    deformation = answer.deformation
    points = deformation.before_pose(template.points)[0]
    agreement = check_answer(answer, template.moved(points), scan.modality)
    points = transform(deformation.pose, points)
    if refine:
        progress("Refining the mesh", 0.45)
        deformation, points = refined(answer, answer.shares, template, scan)
    if own_template is not None:
        progress("Fitting your template", 0.6)
        grid = Grid.around(points, float(np.ptp(points, axis=0).max()) / 200, 3)
        labels = Volume(rasterise(template.moved(points), grid, anatomy.STRUCTURES.values()), grid.affine)
        template, (deformation, points) = own_template, fit_labels(own_template, labels)
    facts = {
        "modality": scan.modality,
        "refined": refine,
        "device": str(model.device),
        "agreement": round(agreement, 3),
    }
    outside = outside_shares(template.moved(points), scan)
    check_coverage(outside)
    if refine:
        thin_wall_mm = thin_wall_mm or for_size(ADULT_TUBE_MM, deformation)
    return _deliver(template, deformation, points, scan.grid, facts | _outside_facts(outside), thin_wall_mm, progress)


def answer_for(scan: Scan, model: LinFloNet, template: Complex, progress: Progress = silent) -> Answer:
    sighting = locate(scan, model)
    if is_mirrored(scan, model, sighting):
        raise Refusal(*MIRRORED)
    if sighting is None or sighting.score < _LEAST_SIGHTING:
        raise Refusal(*NO_HEART)
    progress("Running the linear and flow stages", 0.3)
    return run_networks(scan, model, template, sighting)


def refined(answer: Answer, shares: Shares, template: Complex, scan: Scan) -> tuple[Deformation, Array]:
    """A short fit that starts from the networks' mesh."""
    in_scan, frame = seen_in(scan, answer.deformation.pose), answer.frame
    target = heart_target(template, shares, frame, lambda points: in_scan(points) & frame.contains(points))
    return fit(template, answer.deformation, target, REFINEMENT)


def from_labels(
    labels: Volume, template: Complex, *, thin_wall_mm: float | None = None, progress: Progress = silent
) -> Fitted:
    """`labels` has the values 1 to 7. Structures that it lacks follow their neighbours."""
    progress("Checking the anatomy", 0.15)
    check_grid(labels.grid)
    box = bounding_box(labels.array > 0, int(40 / labels.grid.spacing_mm.min()))
    given = labels.crop(box)
    check_labels(given, template)
    progress("Fitting the template", 0.25)
    deformation, points = fit_labels(template, given)
    facts = {"modality": "labels"} | _outside_facts(outside_shares(template.moved(points), labels.grid))
    thin_wall_mm = thin_wall_mm or for_size(ADULT_TUBE_MM, deformation)
    fitted = _deliver(template, deformation, points, labels.grid, facts, thin_wall_mm, progress)
    scores = check_overlap(fitted.result.labels.array[box], given.array)
    report = fitted.result.report | {
        "dice_with_input": {name: round(score, 4) for name, score in scores.items()},
        "not_in_input": [name for name in anatomy.STRUCTURES if name not in scores],
    }
    return replace(fitted, result=replace(fitted.result, report=report))


def _outside_facts(outside: dict[int, float]) -> dict[str, Any]:
    return {"outside_scan": {name: round(outside[value], 4) for name, value in anatomy.STRUCTURES.items()}}


def _deliver(
    template: Complex,
    deformation: Deformation,
    points: Array,
    scan: Grid,
    facts: dict[str, Any],
    thin_wall_mm: float | None,
    progress: Progress,
) -> Fitted:
    progress("Checking the mesh", 0.75)
    sound, tangled = repair(template.points, points, template.faces)
    if len(tangled):
        raise Refusal(
            f"The mesh has {len(tangled)} intersecting faces that cannot be repaired.",
            "The anatomy is too far from the template's. Check the input, or bring a template closer to it.",
        )
    mesh, repairs = template.moved(sound), sound - points.astype(np.float32)
    mesh, thin_walls = with_thin_walls(mesh, thin_wall_mm) if thin_wall_mm else (mesh, {})
    labels = Volume(rasterise(mesh, scan, anatomy.STRUCTURES.values()), scan.affine)
    report = facts | measure(mesh, len(tangled), repairs) | thin_walls
    return Fitted(WholeHeart(mesh, labels, report), template, deformation, mesh.points - points.astype(np.float32))
