"""Volumes, mass, wall thickness, AHA segments and strain."""

from typing import Any

import numpy as np

from heartmesh.biventricle.parts import Parts
from heartmesh.core.beat import beat_measures
from heartmesh.core.mesh import Surface
from heartmesh.core.ventricles import WALL
from heartmesh.core.volume import Array
from heartmesh.geometry.closest import distances
from heartmesh.geometry.render import section
from heartmesh.geometry.surfaces import vertex_area_vectors

MUSCLE_G_PER_ML = 1.05
_APICAL_CAP, _RING_HEIGHTS = 0.08, (0.3, 0.5, 0.7)


def aha_segments(parts: Parts) -> Array:
    """Each vertex's segment, 1 to 17, on the LV's endocardium; 0 elsewhere, and above the mitral valve."""
    degrees = np.degrees(np.arctan2(parts.radial @ parts.anterior, parts.radial @ parts.septal))
    sixth = np.array([2, 1, 6, 5, 4, 3])[(degrees % 360 // 60).astype(int) % 6]
    quarter = np.array([14, 13, 16, 15])[((degrees + 45) % 360 // 90).astype(int) % 4]
    third = (parts.height - _APICAL_CAP) / (1 - _APICAL_CAP) * 3
    segments = np.select([third < 0, third < 1, third < 2, third < 3], [17, quarter, sixth + 6, sixth], 0)
    return segments * np.isin(np.arange(len(segments)), parts.vertices("lv_endocardium"))


class Measurer:
    def __init__(self, parts: Parts) -> None:
        self._parts, self.segments = parts, aha_segments(parts)
        self._wall = parts.template.outward(WALL)[1]
        lining, outside = parts.faces("lv_endocardium"), parts.faces("lv_epicardium", "rv_septum")
        free_wall, rv_outside = parts.faces("rv_free_wall"), parts.faces("rv_epicardium")
        pairs = ((rv_outside, free_wall), (free_wall, rv_outside), (outside, lining), (lining, outside))
        self._across = [(np.unique(ours), theirs) for ours, theirs in pairs]
        # Lines that are fixed in the tissue: each is a cut of the mean heart, where `values` is zero.
        below_valve = lining[(parts.height[lining] < 0.95).all(1)]
        turns = np.radians([0, 60, 120])[:, None]
        normals = np.cos(turns) * parts.anterior + np.sin(turns) * parts.septal
        self._meridians = [(below_valve, parts.radial @ normal) for normal in normals]
        self._rings = [(lining, parts.height - height) for height in _RING_HEIGHTS]

    def thickness_mm(self, points: Array) -> Array:
        """For each vertex of a wall, the distance to its other side. It is NaN on the valves."""
        thickness = np.full(len(points), np.nan, np.float32)
        for vertices, faces in self._across:
            thickness[vertices] = distances(points, faces, points[vertices])
        return thickness

    def frame(self, points: Array, thickness_mm: Array) -> dict[str, Any]:
        parts = self._parts
        surfaces = {"lv_endo": parts.lv, "lv_epi": parts.epicardium, "rv_endo": parts.rv, "wall": self._wall}
        volumes = {name: abs(Surface(points, faces).volume_ml) for name, faces in surfaces.items()}
        area = np.linalg.norm(vertex_area_vectors(points, parts.lv), axis=1)
        total, weight = (np.bincount(self.segments, area * each, 18)[1:] for each in (np.nan_to_num(thickness_mm), 1))
        return {
            "volumes_ml": {name: round(value, 2) for name, value in volumes.items()},
            "lv_mass_g": round(MUSCLE_G_PER_ML * (volumes["lv_epi"] - volumes["lv_endo"]), 2),
            "aha_thickness_mm": (total / weight).round(2).tolist(),
        }

    def strains_percent(self, points: Array, reference: Array) -> dict[str, float]:
        """The change in length of the endocardium's three meridians, and of its three rings."""

        def length(shape: Array, lines: list[tuple[Array, Array]]) -> float:
            cuts = np.vstack([section(np.c_[shape, values], faces, 3, 0.0) for faces, values in lines])
            return float(np.linalg.norm(cuts[:, 0] - cuts[:, 1], axis=1).sum())

        lines = {"longitudinal": self._meridians, "circumferential": self._rings}
        return {
            name: round(100 * (length(points, each) / length(reference, each) - 1), 2) for name, each in lines.items()
        }

    def cycle(self, meshes: list[Array], frames: list[dict[str, Any]]) -> dict[str, Any]:
        """Adds each frame's strain to `frames`."""
        summary = beat_measures(*([frame["volumes_ml"][name] for frame in frames] for name in ("lv_endo", "rv_endo")))
        diastole, systole = summary["ed_frame"], summary["es_frame"]
        for points, frame in zip(meshes, frames, strict=True):
            frame["strain_percent"] = self.strains_percent(points, meshes[diastole])
        masses = [frame["lv_mass_g"] for frame in frames]
        return summary | {
            "lv_mass_g": masses[diastole],
            "lv_mass_range_percent": round(100 * float(np.ptp(masses) / np.mean(masses)), 2),
            "global_strain_percent": frames[systole]["strain_percent"],
        }
