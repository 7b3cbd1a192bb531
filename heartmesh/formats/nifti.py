"""What ITK gets wrong about NIfTI files, and says nothing of."""

import gzip
from math import prod
from pathlib import Path

import numpy as np

from heartmesh.core.errors import Refusal
from heartmesh.core.volume import Array, Grid, affine_matrix

_UNIT_MM = {1: 1000.0, 3: 0.001}


def check_length(path: Path, fields: dict[str, str]) -> None:
    """ITK takes a cut-off file for a whole one, when it reads and when it writes."""
    voxels = prod(int(fields[f"dim[{axis + 1}]"]) for axis in range(int(fields["dim[0]"])))
    expected, length = int(float(fields["vox_offset"])) + voxels * int(fields["bitpix"]) // 8, path.stat().st_size
    if path.suffix.lower() == ".gz":
        with path.open("rb") as file:
            file.seek(-4, 2)
            if int.from_bytes(file.read(), "little") == expected % 2**32:  # gzip ends with the unpacked length
                return
        with gzip.open(path) as unpacked:
            length = unpacked.seek(0, 2)
    if length < expected:
        raise EOFError(f"it has {length:,} of {expected:,} bytes")


def true_affine(path: Path, fields: dict[str, str], chosen: Array) -> Array:
    """ITK has `chosen` one, x first. It always takes the voxel size from pixdim, and drops an sform's shear."""
    if int(fields["sform_code"]) <= 0:
        return chosen
    rows = np.array([fields[f"srow_{axis}"].split() for axis in "xyz"], float) * [[-1], [-1], [1]]
    rows *= _UNIT_MM.get(int(fields["xyzt_units"]) & 7, 1.0)
    sform = Grid((), affine_matrix(rows[:, :3], rows[:, 3]))
    if not np.isfinite(rows).all() or not np.linalg.det(sform.affine):
        return chosen
    if not sform.has_right_angles:
        # A tilted gantry's qform keeps the slices' own plane. Any other shear is a registration, not the anatomy.
        agreeing = np.count_nonzero(np.abs(sform.affine - chosen)[:3, :3].max(0) < 1e-3)
        return sform.affine if agreeing == 2 or fields["sform_code"] == "1" else chosen
    pixdim_mm = Grid((), chosen).spacing_mm
    if int(fields["qform_code"]) > 0 or np.allclose(sform.spacing_mm, pixdim_mm, rtol=2e-3):
        return chosen
    unset = [np.isclose(sizes, 1, atol=1e-4) for sizes in (sform.spacing_mm, pixdim_mm)]
    agree = np.isclose(sform.spacing_mm, pixdim_mm, rtol=2e-3)
    if (unset[0] | agree).all():  # as in ACDC
        return chosen
    if (unset[1] | agree).all():
        return sform.affine
    sizes = (" x ".join(f"{size:.4g}" for size in each) for each in (sform.spacing_mm, pixdim_mm))
    raise Refusal(
        "{} has two voxel sizes: {} mm in its sform, and {} mm in pixdim.".format(path, *sizes),
        "Correct the wrong one.",
    )
