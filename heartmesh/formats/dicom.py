"""Choosing one evenly spaced stack of slices from a DICOM folder. No message names the patient."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk

from heartmesh.core.errors import Refusal
from heartmesh.formats.headers import read_header

_FEWEST_SLICES = 10  # a shorter series is a scout or a screenshot
_POSITION, _ORIENTATION, _SERIES = "0020|0032", "0020|0037", "0020|000e"


def series_files(path: Path) -> list[Path]:
    """The slices, in order, of a folder's only volume, or of the series that a file belongs to."""
    if path.is_file():
        header = read_header(path)
        if not header.HasMetaDataKey(_SERIES) or header.GetSize()[2] > 1:
            return [path]
        return _checked(_files(path.parent, header.GetMetaData(_SERIES).strip(" \0")))
    folders = sorted({path, *(each for each in path.rglob("*") if each.is_dir())})
    series = [_files(f, uid) for f in folders for uid in sitk.ImageSeriesReader.GetGDCMSeriesIDs(str(f))]
    volumes = [files for files in series if len(files) * read_header(files[0]).GetSize()[2] >= _FEWEST_SLICES] or series
    if not volumes:
        raise Refusal(f"{path} holds no DICOM images.", "Give a DICOM folder, or the image file itself.")
    if len(volumes) > 1:
        choices = "; ".join(f"{files[0].relative_to(path)} ({len(files)} files)" for files in volumes)
        raise Refusal(f"{path} holds {len(volumes)} series.", f"Give one file of the series that you want: {choices}.")
    return _checked(volumes[0])


def _files(folder: Path, uid: str) -> list[Path]:
    return [Path(name) for name in sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder), uid)]


def _checked(files: list[Path]) -> list[Path]:
    """ITK would stack uneven or tilted slices as if they were regular, which distorts the heart."""
    if len(files) < 2:
        return files
    headers = [read_header(file) for file in files]
    if not all(header.HasMetaDataKey(key) for header in headers for key in (_POSITION, _ORIENTATION)):
        raise Refusal("The DICOM slices do not say where they lie.", "Export the series with its patient positions.")
    if np.ptp([header.GetDirection() for header in headers], axis=0).max() > 0.01:
        raise Refusal("The DICOM series has slices in several orientations.", "Give one stack of parallel slices.")
    normal = np.reshape(headers[0].GetDirection(), (3, 3))[:, 2]
    positions = np.array([header.GetOrigin() for header in headers])
    order = np.argsort(positions @ normal, kind="stable")
    files, positions = [files[i] for i in order], positions[order]
    gaps = np.diff(positions @ normal)
    if gaps.min() < 1e-3:
        raise Refusal("The DICOM series has several images at one position.", "Put one phase in a folder of its own.")
    usual = np.median(gaps)
    if abs(gaps[worst := int(np.abs(gaps - usual).argmax())] - usual) > 0.2 * usual:
        raise Refusal(
            f"A slice is missing, or the spacing changes, between {files[worst].name} and {files[worst + 1].name}: "
            f"they are {gaps[worst]:.2f} mm apart, and the others {usual:.2f} mm.",
            "Export the whole series again.",
        )
    if np.linalg.norm(np.cross(positions[-1] - positions[0], normal)) > 0.5:
        raise Refusal("The DICOM series has a tilted gantry.", "Resample it to a regular grid, as 3D Slicer can.")
    return files
