"""A part's tetrahedra in the space of a job's template, tied to that template's triangles."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import cKDTree

from heartmesh.biventricle.parts import Parts
from heartmesh.core import anatomy
from heartmesh.core.anatomy import MYOCARDIUM, POOLS
from heartmesh.core.mesh import Complex
from heartmesh.core.volume import Array
from heartmesh.geometry.nearest import Places, nearest_places
from heartmesh.simulation.filling import filled
from heartmesh.simulation.heart_walls import ADULT_MM, THIN_OUTSIDE
from heartmesh.simulation.parts import LININGS, OUTSIDES, PARTS
from heartmesh.simulation.skins import halved, names_of, skin_of, with_names
from heartmesh.simulation.solid import Solid

_CONTRACTION = 0.12
_EDGE_MM = {"left-heart-blood": 2.6, "right-heart-blood": 2.6}


@dataclass(frozen=True)
class VolumeTemplate:
    """The nodes numbered in `anchored` lie at `places` on the job's mesh, in the template and in every patient."""

    solid: Solid
    anchored: Array
    places: Places


def build_volume_template(part: str, template: Complex) -> VolumeTemplate:
    template = _half_contracted(template) if part == "biventricle" else template
    skin = skin_of(part, template)
    solid = filled(halved(skin) if part == "biventricle" else skin, PARTS[part], _EDGE_MM.get(part, 2.0))
    if part != "whole-heart":
        anchored = np.unique(solid.skin.faces)
        return VolumeTemplate(solid, anchored, nearest_places(template.points, template.faces, solid.nodes[anchored]))
    wetted, in_muscle = np.isin(template.sides, POOLS).sum(1), (template.sides == MYOCARDIUM).any(1)
    lining = np.unique(solid.triangles(*LININGS.values()))
    dry = np.setdiff1d(solid.skin.faces[(solid.skin.sides == MYOCARDIUM).any(1)], lining)
    found = [
        nearest_places(template.points, template.faces, solid.nodes[nodes], np.flatnonzero(among))
        for nodes, among in (
            (lining, (wetted == 1) & ~template.named(*anatomy.OPENINGS)),
            (dry, in_muscle & (wetted == 0)),
        )
    ]
    places = Places(np.r_[found[0].triangles, found[1].triangles], np.r_[found[0].shares, found[1].shares])
    return VolumeTemplate(walls_told_apart(solid), np.r_[lining, dry], places)


def _half_contracted(template: Complex) -> Complex:
    """Tetrahedra made for a relaxed LV become needles in a thick, contracted one. Those made half-way suit both."""
    parts = Parts(template)
    return template.moved(parts.mean - _CONTRACTION * parts.fade(("lv_endocardium",), 20)[:, None] * parts.radial)


def walls_told_apart(solid: Solid) -> Solid:
    """Each thin tetrahedron joins the wall of the nearest pool, and its outer triangles take that wall's name."""
    centres = solid.nodes[solid.tetrahedra].mean(1)
    linings = [solid.nodes[np.unique(solid.triangles(LININGS[pool]))] for pool in ADULT_MM]
    nearest = np.argmin([cKDTree(lining).query(centres)[0] for lining in linings], axis=0)
    regions = np.where(solid.regions == MYOCARDIUM, MYOCARDIUM, np.array([*ADULT_MM])[nearest])
    names = names_of(solid.skin)
    outer = solid.skin.named(THIN_OUTSIDE)
    names[outer] = [OUTSIDES[pool] for pool in regions[solid.owners[outer]].tolist()]
    return replace(solid, skin=with_names(solid.skin, names), regions=regions)
