"""Which triangles of a mesh cut or touch others.

Every decision is the sign of a determinant. Floating point settles it where its error bound allows, and whole-number
arithmetic where it does not, so the answer is exact for the coordinates given.
"""

from collections.abc import Callable
from fractions import Fraction
from functools import partial

import numpy as np
from scipy.spatial import cKDTree

from heartmesh.core.threads import threaded
from heartmesh.core.volume import Array

_ERROR_BOUND = 1e-14  # of the cube of the largest coordinate difference; the true bound is under 5e-15


def intersecting_faces(points: Array, faces: Array, among: Array | None = None) -> Array:
    """The sorted numbers of the triangles that meet another anywhere but at shared corners and edges."""
    return np.unique(intersecting_pairs(points, faces, among))


def intersecting_pairs(points: Array, faces: Array, among: Array | None = None) -> Array:
    """The pairs of triangles that meet. With `among`, only triangles near those are looked at."""
    points = np.asarray(points, np.float64)
    corners = points[faces]
    low, high, searches = _box_searches(corners, among)
    flat_corners = np.where(_has_flat_fan(points, faces)[faces], faces, -1).T.copy()

    def meeting(search: Callable[[], Array]) -> Array:
        first, second = search().T
        for start, end in zip(low, high, strict=True):
            keep = (start[first] <= end[second]) & (start[second] <= end[first])
            first, second = first[keep], second[keep]
        keep = ~(flat_corners.take(first, 1)[:, None] == faces.T.take(second, 1)).any((0, 1))
        return _meeting(points, faces, first[keep], second[keep])

    return np.vstack(threaded(meeting, searches))


def _has_flat_fan(points: Array, faces: Array) -> Array:
    """For each vertex: whether its triangles, seen along its normal, close around it just once, with room to spare.

    No two of those meet but at their shared corners and edges, which settles nearly all pairs that are near each other.
    """
    centres, after, before = (np.roll(faces, -turn, axis=1).ravel() for turn in range(3))

    def summed(values: Array) -> Array:
        return np.bincount(centres, values, len(points))

    xyz = points.T.copy()
    u, v = (xyz.take(ends, 1) - xyz.take(centres, 1) for ends in (after, before))
    across = np.cross(u[:, ::3], v[:, ::3], axis=0).repeat(3, 1)
    normals = np.array([*map(summed, across)])
    normals = (normals / np.maximum(np.linalg.norm(normals, axis=0), 1e-300)).take(centres, 1)
    dot = partial(np.einsum, "dn,dn->n")
    sine, cosine = dot(across, normals), dot(u, v) - dot(u, normals) * dot(v, normals)
    is_narrow = ~(sine > 1e-4 * (dot(u, u) + dot(v, v)))
    # In a closed fan every neighbour comes once after the vertex and once before it, so their random tags cancel.
    tags = np.random.default_rng(0).integers(2**44, size=len(points)).astype(float)
    is_closed = summed(tags[after] - tags[before]) == 0
    return is_closed & (summed(is_narrow) == 0) & (summed(np.arctan2(sine, cosine)) < 3 * np.pi)


def _meeting(points: Array, faces: Array, first: Array, second: Array) -> Array:
    ours, theirs = faces[first].T, faces[second].T
    same = ours[:, None] == theirs[None]  # (our corner, their corner, pair)
    shared = same.sum((0, 1), dtype=np.int8)
    hit = shared >= 3
    for count, test in enumerate((_apart_pairs_meet, _corner_pairs_meet, _edge_pairs_meet)):
        chosen = np.flatnonzero(shared == count)
        # Turn each triangle so that its odd corner is first: the one shared, or the one not shared.
        matches = same[..., chosen]
        odd = [(matches.any(axis) == (count == 1)).argmax(0) for axis in (1, 0)]
        a, b = (
            faces[side[chosen], (start + np.arange(3)[:, None]) % 3]
            for side, start in zip((first, second), odd, strict=True)
        )
        hit[chosen] = test(np.ascontiguousarray(points.T), a, b)
    return np.stack([first[hit], second[hit]], axis=1)


def _box_searches(corners: Array, among: Array | None) -> tuple[Array, Array, list[Callable[[], Array]]]:
    """The triangles' boxes, and searches that between them give every pair whose boxes may overlap."""
    a, b, c = corners.transpose(1, 0, 2)
    low, high = np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)
    centres, radii = (low + high) / 2, (high - low).max(1) / 2 * (1 + 1e-9) + 1e-9
    numbers = np.arange(len(corners))
    if among is not None:
        reach = radii[among].max() + radii.max()
        numbers = numbers[np.isfinite(cKDTree(centres[among]).query(centres, p=np.inf, distance_upper_bound=reach)[0])]
    # Searching by size class keeps a few large triangles from widening the search for all.
    size_class = np.ceil(np.log(np.maximum(radii[numbers] / np.quantile(radii[numbers], 0.8), 1)) / np.log(1.5))
    groups = [numbers[size_class == value] for value in np.unique(size_class)]
    trees = [cKDTree(centres[group], balanced_tree=False) for group in groups]

    def search(i: int, j: int) -> Array:
        reach = radii[groups[i]].max() + radii[groups[j]].max()
        if i == j:
            return groups[i][trees[i].query_pairs(reach, p=np.inf, output_type="ndarray")]
        near = trees[i].sparse_distance_matrix(trees[j], reach, p=np.inf, output_type="ndarray")
        return np.stack([groups[i][near["i"]], groups[j][near["j"]]], axis=1)

    return low.T.copy(), high.T.copy(), [partial(search, i, j) for i in range(len(groups)) for j in range(i + 1)]


