"""Each part's surface, with its named faces, cut from the mesh of a job."""

from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from heartmesh.core import anatomy
from heartmesh.core.errors import Refusal
from heartmesh.core.heart import lv_wall
from heartmesh.core.mesh import Complex
from heartmesh.core.volume import Array
from heartmesh.geometry.splitting import nudged, split_edges
from heartmesh.geometry.surfaces import edges
from heartmesh.simulation.heart_walls import heart_walls
from heartmesh.simulation.parts import PARTS, VALVE_RIMS

_INTERFACE = "~interface"
_RIM_MM = 4.0


def skin_of(part: str, mesh: Complex) -> Complex:
    skin, wall = _cut(part, mesh), PARTS[part].wall
    if wall and not (skin.named(wall.mitral).any() and skin.named(*wall.base).any()):
        raise Refusal(f"The template lacks the named faces that {part} needs.", "See docs/template.md.")
    return skin


def _cut(part: str, mesh: Complex) -> Complex:
    if part == "whole-heart":
        return heart_walls(mesh)
    regions = PARTS[part].regions
    names = names_of(mesh)
    if part == "lv-wall":
        wall = lv_wall(mesh)
        assert wall.face_ids is not None
        names[mesh.outward(regions)[0]] = [wall.face_names[key] for key in wall.face_ids.tolist()]
    elif part == "biventricle":
        names = _ventricle_names(mesh)
    else:
        names[mesh.named("mitral_annulus")], names[mesh.named("aortic_annulus")] = "la_wall", "aorta_wall"
    is_kept = np.isin(mesh.sides, list(regions)).any(1)
    return with_names(mesh.only(regions), names[is_kept])


def names_of(mesh: Complex) -> Array:
    """Each triangle's face name."""
    return np.array([mesh.face_names[key] for key in mesh.face_ids.tolist()], object)


def with_names(mesh: Complex, names: Array) -> Complex:
    """Faces are numbered from 1 in the order of their names. All that lie between two regions come last, as one."""
    unique, numbers = np.unique(np.where(mesh.sides.all(1), _INTERFACE, names).astype(str), return_inverse=True)
    return replace(mesh, face_ids=numbers + 1, face_names=dict(enumerate(unique.tolist(), 1)))


def _ventricle_names(mesh: Complex) -> Array:
    """A valve's rim is the ring of the outer surface around it, about as wide as the wall there is thick."""
    centres = mesh.points[mesh.faces].mean(1)
    valves = [np.unique(mesh.faces[mesh.named(valve)]) for valve in VALVE_RIMS]
    from_valves = np.array([cKDTree(mesh.points[vertices]).query(centres)[0] for vertices in valves])
    from_valves[[np.isin(mesh.faces, vertices).any(1) for vertices in valves] & (from_valves > _RIM_MM)] = _RIM_MM
    names = np.where(
        from_valves.min(0) <= _RIM_MM, np.array([*VALVE_RIMS.values()])[from_valves.argmin(0)], "epicardium"
    )
    linings = [(mesh.sides == pool).any(1) for pool in (anatomy.LV, anatomy.RV)]
    return np.select(linings, ["lv_endocardium", "rv_endocardium"], names)


def halved(mesh: Complex) -> Complex:
    """The same shape with edges half as long, which gives the RV's wall two layers of tetrahedra."""
    points, faces, parents = split_edges(mesh.points, mesh.faces, np.ones(len(edges(mesh.faces)[0]), bool))
    return Complex(nudged(points), faces, mesh.sides[parents], mesh.face_ids[parents], mesh.face_names)
