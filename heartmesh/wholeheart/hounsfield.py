"""Telling CT from MR by its values, and finding the offset of a CT that was stored without its intercept."""

import numpy as np

from heartmesh.core.errors import Refusal
from heartmesh.core.volume import Array

_USUAL_OFFSETS = (0, 1024, -1024, 2048, 32768)
_TISSUE_HU = 150


def infer_modality(values: Array) -> str:
    """CT if the values can be Hounsfield units: fat or air well below zero, and few beyond dense bone."""
    low, high = np.percentile(values, [1, 90]) if values.size else (0, 0)
    return "ct" if low < -30 and high < 1500 else "mr"


def ct_offset(values: Array) -> int:
    """What has been added to Hounsfield units, or 0 if nothing has or the values are not a CT's.

    A chest CT has a narrow band of soft tissue, then a gap, then lung and air, and nothing below. MR has no such gap.
    """
    ordered = np.sort(values.ravel()[:: max(values.size // 50_000, 1)])
    if not ordered.size:
        return 0
    centres = np.unique(ordered[:: max(ordered.size // 200, 1)])
    edges = np.searchsorted(ordered, centres + np.array([[-1200], [-600], [-550], [-250], [-_TISSUE_HU], [_TISSUE_HU]]))
    below, air, _, gap, _, tissue = np.diff(edges, axis=0, prepend=0) / ordered.size
    fits = (below < 0.02) & (air > 0.02) & (tissue > 0.4 * (1 - below - air)) & (tissue > 3 * gap) & (tissue > 0.08)
    if not fits.any():
        return 0
    found = float(np.median(centres[fits]))
    nearest = min(_USUAL_OFFSETS, key=lambda offset: abs(offset - found))
    if abs(nearest - found) > _TISSUE_HU:
        raise Refusal(
            f"The scan looks like a CT whose values are about {found:+.0f} off Hounsfield units.",
            "Apply its rescale intercept, so that water is 0. If it is an MR scan, choose the modality mr.",
        )
    return nearest
