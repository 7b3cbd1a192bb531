"""An image file's header, read without its voxels."""

from pathlib import Path

import SimpleITK as sitk

SUFFIXES = {
    **dict.fromkeys((".nii.gz", ".nii"), "NiftiImageIO"),
    **dict.fromkeys((".seg.nrrd", ".nrrd", ".nhdr"), "NrrdImageIO"),
    **dict.fromkeys((".mha", ".mhd"), "MetaImageIO"),
}


def read_header(path: Path) -> sitk.ImageFileReader:
    reader = sitk.ImageFileReader()
    reader.SetImageIO(next((io for end, io in SUFFIXES.items() if path.name.lower().endswith(end)), ""))
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    return reader
