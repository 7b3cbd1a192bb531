"""Filling a surface with tetrahedra. This needs TetGen, which is optional."""

from itertools import count
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from heartmesh.core.errors import Refusal
from heartmesh.core.mesh import Complex, compact
from heartmesh.core.volume import Array
from heartmesh.geometry.intersection import intersecting_faces
from heartmesh.geometry.splitting import split_tetrahedra
from heartmesh.geometry.surfaces import area_vectors, edges
from heartmesh.geometry.tetrahedra import all_triangles, made_positive, scaled_jacobians, triangle_keys
from heartmesh.geometry.tetrahedron_smoothing import smoothed
from heartmesh.simulation.parts import Part
from heartmesh.simulation.solid import Solid

_SLIVER, _FLAT = 0.25, 0.02


def require_tetgen(purpose: str) -> Any:
    try:
        import tetgen
    except ImportError as error:
        raise Refusal(f"{purpose} needs TetGen.", "Install it with `pip install tetgen` (AGPL-3).") from error
    return tetgen


def filled(skin: Complex, part: Part, edge_mm: float) -> Solid:
    """Tetrahedra of about `edge_mm` that keep the triangles of `skin`. None has all four nodes on one surface."""
    if tangled := len(intersecting_faces(skin.points, skin.faces)):
        raise Refusal(f"The surface to fill has {tangled} intersecting faces.", "Choose a shorter edge length.")
    nodes, tetrahedra = _tetgen(skin.points, skin.faces, f"q1.15/20a{edge_mm**3 / 4:f}")
    nodes, tetrahedra = _without_cavities(skin, nodes, tetrahedra)[:2]
    # Connecting the smoothed nodes afresh removes most slivers.
    nodes, tetrahedra = _tetgen(_evened(skin, nodes, tetrahedra), skin.faces, "")
    nodes, tetrahedra, regions = _without_cavities(skin, nodes, tetrahedra)
    for attempt in count():
        is_sliver = (scaled_jacobians(nodes, tetrahedra) < _SLIVER) & (tetrahedra < len(skin.points)).all(1)
        flat = np.flatnonzero(on_one_surface(skin, part, tetrahedra) | is_sliver & (attempt < 2))
        if not len(flat):
            break
        nodes, tetrahedra, parents = split_tetrahedra(nodes, tetrahedra, flat, edges(skin.faces)[0])
        regions = regions[parents]
    return Solid.bare(_evened(skin, nodes, tetrahedra), tetrahedra, regions).named_like(skin)


def on_one_surface(skin: Complex, part: Part, tetrahedra: Array) -> Array:
    """Which tetrahedra have all four nodes on one named face, or on one side's lining. A field is flat in them."""
    groups: list[tuple[str, ...]] = [(name,) for name in skin.face_names.values()]
    groups += [part.wall.left, part.wall.right, part.wall.outer, part.wall.base] if part.wall else []
    marks, outside = np.zeros(tetrahedra.max() + 1, np.int64), (skin.sides == 0).any(1)
    for number, names in enumerate(groups):
        marks[skin.faces[skin.named(*names) & outside]] |= 1 << number
    return np.bitwise_and.reduce(marks[tetrahedra], axis=1) > 0


def _tetgen(points: Array, faces: Array, switches: str) -> tuple[Array, Array]:
    mesher = require_tetgen("Making tetrahedra").TetGen(points.astype(float), faces.astype(np.int32))
    try:
        nodes, tetrahedra = mesher.tetrahedralize(switches=f"pYJ{switches}O9/7Q")[:2]
    except RuntimeError as error:
        raise Refusal(f"TetGen failed: {error}.", "Choose another edge length.") from error
    return nodes, made_positive(nodes, tetrahedra.astype(np.int64))


def _without_cavities(skin: Complex, nodes: Array, tetrahedra: Array) -> tuple[Array, Array, Array]:
    """Nodes, tetrahedra and their regions. The skin parts the tetrahedra into pieces, and says what each is."""
    triangles, cells = all_triangles(tetrahedra)
    keys, wanted = triangle_keys(triangles), triangle_keys(skin.faces)
    found = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    if (keys[found] != wanted).any():
        raise Refusal("TetGen did not keep the surface's triangles.", "Choose another edge length.")
    joined = np.delete(cells, found, axis=0)
    graph = sparse.coo_array((np.ones(len(joined)), tuple(joined.T)), shape=(len(tetrahedra),) * 2)
    piece_count, pieces = connected_components(graph, directed=False)
    agrees = (area_vectors(nodes, triangles[found]) * area_vectors(nodes, skin.faces)).sum(1) > 0
    sides, table = np.where(agrees[:, None], skin.sides, skin.sides[:, ::-1]), np.zeros(piece_count, int)
    table[pieces[cells[found][cells[found] >= 0]]] = sides[cells[found] >= 0]
    regions = table[pieces]
    return *compact(nodes, tetrahedra[regions > 0]), regions[regions > 0]


def _evened(skin: Complex, nodes: Array, tetrahedra: Array) -> Array:
    """Among millions of tetrahedra, the smoothing gives a few up and flings their nodes away. Those nodes go back."""
    inner = np.arange(len(nodes)) >= len(skin.points)
    moved = smoothed(nodes, tetrahedra, inner, nodes, np.zeros((len(nodes), 3, 3)), goal=0.6, iterations=30)
    while len(spoilt := _spoilt(nodes, moved, tetrahedra)):
        moved[spoilt] = nodes[spoilt]
    return moved


def _spoilt(before: Array, after: Array, tetrahedra: Array) -> Array:
    flat = tetrahedra[(quality := scaled_jacobians(after, tetrahedra)) < _FLAT]
    return flat[quality[quality < _FLAT] < scaled_jacobians(before, flat) - 1e-9]
