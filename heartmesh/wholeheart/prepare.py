"""Scans and label maps to a training pack."""

from pathlib import Path

import numpy as np
from scipy import ndimage

from heartmesh.core import anatomy
from heartmesh.core.errors import Refusal
from heartmesh.core.mesh import Complex
from heartmesh.core.progress import Progress, silent
from heartmesh.core.resources import WHOLE_HEART_MODEL
from heartmesh.core.volume import Volume
from heartmesh.formats.datasets import Entry, list_cases, with_schemes
from heartmesh.formats.images import read_volume
from heartmesh.formats.labels import read_labels
from heartmesh.geometry.flow import Deformation
from heartmesh.geometry.raster import rasterise
from heartmesh.geometry.resampling import resample
from heartmesh.wholeheart.anatomies import CHEST_HEART
from heartmesh.wholeheart.cases import painted_case, scan_case
from heartmesh.wholeheart.drafts import draft_of_scan, refined
from heartmesh.wholeheart.fit import FROM_SCRATCH, fit_labels
from heartmesh.wholeheart.label_checks import check_labels
from heartmesh.wholeheart.label_surfaces import surface_samples
from heartmesh.wholeheart.model import load_model
from heartmesh.wholeheart.pack import DOUBTFUL, Case, write_case, write_template
from heartmesh.wholeheart.scans import Scan, working_copy
from heartmesh.wholeheart.targets import label_shares
from heartmesh.wholeheart.template import load_template

_SURE = 0.7


def prepare_whole_heart(
    folder: Path,
    pack: Path,
    *,
    labels: str | None = None,
    chests: Path | None = None,
    per_heart: int = 4,
    hold_out: int = 0,
    model: Path | None = None,
    progress: Progress = silent,
) -> int:
    """Add the cases in `folder` to `pack`, replacing those of the same names. Returns how many were written.

    Each scan becomes a case, with `model` supplying the structures that its label map lacks. With `chests`, each heart
    is also fitted into `per_heart` of those chests, to be painted. The first `hold_out` hearts are for validation.
    A case that is refused, such as a scan that misses the heart, is left out and named.
    """
    entries = with_schemes(list_cases(folder, labelled=labels is not None), labels)
    template, written, refusals = load_template(), 0, []
    chest_files = [entry.labels for entry in list_cases(chests, labelled=True) if entry.labels] if chests else []
    if not chest_files and (lone := next((entry for entry in entries if entry.image is None), None)):
        raise Refusal(f"The label map '{lone.name}' has no scan.", "Add NAME_image, or give --chests to paint it in.")
    write_template(pack, template)
    for number, entry in enumerate(entries):
        progress(f"Preparing {entry.name}", number / len(entries))
        try:
            heart, traced, case = _fit_entry(entry, template, model or WHOLE_HEART_MODEL, number < hold_out)
        except Refusal as refusal:
            refusals.append(Refusal(f"Case '{entry.name}': {refusal.cause}", refusal.remedy))
            continue
        cases = {} if case is None else {entry.name: case}
        for copy in range(per_heart if chest_files else 0):
            chest = _read_chest(chest_files[(number * per_heart + copy) % len(chest_files)])
            seed = (number, copy, len(entries))
            own = traced if copy % 2 else None
            cases[f"{entry.name}-painted-{copy}"] = painted_case(template, heart, own, chest, seed, number < hold_out)
        for name, each in cases.items():
            write_case(pack, name, each)
        written += len(cases)
    if not written:
        raise refusals[0]
    for reason in refusals:
        progress(f"Left out: {reason}", 1.0)
    return written


def _read_chest(path: Path) -> Volume:
    chest = read_volume(path)
    if np.ptp(chest.grid.spacing_mm) > 0.01 or not (chest.array == CHEST_HEART).any():
        raise Refusal(f"{path} is not a chest map with cubic voxels and a heart.", "See docs/training.md.")
    return Volume(chest.array.astype(np.uint8), chest.affine)


def _fit_entry(
    entry: Entry, template: Complex, model: Path, held_out: bool
) -> tuple[Deformation, Volume | None, Case | None]:
    """The fitted heart, its label map if that traces more than a mesh can hold, and its case if it has a scan."""
    given = None if entry.labels is None else read_labels(entry.labels, entry.scheme or "")
    present = set() if given is None else set(np.unique(given.array).tolist())
    if given is not None:
        check_labels(given, template)
    if entry.image is None:
        assert given is not None
        # Fine stages would flatten the template's veins and appendage where a map leaves them out, though hearts
        # have them. Maps of pools alone are the ones that trace those, and their trabeculae.
        if anatomy.MYOCARDIUM in present:
            return fit_labels(template, given, FROM_SCRATCH[:1]).deformation, None, None
        return fit_labels(template, given).deformation, given if present >= set(anatomy.POOLS) else None, None
    scan = working_copy(read_volume(entry.image))
    if given is not None and present >= set(anatomy.STRUCTURES.values()):
        heart, complete = fit_labels(template, given).deformation, given
    else:
        heart, complete = _complete(scan, given, template, model)
    surfaces = None if given is None else surface_samples(given)
    return heart, None, scan_case(template, scan.image, scan.modality, complete, heart, surfaces, held_out)


def _complete(scan: Scan, given: Volume | None, template: Complex, model: Path) -> tuple[Deformation, Volume]:
    """Self-training: the model labels what people have not, where it is sure, and the mesh keeps that in shape."""
    draft = draft_of_scan(scan, load_model(model), template, refine=True)
    heart, answer, grid = draft.carried, draft.answer, scan.image.grid if given is None else given.grid
    assert answer is not None
    frame = answer.frame.moved(answer.deformation.pose)
    known = {} if given is None else label_shares(given, frame)
    free = 1 - np.minimum(sum(known.values()), 1)
    if known:
        own = Volume(rasterise(template.moved(heart.placed), grid, anatomy.STRUCTURES.values()), grid.affine)
        shares = {value: share * free for value, share in label_shares(own, frame).items()} | known
        heart = refined(answer, heart, shares, template, scan, finely=True)
    points = heart.placed
    complete = rasterise(template.moved(points), grid, anatomy.STRUCTURES.values())
    for vessel in anatomy.VESSELS:  # as in painted cases, these classes go on past the mesh's caps
        complete[(complete == 0) & (resample(Volume(answer.probabilities[vessel], frame.affine), grid) > 0.5)] = vessel
    meshed = rasterise(template.moved(points), frame, anatomy.STRUCTURES.values())
    support = np.take_along_axis(answer.probabilities, meshed[None], 0)[0] + (
        answer.probabilities[6:].sum(0) * (meshed == 0)
    )
    # Every border is unsure for a voxel. Doubt that is thicker than that is real.
    doubt = ndimage.maximum_filter(ndimage.minimum_filter(support < _SURE, 2), 4) & (support < 0.98) & (free > 0.99)
    complete[resample(Volume(doubt, frame.affine), grid) > 0.5] = DOUBTFUL
    if given is not None:
        complete = np.where(given.array > 0, given.array, complete * ~np.isin(complete, list(known)))
    return heart.deformation, Volume(complete, grid.affine)
