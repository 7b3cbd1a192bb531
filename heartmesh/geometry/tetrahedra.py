"""Measurements on tetrahedra, and fields over them. A positive one has corner 3 above the triangle 0, 1, 2."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg

from heartmesh.core.threads import threaded
from heartmesh.core.volume import Array
from heartmesh.geometry.surfaces import cross

EDGES = np.array([(0, 1), (0, 2), (0, 3), (1, 2), (1, 3), (2, 3)])
EDGES_AT_CORNER = np.array([(0, 1, 2), (0, 3, 4), (1, 3, 5), (2, 4, 5)])
SIDES = np.array([(1, 2, 3), (0, 3, 2), (0, 1, 3), (0, 2, 1)])
"""The outward triangle opposite each corner."""


def volumes(nodes: Array, tetrahedra: Array) -> Array:
    a, b, c, d = nodes.take(tetrahedra.T, axis=0)
    return np.einsum("nd,nd->n", cross(b - a, c - a), d - a) / 6


def scaled_jacobians(nodes: Array, tetrahedra: Array) -> Array:
    """As VTK defines it: 1 for a regular tetrahedron, 0 for a flat one, and negative for an inverted one."""
    corners = nodes.take(tetrahedra.T, axis=0)
    vectors = corners[EDGES[:, 1]] - corners[EDGES[:, 0]]
    largest = np.einsum("end,end->en", vectors, vectors)[EDGES_AT_CORNER].prod(1).max(0)
    return np.einsum("nd,nd->n", cross(vectors[0], vectors[1]), vectors[2]) / np.sqrt(largest / 2 + 1e-60)


def made_positive(nodes: Array, tetrahedra: Array) -> Array:
    return np.where(volumes(nodes, tetrahedra)[:, None] < 0, tetrahedra[:, [0, 2, 1, 3]], tetrahedra)


def triangle_keys(triangles: Array) -> Array:
    """A number that is the same for the same three nodes in any order. It holds for two million nodes."""
    a, b, c = triangles.astype(np.int64).T
    low, high = np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)
    return low << 42 | (a + b + c - low - high) << 21 | high


def all_triangles(tetrahedra: Array) -> tuple[Array, Array]:
    """Each triangle once, in the order of its key, and the tetrahedra behind and in front of it, or -1 for none."""
    triangles = tetrahedra[:, SIDES].reshape(-1, 3)
    keys = triangle_keys(triangles)
    order = np.argsort(keys, kind="stable")
    first = np.flatnonzero(np.diff(keys[order], prepend=-1))
    is_shared = np.diff(first, append=len(keys)) > 1
    in_front = np.where(is_shared, order[first + is_shared] // 4, -1)
    return triangles[order[first]], np.stack([order[first] // 4, in_front], axis=1)


def shape_gradients(nodes: Array, tetrahedra: Array) -> Array:
    """The gradients of the four linear shape functions, of shape (n, 4, 3)."""
    a, b, c = nodes.take(tetrahedra[:, SIDES].transpose(2, 0, 1), axis=0)
    return cross(c - a, b - a) / (6 * volumes(nodes, tetrahedra))[:, None, None]


def laplacian(gradients: Array, tetrahedra: Array, weights: Array) -> sparse.csr_array:
    """The finite-element matrix of Laplace's equation, from `shape_gradients`, if the weights are the volumes."""
    rows = np.arange(3 * len(tetrahedra)).reshape(-1, 1, 3).repeat(4, axis=1)
    values = gradients * np.sqrt(weights)[:, None, None]
    root = sparse.csr_array((values.ravel(), (rows.ravel(), tetrahedra.repeat(3))))
    return sparse.csr_array(root.T @ root)


def harmonic(stiffness: sparse.csr_array, known: Array, values: Array, sweeps: int = 3000) -> Array:
    """The fields of least energy, of shape (nodes, fields), that take `values` at the nodes numbered in `known`."""
    fields = np.zeros((stiffness.shape[0], values.shape[1]))
    fields[known] = values
    free = np.setdiff1d(np.arange(len(fields)), known)
    rows = stiffness[free]
    inner, loads = rows[:, free], -(rows @ fields)
    jacobi = sparse.diags(1 / inner.diagonal())
    fields[free] = np.transpose(threaded(lambda load: cg(inner, load, M=jacobi, maxiter=sweeps, atol=0)[0], loads.T))
    return fields
