"""A thick, truncated ellipsoid, in which the fibres have a closed form."""

from dataclasses import replace

import numpy as np
from scipy.spatial import Delaunay

from heartmesh.geometry.surfaces import unit
from heartmesh.geometry.tetrahedra import made_positive
from heartmesh.simulation.parts import Part, Wall
from heartmesh.simulation.solid import Solid

INNER_MM, OUTER_MM = np.array([22, 22, 55]), np.array([32, 32, 65])
WALL = Wall(("inner",), (), ("outer",), ("rim",), "rim", (1,))
PART = Part("whole-heart", {1: "myocardium"}, WALL, {"inner": "ENDO", "outer": "EPI", "rim": "BASE"})


def ellipsoid(rings=28, layers=5):
    """Its apex is down the z axis, and its base in the plane z = 0. Also returns each node's depth in the wall."""
    turns = [np.linspace(0, 2 * np.pi, max(4 * ring, 1), endpoint=False) + ring for ring in range(rings + 1)]
    polar, turn = np.repeat(np.linspace(0, np.pi / 2, rings + 1), [*map(len, turns)]), np.concatenate(turns)
    a, b, c = np.sort(Delaunay((polar * [np.cos(turn), np.sin(turn)]).T).simplices).T
    sphere, up = np.c_[(np.sin(polar) * [np.cos(turn), np.sin(turn)]).T, -np.cos(polar)], len(turn)
    depth = np.linspace(0, 1, layers + 1).repeat(up)
    nodes = np.tile(sphere, (layers + 1, 1)) * (INNER_MM + depth[:, None] * (OUTER_MM - INNER_MM))
    prisms = np.vstack([np.c_[a, b, c, c + up], np.c_[a, b, b + up, c + up], np.c_[a, a + up, b + up, c + up]])
    tetrahedra = made_positive(nodes, np.vstack([prisms + layer * up for layer in range(layers)]).astype(np.int64))
    solid = Solid.bare(nodes, tetrahedra, np.ones(len(tetrahedra), int))
    ids = np.select([(depth[solid.skin.faces] == level).all(1) for level in (0, 1)], [1, 2], 3)
    return replace(solid, skin=replace(solid.skin, face_ids=ids, face_names={1: "inner", 2: "outer", 3: "rim"})), depth


def closed_form(centres, depth, helix_degrees, sheet_degrees):
    """Fibres and sheets, with a positive helix that climbs anticlockwise as seen from the base: a right-handed one."""
    outward = unit(centres / (INNER_MM + depth[:, None] * (OUTER_MM - INNER_MM)) ** 2)
    around = unit(np.c_[-centres[:, 1], centres[:, 0], 0 * depth])
    upward = np.cross(outward, around)
    a, b = (np.radians(np.interp(depth, (0, 1), each))[:, None] for each in (helix_degrees, sheet_degrees))
    fibre = np.cos(a) * around + np.sin(a) * upward
    return fibre, np.cos(b) * outward + np.sin(b) * np.cross(outward, fibre)


def degrees_between(a, b):
    return np.degrees(np.arccos(np.abs((a * b).sum(1)).clip(max=1)))
