"""Uncompressed NRRD, for handing a large volume to the worker."""

import sys
from pathlib import Path

import numpy as np

from heartmesh.core.volume import Volume


def write_raw_nrrd(path: Path, volume: Volume) -> None:
    """ITK's and VTK's writers hold Python's lock while they copy the voxels, which would freeze Slicer's window."""
    *axes, origin = ("({},{},{})".format(*column) for column in volume.affine[:3, [2, 1, 0, 3]].T.tolist())
    kind = volume.array.dtype.name
    header = {
        "type": {"float32": "float", "float64": "double"}.get(kind, kind),
        "dimension": 3,
        "space": "left-posterior-superior",
        "sizes": " ".join(map(str, volume.array.shape[::-1])),
        "space directions": " ".join(axes),
        "endian": sys.byteorder,
        "encoding": "raw",
        "space origin": origin,
    }
    with path.open("wb") as file:
        file.write("".join(["NRRD0004\n", *(f"{key}: {value}\n" for key, value in header.items()), "\n"]).encode())
        file.write(np.ascontiguousarray(volume.array).data)
