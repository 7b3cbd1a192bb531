"""The template on a scan or a label map, before it is made sound and measured."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from heartmesh.core import anatomy
from heartmesh.core.errors import Refusal
from heartmesh.core.mesh import Complex
from heartmesh.core.progress import Progress, silent
from heartmesh.core.volume import Array, Grid, Volume
from heartmesh.geometry.masks import bounding_box
from heartmesh.geometry.raster import rasterise
from heartmesh.wholeheart import confidence
from heartmesh.wholeheart.borders import Borders
from heartmesh.wholeheart.fit import FROM_SCRATCH, TO_BORDERS, TO_CLASSES, Carried, fit, fit_labels
from heartmesh.wholeheart.inference import Answer, run_again, run_networks
from heartmesh.wholeheart.label_checks import MIRRORED, check_labels
from heartmesh.wholeheart.locating import is_mirrored, locate
from heartmesh.wholeheart.model import LinFloNet
from heartmesh.wholeheart.plausibility import NO_HEART, check_answer, check_coverage, outside_shares
from heartmesh.wholeheart.scans import Scan, check_grid
from heartmesh.wholeheart.sharpening import border_target, read_borders
from heartmesh.wholeheart.targets import Shares, heart_target, seen_in

_LEAST_SIGHTING = 0.1
_FINEST_LABEL_MM = 0.9  # the fit works at 1.4 mm, so of a much finer map some voxels are enough


@dataclass(frozen=True)
class Draft:
    """`grid` is the input's, and `facts` go into the report.

    A scan's draft keeps the networks' `answer`, and a label map's the part of it that was `given`, which is `box`.
    """

    template: Complex
    carried: Carried
    confidence: Array
    grid: Grid
    facts: dict[str, Any]
    answer: Answer | None = None
    given: Volume | None = None
    box: tuple[slice, ...] = ()

    @property
    def points(self) -> Array:
        return self.carried.placed


def draft_of_scan(
    scan: Scan,
    model: LinFloNet,
    template: Complex,
    *,
    refine: bool,
    first: Draft | None = None,
    progress: Progress = silent,
) -> Draft:
    """With the `first` phase of the same series, this one needs no search, and starts from its refined shape."""
    progress("Finding the heart", 0.15)
    earlier = first.answer if first else None
    answer = run_again(scan, model, earlier) if earlier else answer_for(scan, model, template, progress)
    carried, pose, errors_mm = Carried.of(template, answer.deformation), answer.deformation.pose, None
    checked = check_answer(answer, template.moved(carried.points), scan.modality)
    if refine:
        progress("Refining the mesh", 0.45)
        if first and earlier and model.border:
            carried = first.carried.then(earlier.deformation.flows[0].reversed()).then(answer.deformation.flows[0])
        else:
            carried = refined(answer, carried, answer.shares, template, scan, finely=model.border is None)
        if model.border:
            borders = Borders.of(template)
            reading = read_borders(scan, model.border, template, borders, pose, carried.points)
            carried = fit(template, carried, border_target(reading, borders, scan, pose), TO_BORDERS)
            errors_mm = reading.errors_mm
    share, points = confidence.class_share(answer.probabilities, answer.frame), carried.placed
    supported = confidence.support(template.moved(carried.points), share)
    outside = outside_shares(template.moved(points), scan)
    check_coverage(outside)
    facts = {"modality": scan.modality, "refined": refine, "device": str(model.device)} | checked
    facts |= _outside_facts(outside) | ({"ct_offset": scan.offset} if scan.offset else {})
    trust = confidence.from_evidence(supported, errors_mm) * scan.contains(points)
    return Draft(template, carried, trust, scan.grid, facts, answer)


def answer_for(scan: Scan, model: LinFloNet, template: Complex, progress: Progress = silent) -> Answer:
    sighting = locate(scan, model)
    if is_mirrored(scan, model, sighting):
        raise Refusal(*MIRRORED)
    if sighting is None or sighting.score < _LEAST_SIGHTING:
        raise Refusal(*NO_HEART)
    progress("Running the linear and flow stages", 0.3)
    return run_networks(scan, model, template, sighting)


def refined(answer: Answer, start: Carried, shares: Shares, template: Complex, scan: Scan, *, finely: bool) -> Carried:
    """A short fit to `shares` that starts from the networks' mesh."""
    in_scan, frame = seen_in(scan, answer.deformation.pose), answer.frame
    target = heart_target(template, shares, frame, lambda points: in_scan(points) & frame.contains(points))
    return fit(template, start, target, TO_CLASSES + TO_BORDERS * finely)


def draft_of_labels(
    labels: Volume, template: Complex, *, first: Draft | None = None, progress: Progress = silent
) -> Draft:
    """`labels` has the values 1 to 7. Structures that it lacks follow their neighbours."""
    progress("Checking the anatomy", 0.15)
    check_grid(labels.grid)
    box = bounding_box(labels.array, int(40 / labels.grid.spacing_mm.min()))
    steps = np.maximum(_FINEST_LABEL_MM // labels.grid.spacing_mm, 1).astype(int).tolist()
    box = tuple(slice(part.start, part.stop, step) for part, step in zip(box, steps, strict=True))
    # A copy, so that a series does not hold every whole map.
    given = Volume(labels.array[box].copy(), labels.grid.crop(box).affine @ np.diag([*steps, 1]))
    check_labels(given, template)
    progress("Fitting the template", 0.25)
    carried = fit_labels(template, given, FROM_SCRATCH[1:], first.carried) if first else fit_labels(template, given)
    share = confidence.label_share(Volume(given.array, np.linalg.inv(carried.deformation.pose) @ given.affine))
    trust, points = confidence.support(template.moved(carried.points), share), carried.placed
    facts = {"modality": "labels"} | _outside_facts(outside_shares(template.moved(points), labels.grid))
    return Draft(template, carried, trust, labels.grid, facts, given=given, box=box)


def with_template(draft: Draft, own: Complex) -> Draft:
    """A user's template, fitted to the mesh that the networks gave with ours."""
    grid = Grid.around(draft.points, float(np.ptp(draft.points, axis=0).max()) / 200, 3)
    labels = Volume(rasterise(draft.template.moved(draft.points), grid, anatomy.STRUCTURES.values()), grid.affine)
    carried = fit_labels(own, labels)
    trust = draft.confidence[cKDTree(draft.points).query(carried.placed)[1]]
    return replace(draft, template=own, carried=carried, confidence=trust)


def _outside_facts(outside: dict[int, float]) -> dict[str, Any]:
    return {"outside_scan": {name: round(outside[value], 4) for name, value in anatomy.STRUCTURES.items()}}
