"""Raising the worst scaled Jacobians by moving nodes. The connectivity stays as it is.

The energy is the squared shortfall of each tetrahedron's scaled Jacobian from a goal. It is defined for inverted ones
too, and is zero for good ones, so only the nodes around bad ones move. Nodes on a surface hang on springs, which are
stiff across it and soft along it: they slide, and the shape stays.
"""

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from heartmesh.core.volume import Array
from heartmesh.geometry.surfaces import area_vectors, unit
from heartmesh.geometry.tetrahedra import EDGES, EDGES_AT_CORNER, scaled_jacobians

_ACROSS, _ALONG = 3.0, 0.01
_FLOOR, _FLOOR_WEIGHT = 0.1, 30.0
_CHUNK = 8192  # tetrahedra whose arrays fit in the processor's cache
_AT_CORNER = np.eye(6)[EDGES_AT_CORNER].sum(1)
_EDGE_ENDS = np.eye(4)[EDGES[:, 1]] - np.eye(4)[EDGES[:, 0]]


def surface_springs(nodes: Array, faces: Array) -> Array:
    """Each node's 3x3 stiffness. Where triangles meet at a crease, it is soft only along the crease."""
    normals = unit(area_vectors(nodes, faces))
    each = _ACROSS * normals[:, :, None] * normals[:, None] + _ALONG * np.eye(3)
    owners = sparse.csr_array(
        (np.ones(faces.size), (faces.ravel(), np.arange(faces.size) // 3)), (len(nodes), len(faces))
    )
    return (owners @ each.reshape(-1, 9)).reshape(-1, 3, 3) / 6


def smoothed(
    nodes: Array,
    tetrahedra: Array,
    movable: Array,
    rest: Array,
    springs: Array,
    goal: float,
    iterations: int,
    floor_weight: float = _FLOOR_WEIGHT,
    knee: float = 2.0,
) -> Array:
    """Move the `movable` nodes, a mask, towards scaled Jacobians of `goal`. `springs` draw them to `rest`.

    A shortfall beyond `knee` pulls no harder. A small knee lets many reach the goal at the cost of a few.
    """
    free, near = np.flatnonzero(movable), tetrahedra[movable[tetrahedra].any(1)]
    if not len(free):
        return nodes
    lengths = np.linalg.norm(nodes[near] - nodes[near[:, [1, 2, 3, 0]]], axis=2).mean(1)
    size = (np.bincount(near.ravel(), lengths.repeat(4))[free] / np.bincount(near.ravel())[free])[:, None]
    start, stiffness, xyz = (nodes[free] - rest[free]) / size, springs[free], nodes.T.copy()
    corners = [np.ascontiguousarray(near[first : first + _CHUNK].T) for first in range(0, len(near), _CHUNK)]
    every_corner = np.concatenate([each.ravel() for each in corners])

    def energy(flat: Array) -> tuple[float, Array]:
        stretch = flat.reshape(-1, 3)
        xyz[:, free] = (rest[free] + size * stretch).T
        parts = [_shortfall(xyz.take(each, axis=1), goal, floor_weight, knee) for each in corners]
        forces = np.concatenate([slope.reshape(3, -1) for _, slope in parts], axis=1)
        slope = np.stack([np.bincount(every_corner, row, len(nodes))[free] for row in forces], axis=1)
        tension = np.einsum("nij,nj->ni", stiffness, stretch)
        return sum(value for value, _ in parts) + float((tension * stretch).sum()), (size * slope + 2 * tension).ravel()

    options = {"maxiter": iterations, "maxfun": 2 * iterations, "maxcor": 5}
    result = nodes.copy()
    result[free] = rest[free] + size * minimize(
        energy, start.ravel(), jac=True, method="L-BFGS-B", options=options
    ).x.reshape(-1, 3)
    return result


def _shortfall(corners: Array, goal: float, floor_weight: float, knee: float) -> tuple[float, Array]:
    """The energy of tetrahedra of shape (3, 4, n), and its gradient. The largest corner is a smooth maximum."""
    vectors = corners[:, EDGES[:, 1]] - corners[:, EDGES[:, 0]]
    squares = np.einsum("den,den->en", vectors, vectors) + 1e-12
    powers = squares[EDGES_AT_CORNER].prod(1)
    powers *= powers
    powers *= powers
    total = powers.sum(0)
    scale = 2**0.5 / np.sqrt(np.sqrt(np.sqrt(total)))
    quality = scale * np.einsum("dn,dn->n", vectors[:, 0], _cross(vectors[:, 1], vectors[:, 2]))
    poor = np.flatnonzero(quality < goal)
    vectors, quality, slope = vectors.take(poor, axis=2), quality[poor], np.zeros(corners.shape)
    short, under = goal - quality, np.maximum(_FLOOR - quality, 0)
    pull = np.minimum(short, knee)
    rate = -2 * (pull + floor_weight * under)
    by_edge = vectors * (-rate * quality / total[poor] * (_AT_CORNER.T @ powers[:, poor]) / squares[:, poor])
    by_edge[:, :3] += rate * scale[poor] * _cross(vectors[:, [1, 2, 0]], vectors[:, [2, 0, 1]])
    slope[..., poor] = _EDGE_ENDS.T @ by_edge
    return float(pull @ (2 * short - pull) + floor_weight * under @ under), slope


def _cross(u: Array, v: Array) -> Array:
    return np.stack([u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]])


def around_poor(nodes: Array, tetrahedra: Array, limit: float, rings: int) -> Array:
    """The mask of the nodes within `rings` edges of a tetrahedron whose scaled Jacobian is under `limit`."""
    chosen, mask = scaled_jacobians(nodes, tetrahedra) < limit, np.zeros(len(nodes), bool)
    for _ in range(rings + 1):
        mask[tetrahedra[chosen]] = True
        chosen = np.asarray(mask[tetrahedra].any(1))
    return mask
