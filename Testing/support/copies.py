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


def write_dicom(image, folder, series="1.2.826.0.1.3680043.2.1125.1", prefix="slice", shear_mm=0.0):
    """One file a slice, with names that do not follow their order. Returns the files in slice order."""
    folder.mkdir(parents=True, exist_ok=True)
    writer, files = sitk.ImageFileWriter(), []
    writer.KeepOriginalImageUIDOn()
    writer.SetImageIO("GDCMImageIO")
    axes = np.reshape(image.GetDirection(), (3, 3))
    for k, name in enumerate(np.random.default_rng(0).permutation(image.GetDepth())):
        one = image[:, :, k]
        position = image.TransformIndexToPhysicalPoint((0, 0, k)) + k * shear_mm * axes[:, 1]
        tags = {
            "0008|0060": "CT",
            "0010|0010": "SECRET^NAME",
            "0020|000d": "1.2.826.0.1.3680043.2.1125.9",
            "0020|000e": series,
            "0020|0032": "\\".join(f"{x:.6f}" for x in position),
            "0020|0037": "\\".join(f"{x:.9f}" for x in axes.T[:2].ravel()),
        }
        for tag, value in tags.items():
            one.SetMetaData(tag, value)
        files.append(folder / f"{prefix}{name}")
        writer.SetFileName(str(files[-1]))
        writer.Execute(one)
    return files
