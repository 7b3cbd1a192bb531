"""Splitting the edges of triangles and of tetrahedra at their middles, so that neighbours still conform."""

import numpy as np

from heartmesh.core.volume import Array
from heartmesh.geometry.surfaces import edges
from heartmesh.geometry.tetrahedra import EDGES


def split_edges(points: Array, faces: Array, chosen: Array) -> tuple[Array, Array, Array]:
    """Points, triangles, and the triangle that each came from. `chosen` is a mask over `edges(faces)`."""
    pairs, numbers = edges(faces)
    middles = np.where(chosen, len(points) + np.cumsum(chosen) - 1, -1)[numbers]
    counts, pieces, parents = (middles >= 0).sum(1), [], []
    # Corners are 0 to 2 and middles 3 to 5, once the triangle is turned so that its odd edge is first.
    for count, pattern in enumerate(
        (
            [(0, 1, 2)],
            [(0, 3, 2), (3, 1, 2)],
            [(0, 1, 4), (0, 4, 5), (5, 4, 2)],
            [(0, 3, 5), (3, 1, 4), (5, 4, 2), (3, 4, 5)],
        )
    ):
        rows = np.flatnonzero(counts == count)[:, None]
        turned = (((middles[rows[:, 0]] >= 0) == (count == 1)).argmax(1)[:, None] + np.arange(3)) % 3
        pieces.append(np.c_[faces[rows, turned], middles[rows, turned]][:, pattern].reshape(-1, 3))
        parents.append(rows.repeat(len(pattern)))
    return np.vstack([points, points[pairs[chosen]].mean(1)]), np.vstack(pieces), np.concatenate(parents)


def nudged(points: Array) -> Array:
    """Splits leave triangles exactly in one plane, where the intersection test is slow. This cures that."""
    return points + np.random.default_rng(0).normal(0, 1e-4, points.shape)


def split_tetrahedra(nodes: Array, tetrahedra: Array, chosen: Array, kept: Array) -> tuple[Array, Array, Array]:
    """Give the `chosen` tetrahedra a new node. Returns nodes, tetrahedra, and the one that each came from.

    The node halves the longest edge that is not among the pairs `kept`, or else lies at the centre. Where two such
    edges belong to one tetrahedron, one of them is left for another call.
    """
    ends = np.sort(tetrahedra[:, EDGES]).astype(np.int64)
    keys = ends @ (len(nodes), 1)
    lengths = np.linalg.norm(np.subtract(*nodes[ends[chosen].transpose(2, 0, 1)]), axis=2)
    lengths[np.isin(keys[chosen], np.sort(kept) @ (len(nodes), 1))] = 0
    wanted = np.where(np.isin(keys, keys[chosen, lengths.argmax(1)][lengths.any(1)]), keys, -1)
    splits = np.setdiff1d(wanted, np.append(wanted[wanted < wanted.max(1, keepdims=True)], -1))
    halved, edge = np.nonzero(np.isin(keys, splits))
    starred = chosen[~lengths.any(1)]
    middles = len(nodes) + np.searchsorted(splits, keys[halved, edge])
    centres = len(nodes) + len(splits) + np.arange(len(starred))
    whole = np.setdiff1d(np.arange(len(tetrahedra)), np.r_[halved, starred])
    parents = np.r_[halved.repeat(2), starred.repeat(4), whole]
    corners = np.r_[EDGES[edge].ravel(), np.tile(range(4), len(starred))].astype(int)
    pieces = tetrahedra[parents]
    pieces[np.arange(len(corners)), corners] = np.r_[middles.repeat(2), centres.repeat(4)]
    added = nodes[np.stack(np.divmod(splits, len(nodes)))].mean(0), nodes[tetrahedra[starred]].mean(1)
    return np.vstack([nodes, *added]), pieces, parents
