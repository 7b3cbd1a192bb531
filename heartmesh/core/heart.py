"""A whole-heart result."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from heartmesh.core import anatomy
from heartmesh.core.mesh import Complex, Surface
from heartmesh.core.volume import Array, Volume

LV_WALL_FACES = {1: "inner", 2: "outer", 3: "mitral_rim", 4: "aortic_rim"}


@dataclass(frozen=True)
class WholeHeart:
    """`mesh` is the deformed template, tubes included. `labels` is on the input's grid, and `report` is report.json.

    `confidence` is for each point of `mesh`. A series has each phase in `frames`, and is otherwise its first phase.
    """

    mesh: Complex
    labels: Volume
    report: dict[str, Any]
    confidence: Array
    frames: tuple["WholeHeart", ...] = ()

    @cached_property
    def heart(self) -> Complex:
        """The seven structures, with each interface once."""
        return self.mesh.only(anatomy.STRUCTURES.values())

    @cached_property
    def surfaces(self) -> dict[str, Surface]:
        """Each structure, closed."""
        return {name: self.mesh.surface([value]) for name, value in anatomy.STRUCTURES.items()}

    @cached_property
    def lv_wall(self) -> Surface:
        return lv_wall(self.mesh)

    @property
    def volumes_ml(self) -> dict[str, float]:
        return dict(self.report["volumes_ml"])


def lv_wall(mesh: Complex) -> Surface:
    """The paper's thick-wall LV: the myocardium with its inlet and outlet tubes."""
    chosen, surface = mesh.outward(anatomy.LV_WALL)[0], mesh.surface(anatomy.LV_WALL)
    wetted = np.isin(mesh.sides, (anatomy.LV, anatomy.LA, anatomy.AORTA)).any(1)
    ids = np.select([wetted, mesh.named("mitral_rim"), mesh.named("aortic_rim")], [1, 3, 4], 2)[chosen]
    return Surface(surface.points, surface.faces, ids, {key: LV_WALL_FACES[key] for key in np.unique(ids).tolist()})
