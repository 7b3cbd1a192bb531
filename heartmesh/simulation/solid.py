"""Tetrahedra with regions and named boundary faces."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from heartmesh.core.mesh import Complex, Surface
from heartmesh.core.volume import Array
from heartmesh.geometry.tetrahedra import all_triangles, triangle_keys


@dataclass(frozen=True)
class Solid:
    """`skin` has all the nodes, and the triangles that bound the regions. `owners` is the tetrahedron behind each."""

    skin: Complex
    tetrahedra: Array
    regions: Array
    owners: Array

    @staticmethod
    def bare(nodes: Array, tetrahedra: Array, regions: Array) -> "Solid":
        """With its skin found from the tetrahedra, in the order of the triangles' keys, and not yet named."""
        triangles, cells = all_triangles(tetrahedra)
        sides = np.append(regions, 0)[cells]
        chosen = sides[:, 0] != sides[:, 1]
        skin = Complex(nodes, triangles[chosen], sides[chosen], np.zeros(chosen.sum(), int), {})
        return Solid(skin, tetrahedra, regions, cells[chosen, 0])

    def named_like(self, surface: Complex) -> "Solid":
        """With the names of `surface`, which has the same triangles in any order."""
        face_ids = surface.face_ids[np.argsort(triangle_keys(surface.faces))]
        return replace(self, skin=replace(self.skin, face_ids=face_ids, face_names=surface.face_names))

    @property
    def nodes(self) -> Array:
        return self.skin.points

    def moved(self, nodes: Array) -> "Solid":
        return replace(self, skin=self.skin.moved(nodes))

    @cached_property
    def is_boundary(self) -> Array:
        """Which triangles of the skin face the outside. The others lie between two regions."""
        return self.skin.sides[:, 1] == 0

    @cached_property
    def boundary(self) -> Surface:
        """The outward triangles and their named faces, over all the nodes."""
        face_ids = self.skin.face_ids[self.is_boundary]
        names = {key: self.skin.face_names[key] for key in np.unique(face_ids).tolist()}
        return Surface(self.nodes, self.skin.faces[self.is_boundary], face_ids, names)

    def triangles(self, *names: str) -> Array:
        return self.skin.faces[self.skin.named(*names)]

    def mirrored(self, signs: Array) -> "Solid":
        """The mirror image, with corners turned so that tetrahedra stay positive and triangles outward."""
        skin = replace(self.skin, points=self.nodes * signs, faces=self.skin.faces[:, ::-1])
        return replace(self, skin=skin, tetrahedra=self.tetrahedra[:, [0, 2, 1, 3]])
