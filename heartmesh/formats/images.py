"""Images and label maps on disk."""

import logging
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from heartmesh.core.volume import Volume, affine_matrix


def read_volume(path: Path) -> Volume:
    image = sitk.ReadImage(str(path))
    axes = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    return Volume(sitk.GetArrayFromImage(image), affine_matrix(axes[:, ::-1], np.array(image.GetOrigin())))
