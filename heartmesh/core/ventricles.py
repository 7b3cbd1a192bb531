"""The regions and surfaces of the biventricular model, and a result made of them."""

from dataclasses import dataclass
from typing import Any

from heartmesh.core.anatomy import COLOURS, LV, MYOCARDIUM, RV
from heartmesh.core.contours import Study
from heartmesh.core.mesh import Complex, Surface
from heartmesh.core.volume import Array

RV_WALL = 8
RV_WALL_RANGE_MM = (1.0, 10.0)
SURFACES = {"lv_endo": (LV,), "lv_epi": (MYOCARDIUM, LV), "rv_endo": (RV,)}
WALL = (MYOCARDIUM, RV_WALL)
TITLES = {
    "lv_endo": "LV endocardium",
    "lv_epi": "LV epicardium",
    "rv_endo": "RV endocardium",
    "wall": "Ventricular wall",
}
SURFACE_COLOURS = {
    "lv_endo": COLOURS[LV],
    "lv_epi": (240, 170, 60),
    "rv_endo": COLOURS[RV],
    "wall": COLOURS[MYOCARDIUM],
}


@dataclass(frozen=True)
class Frame:
    """One phase. `thickness_mm` is for each point of `mesh`; `cloud_classes` number `SURFACES` from 1."""

    mesh: Complex
    thickness_mm: Array
    cloud: Array
    cloud_classes: Array

    @property
    def surfaces(self) -> dict[str, Surface]:
        return {name: self.mesh.surface(regions) for name, regions in SURFACES.items()}

    @property
    def wall(self) -> Surface:
        return self.mesh.surface(WALL)


@dataclass(frozen=True)
class Biventricle:
    """`corrections` holds a 4x4 matrix for each slice of `study`, and `report` is report.json."""

    frames: list[Frame]
    study: Study
    corrections: Array
    report: dict[str, Any]

    @property
    def volumes_ml(self) -> dict[str, float]:
        """Of the first frame. The report has every frame's."""
        return dict(self.report["volumes_ml"])


def frame_folders(count: int) -> list[str]:
    """Where each frame's files go, within the result folder."""
    return [f"frame_{number:03d}/" for number in range(count)] if count > 1 else [""]
