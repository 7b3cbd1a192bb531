"""A scan, a label map or a series of either to sound whole-heart meshes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from heartmesh.core import anatomy
from heartmesh.core.errors import Refusal
from heartmesh.core.heart import WholeHeart
from heartmesh.core.mesh import Complex
from heartmesh.core.progress import Progress, silent
from heartmesh.core.volume import Array, Volume
from heartmesh.geometry.flow import Deformation
from heartmesh.geometry.raster import rasterise
from heartmesh.geometry.repair import repair
from heartmesh.training.devices import side_by_side
from heartmesh.wholeheart.confidence import summarise
from heartmesh.wholeheart.drafts import Draft, draft_of_labels, draft_of_scan, with_template
from heartmesh.wholeheart.measurements import measure
from heartmesh.wholeheart.model import LinFloNet
from heartmesh.wholeheart.plausibility import check_overlap
from heartmesh.wholeheart.scans import Scan
from heartmesh.wholeheart.series import smoothed
from heartmesh.wholeheart.thin_walls import ADULT_TUBE_MM, for_size, with_thin_walls


@dataclass(frozen=True)
class Fitted:
    """A result with what made it. `repairs` is all that was added to `deformation(template.points)`."""

    result: WholeHeart
    template: Complex
    deformation: Deformation
    repairs: Array


def from_scan(scan: Scan, model: LinFloNet, template: Complex, *, refine: bool = True) -> Fitted:
    return from_phases([lambda: scan], model, template, refine=refine)[0]


def from_labels(labels: Volume, template: Complex, *, thin_wall_mm: float | None = None) -> Fitted:
    return from_phases([lambda: labels], None, template, thin_wall_mm=thin_wall_mm)[0]


def from_phases(
    phases: Sequence[Callable[[], Scan | Volume]],
    model: LinFloNet | None,
    template: Complex,
    *,
    refine: bool = True,
    own_template: Complex | None = None,
    thin_wall_mm: float | None = None,
    progress: Progress = silent,
) -> list[Fitted]:
    """Each phase is read only when its turn comes. It is a scan for `model`, or a label map with the values 1 to 7.

    `template` is the one that `model` moves. `own_template`, if given, is delivered in its place.
    """

    def draft(number: int, first: Draft | None) -> Draft:
        phase, report = phases[number](), progress if len(phases) == 1 else silent
        try:
            if isinstance(phase, Volume):
                return draft_of_labels(phase, own_template or template, first=first, progress=report)
            assert model is not None
            return draft_of_scan(phase, model, template, refine=refine, first=first, progress=report)
        except Refusal as refusal:
            raise Refusal(f"Phase {number}: " * (len(phases) > 1) + refusal.cause, refusal.remedy) from refusal

    drafts = [first := draft(0, None)]
    for later in side_by_side(lambda number: replace(draft(number, first), answer=None), range(1, len(phases))):
        drafts.append(later)
        progress(f"Following the beat: {len(drafts)} of {len(phases)} phases", 0.75 * len(drafts) / len(phases))
    if own_template is not None and drafts[0].given is None:
        progress("Fitting your template", 0.75)
        drafts = [with_template(each, own_template) for each in drafts]
    if refine:
        thin_wall_mm = thin_wall_mm or for_size(ADULT_TUBE_MM, drafts[0].carried.deformation)
    progress("Checking the mesh", 0.75)
    points = smoothed(drafts) if refine else [each.points for each in drafts]
    return list(side_by_side(lambda number: _deliver(drafts[number], points[number], thin_wall_mm), range(len(drafts))))


def _deliver(draft: Draft, points: Array, thin_wall_mm: float | None) -> Fitted:
    template = draft.template
    sound, tangled = repair(template.points, points, template.faces)
    if len(tangled):
        raise Refusal(
            f"The mesh has {len(tangled)} intersecting faces that cannot be repaired.",
            "The anatomy is too far from the template's. Check the input, or bring a template closer to it.",
        )
    mesh, repairs = template.moved(sound), sound - points.astype(np.float32)
    mesh, thin_walls = with_thin_walls(mesh, thin_wall_mm) if thin_wall_mm else (mesh, {})
    labels = Volume(rasterise(mesh, draft.grid, anatomy.STRUCTURES.values()), draft.grid.affine)
    report = draft.facts | measure(mesh, len(tangled), repairs) | thin_walls | summarise(mesh, draft.confidence)
    if draft.given is not None:
        scores = check_overlap(labels.array[draft.box], draft.given.array)
        report["dice_with_input"] = {name: round(score, 4) for name, score in scores.items()}
        report["not_in_input"] = [name for name in anatomy.STRUCTURES if name not in scores]
    result = WholeHeart(mesh, labels, report, draft.confidence.astype(np.float32))
    return Fitted(result, template, draft.carried.deformation, mesh.points - draft.points.astype(np.float32))
