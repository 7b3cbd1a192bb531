"""Whether a label map shows an anatomy that the template can represent."""

import numpy as np

from heartmesh.core import anatomy
from heartmesh.core.anatomy import CHAMBERS, LA, LV, PULMONARY_ARTERY, RA, RV, TITLES
from heartmesh.core.errors import Refusal
from heartmesh.core.mesh import Complex
from heartmesh.core.volume import Array, Volume, transform
from heartmesh.geometry.surfaces import scale_of, turn_degrees
from heartmesh.wholeheart.fit import centres, label_centres, pose_from_labels

NORMAL_ONLY = "The template has four chambers with normal connections."
_CHECK_SCHEME = f"{NORMAL_ONLY} If this heart has them too, check the label scheme."
MIRRORED = (
    "The heart is mirrored or lies the wrong way round, as in dextrocardia.",
    f"{NORMAL_ONLY} If this heart is normal, correct the header's orientation, or the label scheme.",
)
_SMALLEST_CONTACT_MM2, _LARGEST_TURN_DEGREES, _SCALES = 50, 80, (0.25, 2.0)


def check_labels(labels: Volume, template: Complex) -> None:
    present = set(np.flatnonzero(np.bincount(labels.array.ravel())).tolist())
    pose = pose_from_labels(template, labels)
    contact = contact_areas_mm2(labels) / max(scale_of(pose), 0.3) ** 2
    for pool, usual, other, name in (
        (LA, LV, RV, "inverted ventricles"),
        (RA, RV, LV, "inverted ventricles"),
        (PULMONARY_ARTERY, RV, LV, "transposed arteries"),
    ):
        if contact[pool, other] > max(contact[pool, usual], _SMALLEST_CONTACT_MM2):
            name = name if usual in present else "a single ventricle"
            found, expected = TITLES[other].lower(), TITLES[usual].lower()
            cause = f"The {TITLES[pool].lower()} joins the {found}, not the {expected}, as with {name}."
            if turn_degrees(pose) > _LARGEST_TURN_DEGREES:
                cause += " The heart also lies the wrong way round, as in dextrocardia."
            raise Refusal(cause, _CHECK_SCHEME)
    if not _SCALES[0] < scale_of(pose) < _SCALES[1]:
        raise Refusal(
            f"The labelled heart is {scale_of(pose):.2g} times an adult's size.",
            "Check the label scheme, and that the voxel size is in millimetres.",
        )
    if turn_degrees(pose) > _LARGEST_TURN_DEGREES or _is_mirrored(labels, pose, template, present):
        raise Refusal(*MIRRORED)


def contact_areas_mm2(labels: Volume) -> Array:
    """For each two labels, the area of the voxel faces between them."""
    count, areas = len(anatomy.STRUCTURES) + 1, np.zeros((8, 8))
    for axis, spacing in enumerate(labels.grid.spacing_mm):
        lines = np.moveaxis(labels.array, axis, 0)
        differ = lines[1:] != lines[:-1]
        pairs = np.bincount(lines[1:][differ] * count + lines[:-1][differ], minlength=count**2)
        areas += pairs.reshape(count, count) * 1000 * labels.grid.voxel_ml / spacing
    return areas + areas.T


def _is_mirrored(labels: Volume, pose: Array, template: Complex, present: set[int]) -> bool:
    """The chambers lie nearly in a plane, so their pose fits a mirror image too. The pulmonary artery does not."""
    if PULMONARY_ARTERY not in present or len(present & set(CHAMBERS)) < 3:
        return False
    ours = centres(template, (*CHAMBERS, PULMONARY_ARTERY))
    theirs = transform(np.linalg.inv(pose), label_centres(labels, [PULMONARY_ARTERY]))[0]
    middle = ours[:4].mean(0)
    normal = np.linalg.svd(ours[:4] - middle)[2][2]
    return bool((normal @ (ours[4] - middle)) * (normal @ (theirs - middle)) < 0)
