"""Isotropic coarsening of a complex whose patches meet along curves.

Remeshing libraries need a manifold surface. Here three or more patches may share an edge, and such curves must survive.
"""

from math import dist

import numpy as np
from scipy.spatial import cKDTree

from heartmesh.core.mesh import compact
from heartmesh.core.volume import Array
from heartmesh.geometry.surfaces import area_vectors, both_ways, edges, neighbour_mean, unit, vertex_area_vectors


def remesh(points: Array, faces: Array, patches: Array, edge_mm: float) -> tuple[Array, Array, Array]:
    """Smooth a fine voxel-faced complex, and coarsen it to edges of about `edge_mm`.

    `patches` numbers each triangle's patch. Returns points, triangles and their patches.
    """
    average = neighbour_mean(smoothing_neighbours(faces, patches)[0], len(points))
    for _ in range(160):  # Taubin's pair of steps smooths without shrinking
        for weight in (0.6, -0.61):
            points = points + weight * (average @ points - points)
    reference = _Reference(points, faces, patches)
    for share in (0.6, 0.8, 1, 1, 1, 1, 1, 1):
        editor = Editor(points, faces, patches)
        editor.collapse_short_edges(0.8 * share * edge_mm, 1.4 * share * edge_mm)
        editor.flip_edges()
        points, faces, patches = editor.result()
        points = _relax(points, faces, patches, reference)
    return points, faces, patches


def curve_edges(faces: Array, patches: Array) -> tuple[Array, Array]:
    """All edges, and which of them lie between patches."""
    pairs, numbers = edges(faces)
    patch = np.repeat(patches, 3)
    some = np.zeros(len(pairs), int)
    some[numbers.ravel()] = patch
    return pairs, (np.bincount(numbers.ravel(), patch != some[numbers.ravel()]) > 0)


def smoothing_neighbours(faces: Array, patches: Array) -> tuple[Array, Array]:
    """The neighbours that may pull each vertex, and its number of curve edges. A curve follows only itself."""
    pairs, on_curve = curve_edges(faces, patches)
    degree = np.bincount(pairs[on_curve].ravel(), minlength=faces.max() + 1)
    pairs = both_ways(pairs)
    return pairs[np.tile(on_curve, 2) | (degree[pairs[:, 0]] == 0)], degree


class _Reference:
    """The smooth fine surface, onto which moved vertices return."""

    def __init__(self, points: Array, faces: Array, patches: Array) -> None:
        self.centres, self.normals = points[faces].mean(1), unit(area_vectors(points, faces))
        self.tree = cKDTree(np.c_[self.centres, patches * 100.0])

    def project(self, points: Array, patches: Array) -> Array:
        nearest = self.tree.query(np.c_[points, patches * 100.0])[1]
        normals = self.normals[nearest]
        return points - normals * ((points - self.centres[nearest]) * normals).sum(1, keepdims=True)


def _relax(points: Array, faces: Array, patches: Array, reference: _Reference) -> Array:
    pairs, degree = smoothing_neighbours(faces, patches)
    average = neighbour_mean(pairs, len(points))
    patch = np.zeros(len(points), int)
    patch[faces] = patches[:, None]
    inner, along = degree == 0, degree == 2
    ends = pairs[along[pairs[:, 0]]]
    ends = ends[np.argsort(ends[:, 0], kind="stable"), 1].reshape(-1, 2)
    for _ in range(6):
        step = average @ points - points
        normals = unit(vertex_area_vectors(points, faces))[inner]
        tangents = unit(points[ends[:, 1]] - points[ends[:, 0]])
        step[inner] -= normals * (step[inner] * normals).sum(1, keepdims=True)
        step[along] = 0.9 * tangents * (step[along] * tangents).sum(1, keepdims=True) + 0.1 * step[along]
        step[degree > 2] *= 0.2
        points = points + 0.6 * step
    points[inner] = reference.project(points[inner], patch[inner])
    return points


