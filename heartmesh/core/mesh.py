"""Triangle surfaces, and complexes of regions that share them."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from heartmesh.core.volume import Array


@dataclass(frozen=True)
class Surface:
    """Triangles in LPS millimetres. `face_ids` gives each triangle's key in `face_names`."""

    points: Array
    faces: Array
    face_ids: Array | None = None
    face_names: dict[int, str] = field(default_factory=dict)

    @property
    def volume_ml(self) -> float:
        """The enclosed volume: positive for a closed surface that faces outward."""
        a, b, c = (self.points - self.points.mean(0))[self.faces.T]
        return float(np.einsum("nd,nd->", a, np.cross(b, c), dtype=float)) / 6000


@dataclass(frozen=True)
class Complex:
    """Regions whose interfaces are stored once.

    Each triangle's normal points from region `sides[:, 0]` into region `sides[:, 1]`. Region 0 is the outside.
    """

    points: Array
    faces: Array
    sides: Array
    face_ids: Array
    face_names: dict[int, str]

    def moved(self, points: Array) -> "Complex":
        return replace(self, points=points)

    def named(self, *names: str) -> Array:
        """Which triangles belong to the named faces."""
        return np.isin(self.face_ids, [key for key, name in self.face_names.items() if name in names])

    def outward(self, regions: Iterable[int]) -> tuple[Array, Array]:
        """The triangles that bound a union of regions: their numbers, and their corners turned outward."""
        inside = np.isin(self.sides, list(regions))
        chosen = np.flatnonzero(inside[:, 0] != inside[:, 1])
        return chosen, np.where(inside[chosen, :1], self.faces[chosen], self.faces[chosen, ::-1])

    def surface(self, regions: Iterable[int]) -> Surface:
        """The closed boundary of a union of regions."""
        chosen, faces = self.outward(regions)
        return Surface(*compact(self.points, faces), self.face_ids[chosen], self._names_of(chosen))

    def only(self, regions: Iterable[int]) -> "Complex":
        """The complex in which all other regions have become the outside."""
        sides = np.where(np.isin(self.sides, list(regions)), self.sides, 0)
        chosen = np.flatnonzero(sides[:, 0] != sides[:, 1])
        points, faces = compact(self.points, self.faces[chosen])
        return Complex(points, faces, sides[chosen], self.face_ids[chosen], self._names_of(chosen))

    def _names_of(self, chosen: Array) -> dict[int, str]:
        return {key: self.face_names[key] for key in np.unique(self.face_ids[chosen]).tolist()}


def compact(points: Array, faces: Array) -> tuple[Array, Array]:
    """Drop the points that no face uses, keeping the order of the rest."""
    used = np.zeros(len(points), bool)
    used[faces] = True
    return points[used], (np.cumsum(used) - 1)[faces]
