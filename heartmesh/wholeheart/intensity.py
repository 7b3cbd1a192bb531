"""The paper's normalisation of intensities."""

import numpy as np

from heartmesh.core.volume import Array

CT_WINDOW_HU = (-750.0, 750.0)
MR_PERCENTILES = (20, 99)


def normalise(image: Array, modality: str) -> Array:
    """To the range -1 to 1. NaN marks what lies outside the scan, and becomes -1."""
    if modality == "ct":
        low, high = CT_WINDOW_HU
    else:
        seen = image[::2, ::2, ::2][~np.isnan(image[::2, ::2, ::2])]
        low, high = np.percentile(seen, MR_PERCENTILES).tolist() if seen.size else (0, 1)
    scaled = (image - low) * (2 / max(high - low, 1e-20)) - 1
    return np.minimum(np.fmax(scaled, -1), 1).astype(np.float32)
