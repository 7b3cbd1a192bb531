"""Binary STL, with the header by which 3D Slicer places it."""

from pathlib import Path

import numpy as np

from heartmesh.core.volume import Array
from heartmesh.geometry.surfaces import area_vectors, unit


def write_stl(path: Path, points: Array, faces: Array) -> None:
    rows = np.zeros(len(faces), [("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("unused", "<u2")])
    rows["normal"], rows["corners"] = unit(area_vectors(points, faces)), points[faces]
    path.write_bytes(b"heartmesh, millimetres, SPACE=LPS".ljust(80) + len(faces).to_bytes(4, "little") + rows.tobytes())
