"""Everything that a solver's folder is written from, in LPS millimetres."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from heartmesh.core.volume import Array
from heartmesh.simulation.fibres import Fibres
from heartmesh.simulation.parts import Part
from heartmesh.simulation.solid import Solid


@dataclass(frozen=True)
class Model:
    """`motion` has shape (frames, nodes, 3): the boundary's displacement from the first frame, and 0 within."""

    part: Part
    solid: Solid
    fibres: Fibres | None
    motion: Array | None
    beat_s: float

    @cached_property
    def faces(self) -> dict[str, Array]:
        """The numbers of each named face's triangles in `solid.boundary`."""
        boundary = self.solid.boundary
        return {name: np.flatnonzero(boundary.face_ids == key) for key, name in boundary.face_names.items()}

    @property
    def coordinates(self) -> dict[str, Array]:
        return {"Transmural": self.fibres.transmural, "ApexToBase": self.fibres.apex_to_base} if self.fibres else {}

    @property
    def directions(self) -> dict[str, Array]:
        return {"Fibre": self.fibres.fibre, "Sheet": self.fibres.sheet} if self.fibres else {}

    @property
    def frames(self) -> dict[str, Array]:
        """Each frame's displacements by its name, if there are several."""
        return {} if self.motion is None else {f"frame_{number:03d}": each for number, each in enumerate(self.motion)}