class Editor:
    """Collapses and flips, one edge at a time, on plain lists."""

    def __init__(self, points: Array, faces: Array, patches: Array) -> None:
        pairs, on_curve = curve_edges(faces, patches)
        self.by_length = pairs[np.argsort(np.linalg.norm(points[pairs[:, 0]] - points[pairs[:, 1]], axis=1))].tolist()
        self.degree = np.bincount(pairs[on_curve].ravel(), minlength=len(points)).tolist()
        self.points: list[list[float]] = points.tolist()
        self.faces: list[list[int]] = faces.tolist()
        self.patches = patches
        self.around: list[set[int]] = [set() for _ in self.points]
        for number, face in enumerate(self.faces):
            for vertex in face:
                self.around[vertex].add(number)

    def result(self) -> tuple[Array, Array, Array]:
        alive = sorted(set().union(*self.around))
        return *compact(np.array(self.points), np.array(self.faces)[alive]), self.patches[alive]

    def collapse_short_edges(self, shortest_mm: float, longest_mm: float) -> None:
        for a, b in self.by_length:
            length = dist(self.points[a], self.points[b])
            if length < shortest_mm and self.around[a] & self.around[b]:
                gone, kept = sorted((a, b), key=self.degree.__getitem__)
                self._collapse(gone, kept, longest_mm * (1.3 if length < 0.6 * shortest_mm else 1))

    def flip_edges(self) -> None:
        for a, b in reversed(self.by_length):
            shared = self.around[a] & self.around[b]
            if len(shared) == 2 and not self._is_curve(shared):
                self._flip(a, b, *shared)

    def _is_curve(self, shared: set[int]) -> bool:
        return len({self.patches[face] for face in shared}) > 1

    def _ring(self, vertex: int) -> set[int]:
        return {other for face in self.around[vertex] for other in self.faces[face]} - {vertex}

    def _collapse(self, gone: int, kept: int, longest_mm: float) -> None:
        shared = self.around[gone] & self.around[kept]
        if self.degree[gone] > 2 or (self.degree[gone] and not self._is_curve(shared)):
            return
        ring, other_ring = self._ring(gone), self._ring(kept)
        if len(ring & other_ring) != len(shared):  # the link condition: the topology would change
            return
        place = self.points[kept]
        if self.degree[gone] == self.degree[kept]:
            place = [(p + q) / 2 for p, q in zip(place, self.points[gone], strict=True)]
            ring |= other_ring
        if any(dist(place, self.points[other]) > longest_mm for other in ring):
            return
        for face in (self.around[gone] | self.around[kept]) - shared:
            after = [place if vertex in (gone, kept) else self.points[vertex] for vertex in self.faces[face]]
            if _cosine([self.points[vertex] for vertex in self.faces[face]], after) < 0.5:
                return
        for face in shared:
            for vertex in self.faces[face]:
                self.around[vertex].discard(face)
        for face in self.around[gone]:
            self.faces[face][self.faces[face].index(gone)] = kept
        self.around[kept] |= self.around[gone]
        self.around[gone] = set()
        self.points[kept] = place

    def _flip(self, a: int, b: int, left: int, right: int) -> None:
        """Turn the edge if that makes the two triangles Delaunay, and keeps them facing as they did."""
        if self.faces[left][self.faces[left].index(b) - 1] != a:
            left, right = right, left
        c, d = (sum(self.faces[face]) - a - b for face in (left, right))
        pa, pb, pc, pd = (self.points[vertex] for vertex in (a, b, c, d))
        if _corner_cosine(pc, pa, pb) + _corner_cosine(pd, pa, pb) > -1e-6 or self.around[c] & self.around[d]:
            return
        if _cosine([pa, pd, pc], [pb, pc, pd]) < 0.5:
            return
        self.faces[left], self.faces[right] = [a, d, c], [b, c, d]
        self.around[a].discard(right)
        self.around[b].discard(left)
        self.around[c].add(right)
        self.around[d].add(left)


def _corner_cosine(corner: list[float], p: list[float], q: list[float]) -> float:
    u, v = dist(corner, p), dist(corner, q)
    return (u * u + v * v - dist(p, q) ** 2) / (2 * u * v + 1e-12)


def _cosine(first: list[list[float]], second: list[list[float]]) -> float:
    """The cosine between the normals of two triangles."""
    m, n = _normal(*first), _normal(*second)
    return (m[0] * n[0] + m[1] * n[1] + m[2] * n[2]) / (dist(m, (0, 0, 0)) * dist(n, (0, 0, 0)) + 1e-12)


def _normal(a: list[float], b: list[float], c: list[float]) -> tuple[float, float, float]:
    ux, uy, uz, vx, vy, vz = b[0] - a[0], b[1] - a[1], b[2] - a[2], c[0] - a[0], c[1] - a[1], c[2] - a[2]
    return uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
