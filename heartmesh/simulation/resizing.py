"""New triangles and tetrahedra of a chosen size, with the same regions and face names."""

import numpy as np

from heartmesh.core.anatomy import LV, MYOCARDIUM
from heartmesh.core.errors import Refusal
from heartmesh.core.mesh import Complex, compact
from heartmesh.geometry.isotropic import isotropic
from heartmesh.simulation.filling import filled, require_tetgen
from heartmesh.simulation.heart_walls import THIN_OUTSIDE
from heartmesh.simulation.improving import improved
from heartmesh.simulation.parts import OUTSIDES, PARTS
from heartmesh.simulation.skins import names_of, with_names
from heartmesh.simulation.solid import Solid
from heartmesh.simulation.volume_templates import walls_told_apart

_MOST_MILLIONS, _PER_CUBED_EDGE = 4, 9


def check_remeshing(mesh: Complex, part: str, edge_mm: float) -> None:
    """Refuse at once what would run out of memory. The thin walls hold about as much as the LV muscle."""
    regions, factor = ([MYOCARDIUM], 2) if part == "whole-heart" else (PARTS[part].regions, 1)
    millions = _PER_CUBED_EDGE * factor * mesh.surface(regions).volume_ml / 1000 / edge_mm**3
    if millions > _MOST_MILLIONS:
        raise Refusal(
            f"Edges of {edge_mm:g} mm give about {millions:.1f} million tetrahedra, and the limit is {_MOST_MILLIONS}.",
            f"Choose at least {np.ceil(20 * edge_mm * np.cbrt(millions / _MOST_MILLIONS)) / 20:g} mm.",
        )
    require_tetgen("--edge-length")


def resized(skin: Complex, part: str, edge_mm: float) -> Solid:
    """Where two surfaces all but touch, a failure is a matter of where the vertices fall. So it tries twice."""
    try:
        return _remeshed(skin, part, edge_mm)
    except Refusal:
        return _remeshed(skin, part, 0.97 * edge_mm)


def _remeshed(skin: Complex, part: str, edge_mm: float) -> Solid:
    if part == "whole-heart":  # the borders between the thin walls are no features, and are drawn again afterwards
        is_thin = skin.named(*(name for pool, name in OUTSIDES.items() if pool != LV))
        skin = with_names(skin, np.where(is_thin, THIN_OUTSIDE, names_of(skin)))
    is_turned = skin.sides[:, :1] < skin.sides[:, 1:]  # the triangles of one patch must all face one way
    faces, sides = (np.where(is_turned, each[:, ::-1], each) for each in (skin.faces, skin.sides))
    kinds, patches = np.unique(np.c_[sides, skin.face_ids], axis=0, return_inverse=True)
    points, faces, patches = isotropic(*compact(skin.points, faces), patches.ravel(), edge_mm)
    solid = filled(Complex(points, faces, kinds[patches, :2], kinds[patches, 2], skin.face_names), PARTS[part], edge_mm)
    solid = improved(solid, solid.nodes)
    return walls_told_apart(solid) if part == "whole-heart" else solid
