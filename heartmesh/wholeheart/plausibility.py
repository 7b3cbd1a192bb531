"""Whether a fitted heart can be believed."""

from typing import Any

import numpy as np

from heartmesh.core import anatomy
from heartmesh.core.anatomy import CHAMBERS, LA, LV, MYOCARDIUM, RV, TITLES
from heartmesh.core.errors import Refusal
from heartmesh.core.mesh import Complex
from heartmesh.core.volume import Array, Grid
from heartmesh.geometry.raster import dice, rasterise
from heartmesh.wholeheart.inference import Answer
from heartmesh.wholeheart.label_checks import NORMAL_ONLY
from heartmesh.wholeheart.scans import Scan

_USE_LABELS = "If you can segment it, give the label map with --labels."
NO_HEART = (
    "No heart was found in the scan.",
    "Give a contrast CT or a bright-blood 3D MR scan that covers the heart, with its true orientation and voxel size.",
)
_MOST_OUTSIDE = 0.5
_LEAST_BLOOD_HU = 70
# Above the muscle. On painted beats the RV's ejection fraction is 9 points off at 16 HU, and within 5 from 50 HU.
_LEAST_RV_HU, _LEAST_RV_SHARE = 35, 0.2
_LEAST_AGREEMENT = 0.74  # real hearts score about 0.8 or more, and a single ventricle 0.6
_LEAST_LABEL_DICE = 0.7


def outside_shares(mesh: Complex, scan: Grid | Scan) -> dict[int, float]:
    """The share of each structure's volume that lies outside the scan."""
    values = anatomy.STRUCTURES.values()
    if scan.contains(mesh.points).all():
        return dict.fromkeys(values, 0.0)
    grid = Grid.around(mesh.points, float(np.ptp(mesh.points, axis=0).max()) / 90, 1)
    labels = rasterise(mesh, grid, values)
    inside, seen = labels[labels > 0], scan.contains(grid.points()[labels > 0])
    total, outside = (np.bincount(part, minlength=8) for part in (inside, inside[~seen]))
    return {value: float(outside[value] / max(total[value], 1)) for value in values}


def check_coverage(outside: dict[int, float]) -> None:
    if (share := np.mean([outside[value] for value in CHAMBERS])) > _MOST_OUTSIDE:
        raise Refusal(f"About {share:.0%} of the heart lies outside the scan.", "Give a scan that covers the heart.")


def check_answer(answer: Answer, mesh: Complex, modality: str) -> dict[str, Any]:
    """Refuse unless the scan itself, the network's classes and its mesh tell one story.

    `mesh` is the networks' own, in the frame's space. Returns facts for the report: its worst chamber's Dice with
    the classes, and whether the RV's blood stands out from muscle.
    """
    seen = ~np.isnan(answer.image)
    inside, image = rasterise(mesh, answer.frame, anatomy.STRUCTURES.values())[seen], answer.image[seen]
    classes = answer.probabilities.argmax(0)[seen]
    left_heart, muscle = np.isin(inside, (LA, LV)), inside == MYOCARDIUM
    if not left_heart.any() or not muscle.any() or not set(CHAMBERS) & set(answer.shares):
        raise Refusal(*NO_HEART)
    blood, wall = float(np.median(image[left_heart])), float(np.median(image[muscle]))
    visible = [value for value in CHAMBERS if np.count_nonzero(inside == value) * answer.frame.voxel_ml > 15]
    agreement = min((dice(inside == value, classes == value) for value in visible), default=0.0)
    # Contrast is the cause only where there surely is a heart: a scan that misses it has no bright blood either.
    no_contrast, is_sure = modality == "ct" and blood < _LEAST_BLOOD_HU, answer.sighting.is_sure
    if no_contrast and is_sure:
        raise Refusal(
            f"The CT has no contrast in the left heart (blood is {blood:.0f} HU), so its chambers cannot be seen.",
            f"Give a contrast-enhanced scan. {_USE_LABELS}",
        )
    if blood <= wall and is_sure:
        raise Refusal("The heart's blood is no brighter than its muscle.", f"{NO_HEART[1]} {_USE_LABELS}")
    if no_contrast or blood <= wall or agreement < _LEAST_AGREEMENT:
        raise Refusal(
            "No heart with normal anatomy was found: it is malformed, or the scan misses it, is mirrored or unclear.",
            f"{NORMAL_ONLY} Check the scan's coverage and orientation. {_USE_LABELS}",
        )
    right = image[inside == RV]
    least = _LEAST_RV_HU if modality == "ct" else _LEAST_RV_SHARE * (blood - wall)
    return {"agreement": round(agreement, 3), "rv_visible": bool(right.size and np.median(right) - wall >= least)}


def check_overlap(fitted: Array, given: Array) -> dict[str, float]:
    """Refuse a mesh that could not follow a chamber of the label map. Returns the Dice of each given structure."""
    masks = {name: given == value for name, value in anatomy.STRUCTURES.items()}
    scores = {name: dice(fitted == anatomy.STRUCTURES[name], mask) for name, mask in masks.items() if mask.any()}
    for name, score in scores.items():
        if (value := anatomy.STRUCTURES[name]) in CHAMBERS and score < _LEAST_LABEL_DICE:
            raise Refusal(
                f"The template cannot take the shape of this {TITLES[value].lower()} (Dice {score:.2f}).",
                f"{NORMAL_ONLY} Check the label scheme, and look for stray parts of that label.",
            )
    return scores
