"""Whether a study's contours can give two ventricles."""

import numpy as np
from scipy.spatial import cKDTree

from heartmesh.core.contours import LV_OUTLINE, LV_POOL, RV_POOL, Contours, Study, check_counts
from heartmesh.core.errors import Refusal

FEWEST_SLICES = 3
_LV_SIZE_MM = (25, 250)
_FARTHEST_MM = 30


def check_study(study: Study) -> None:
    for number, contours in enumerate(study.frames):
        where = f"Frame {number}" if len(study.frames) > 1 else "The study"
        check_counts(where, slices=len(np.unique(contours.slices)))
        for kinds, name in ((LV_POOL, "LV pool"), (LV_OUTLINE, "LV epicardium"), (RV_POOL, "RV")):
            if len(contours.of(*kinds).points) < 5:
                raise Refusal(
                    f"{where} has no {name}.", "Label the LV pool, the myocardium and the RV, or check --labels."
                )
        lv = contours.of(*LV_POOL, *LV_OUTLINE)
        if (count := len(np.unique(lv.slices))) < FEWEST_SLICES:
            raise Refusal(
                f"{where} has too few slices: the LV is on {count}, and {FEWEST_SLICES} are needed.",
                "Give a short-axis stack, with any long-axis views.",
            )
        _check_size(lv, where)
        _check_slices_meet(study, lv)


def _check_size(lv: Contours, where: str) -> None:
    widest = max(float(np.linalg.norm(np.ptp(lv.points[lv.slices == each], axis=0))) for each in np.unique(lv.slices))
    if not _LV_SIZE_MM[0] < widest < _LV_SIZE_MM[1]:
        raise Refusal(
            f"{where} has an LV that is {widest:.3g} across, which is not a size in millimetres.",
            "Convert centimetres or metres to millimetres, or correct the voxel size.",
        )


def _check_slices_meet(study: Study, lv: Contours) -> None:
    """Every view outside the stack must cross the stack's LV. A stray slice within it is set aside later."""
    in_stack = np.isin(lv.slices, study.stack() or lv.slices[:1])
    if in_stack.any() and not in_stack.all():
        distance = cKDTree(lv.points[in_stack]).query(lv.points)[0]
        for number in np.unique(lv.slices[~in_stack]):
            if (gap := float(distance[lv.slices == number].min())) > _FARTHEST_MM:
                raise Refusal(
                    f"'{study.slices[number].name}' does not meet the other views in space: it is {gap:.0f} mm away.",
                    "Give views of one study, each with its scanner position, and all in LPS.",
                )
