"""The same scan, saved in other ways."""

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

TURN = Rotation.from_euler("xz", [22, 28], degrees=True).as_matrix()


def flipped(image):
    return sitk.Flip(image, [True, False, True])


def permuted(image):
    return sitk.PermuteAxes(image, [2, 0, 1])


def oblique(image, spacing_mm=1.25, size=240):
    """Resampled about its centre onto doubly oblique axes. The anatomy stays where it is."""
    centre = image.TransformContinuousIndexToPhysicalPoint([(n - 1) / 2 for n in image.GetSize()])
    origin = centre - TURN @ np.full(3, spacing_mm * (size - 1) / 2)
    lowest = float(sitk.GetArrayViewFromImage(image).min())
    grid = (origin.tolist(), [spacing_mm] * 3, TURN.ravel().tolist())
    return sitk.Resample(image, [size] * 3, sitk.Transform(), sitk.sitkLinear, *grid, lowest)


def turned(image):
    """The same voxels under a header that turns the anatomy by `TURN`."""
    image = sitk.Image(image)
    image.SetOrigin((TURN @ image.GetOrigin()).tolist())
    image.SetDirection((TURN @ np.reshape(image.GetDirection(), (3, 3))).ravel().tolist())
    return image


def mirrored(image, axis=0):
    """The anatomy mirrored under an unchanged header."""
    copy = sitk.GetImageFromArray(np.flip(sitk.GetArrayFromImage(image), 2 - axis))
    copy.CopyInformation(image)
    return copy
