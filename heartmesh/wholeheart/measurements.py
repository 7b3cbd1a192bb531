"""The figures of a whole-heart report."""

from typing import Any

import numpy as np

from heartmesh.core import anatomy
from heartmesh.core.mesh import Complex
from heartmesh.core.volume import Array
from heartmesh.geometry.surfaces import open_edge_count, smallest_angles_degrees


def measure(mesh: Complex, intersecting: int, repairs: Array) -> dict[str, Any]:
    """Quality is that of all the triangles that are delivered."""
    regions = {name: (value,) for name, value in anatomy.STRUCTURES.items()} | {"lv_wall": anatomy.LV_WALL}
    angles, moved_mm = smallest_angles_degrees(mesh.points, mesh.faces), np.linalg.norm(repairs, axis=1)
    return {
        "volumes_ml": {name: round(mesh.surface(values).volume_ml, 2) for name, values in regions.items()},
        "quality": {
            "faces": len(mesh.faces),
            "intersecting_faces": intersecting,
            "open_edges": open_edge_count(mesh.faces),
            "smallest_angle_degrees": round(float(angles.min()), 2),
            "percent_of_faces_under_15_degrees": round(100 * float((angles < 15).mean()), 3),
            "repaired_vertices": int(np.count_nonzero(moved_mm)),
            "largest_repair_mm": round(float(moved_mm.max()), 3),
        },
    }