def _determinant(u: Array, v: Array, w: Array) -> Array:
    return u[0] * (v[1] * w[2] - v[2] * w[1]) + u[1] * (v[2] * w[0] - v[0] * w[2]) + u[2] * (v[0] * w[1] - v[1] * w[0])


def _orientation(a: Array, b: Array, c: Array, d: Array) -> Array:
    """The exact side of the plane (a, b, c) on which d lies. Each argument has shape (3, n)."""
    u, v, w = b - a, c - a, d - a
    value = _determinant(u, v, w)
    sign = np.sign(value).astype(np.int8)
    size = np.maximum(np.maximum(np.abs(u), np.abs(v)), np.abs(w))
    # A zero extent along an axis makes the determinant exactly zero, and the bound with it.
    unsure = np.flatnonzero(np.abs(value) < _ERROR_BOUND * size[0] * size[1] * size[2])
    if len(unsure):
        a, b, c, d = (np.vectorize(Fraction)(p[:, unsure]) for p in (a, b, c, d))
        exact = _determinant(b - a, c - a, d - a)
        sign[unsure] = (exact > 0).astype(np.int8) - (exact < 0)
    return sign


def _off_plane(a: Array, b: Array, c: Array) -> Array:
    """A point off the triangle's plane. Orientations against it are orientations within the plane."""
    return a + np.eye(3)[:, np.abs(np.cross(b - a, c - a, axis=0)).argmax(0)]


def _segment_meets(p: Array, q: Array, a: Array, b: Array, c: Array) -> Array:
    """Whether the closed segment pq meets the closed triangle abc."""
    side_p, side_q = _orientation(a, b, c, p), _orientation(a, b, c, q)
    hit = np.zeros(len(side_p), bool)
    through = np.flatnonzero(side_p != side_q)
    s, t, x, y, z = (v[:, through] for v in (p, q, a, b, c))
    turns = np.stack([_orientation(s, t, x, y), _orientation(s, t, y, z), _orientation(s, t, z, x)])
    hit[through] = (turns >= 0).all(0) | (turns <= 0).all(0)
    flat = np.flatnonzero((side_p == 0) & (side_q == 0))
    s, t, x, y, z = (v[:, flat] for v in (p, q, a, b, c))
    top = _off_plane(x, y, z)
    inward = _orientation(x, y, top, z)
    # In the plane, the two are apart just if the segment's line, or one of the triangle's, parts them.
    apart = np.abs(sum(_orientation(s, t, top, v) for v in (x, y, z))) == 3
    for start, end in ((x, y), (y, z), (z, x)):
        apart |= (_orientation(start, end, top, s) == -inward) & (_orientation(start, end, top, t) == -inward)
    hit[flat] = ~apart
    return hit


def _apart_pairs_meet(xyz: Array, first: Array, second: Array) -> Array:
    """Triangles with no common corner meet just if an edge of one meets the other."""
    hit = np.zeros(first.shape[1], bool)
    chosen = np.arange(len(hit))
    for ours, theirs in ((first, second), (second, first)):
        x, y, z = (xyz[:, corner[chosen]] for corner in theirs)
        chosen = chosen[np.abs(np.sum([_orientation(x, y, z, xyz[:, corner[chosen]]) for corner in ours], 0)) < 3]
    for ours, theirs in ((first, second), (second, first)):
        a, b = [xyz[:, corner[chosen]] for corner in ours], [xyz[:, corner[chosen]] for corner in theirs]
        for corner in range(3):
            hit[chosen] |= _segment_meets(a[corner - 1], a[corner], *b)
    return hit


def _corner_pairs_meet(xyz: Array, first: Array, second: Array) -> Array:
    """Triangles that share corner 0 meet elsewhere just if the far edge of one meets the other."""
    a, b = [xyz[:, corner] for corner in first], [xyz[:, corner] for corner in second]
    return _segment_meets(a[1], a[2], *b) | _segment_meets(b[1], b[2], *a)


def _edge_pairs_meet(xyz: Array, first: Array, second: Array) -> Array:
    """Triangles that share the edge opposite corner 0 overlap only when folded flat onto each other."""
    tip, p, q, other = (xyz[:, corner] for corner in (*first, second[0]))
    hit = _orientation(tip, p, q, other) == 0
    tip, p, q, other = (v[:, hit] for v in (tip, p, q, other))
    top = _off_plane(tip, p, q)
    hit[hit] = _orientation(p, q, top, tip) == _orientation(p, q, top, other)
    return hit
