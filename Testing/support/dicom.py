"""Writing DICOM as scanners do."""

import numpy as np
import pydicom
from pydicom import uid

from heartmesh.core.volume import transform

NAME, NUMBER = "Secret^Name", "ID4711"


def dataset(**fields):
    data = pydicom.Dataset()
    for name, value in fields.items():
        setattr(data, name, value)
    return data


def _rounded(values):
    return [f"{value:.6f}" for value in values]


def _geometry(volume, level):
    spacing = volume.grid.spacing_mm
    return {
        "ImagePositionPatient": _rounded(transform(volume.affine, np.array([level, 0, 0]))),
        "ImageOrientationPatient": _rounded((volume.affine[:3, :3] / spacing).T[[2, 1]].ravel()),
        "PixelSpacing": _rounded(spacing[1:]),
    }


def _save(path, pixels, kind, series, syntax, fields):
    common = {
        "SOPClassUID": kind,
        "SOPInstanceUID": uid.generate_uid(entropy_srcs=[str(path)]),
        "SeriesInstanceUID": f"1.2.3.{series}",
        "SeriesNumber": series,
        "Modality": "CT",
        "PatientName": NAME,
        "PatientID": NUMBER,
        "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
    }
    data = dataset(**common | fields)
    data.file_meta = pydicom.dataset.FileMetaDataset()
    data.set_pixel_data(np.ascontiguousarray(pixels, np.uint16), "MONOCHROME2", 16, generate_instance_uid=False)
    if syntax == uid.RLELossless:
        data.compress(syntax)
    data.file_meta.TransferSyntaxUID = syntax
    path.parent.mkdir(parents=True, exist_ok=True)
    data.save_as(path, enforce_file_format=True)
    return path


def _stored(values, level, own_scales):
    slope, intercept = (0.5, -2048 - level) if own_scales and level % 2 else (1, -2048)
    return (values - intercept) / slope, {"RescaleSlope": slope, "RescaleIntercept": intercept}


def write_slices(volume, folder, series=1, prefix="IM", syntax=uid.ExplicitVRLittleEndian, own_scales=False, **fields):
    """One file a slice, with no extension and names that do not follow their order. Returns them in slice order."""
    files = []
    for level, name in enumerate(np.random.default_rng(0).permutation(len(volume.array))):
        pixels, scale = _stored(volume.array[level], level, own_scales)
        own = _geometry(volume, level) | scale | fields
        files.append(_save(folder / f"{prefix}{name}", pixels, uid.CTImageStorage, series, syntax, own))
    return files


def write_enhanced(phases, path, series=1, syntax=uid.ExplicitVRLittleEndian, own_scales=False, without=None):
    """Every phase in one multi-frame file, in a shuffled order."""
    frames = [(phase, level) for phase in range(len(phases)) for level in range(len(phases[0].array))]
    frames = [frames[n] for n in np.random.default_rng(0).permutation(len(frames)) if frames[n] != without]
    items, arrays, shared = [], [], _geometry(phases[0], 0)
    for phase, level in frames:
        pixels, scale = _stored(phases[phase].array[level], level, own_scales)
        position = _geometry(phases[phase], level)["ImagePositionPatient"]
        arrays.append(pixels)
        items.append(
            dataset(
                PlanePositionSequence=[dataset(ImagePositionPatient=position)],
                PixelValueTransformationSequence=[dataset(**scale, RescaleType="HU")],
                CardiacSynchronizationSequence=[dataset(NominalPercentageOfCardiacPhase=10.0 * phase)],
            )
        )
    groups = dataset(
        PlaneOrientationSequence=[dataset(ImageOrientationPatient=shared["ImageOrientationPatient"])],
        PixelMeasuresSequence=[dataset(PixelSpacing=shared["PixelSpacing"])],
    )
    fields = {"SharedFunctionalGroupsSequence": [groups], "PerFrameFunctionalGroupsSequence": items}
    return _save(path, np.stack(arrays), uid.EnhancedCTImageStorage, series, syntax, fields)
