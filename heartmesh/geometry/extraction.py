"""A label map to the conforming triangles between its regions."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy import ndimage

from heartmesh.core.volume import Array, Volume, transform

_CORNERS = list(product((0, 1), repeat=3))


def _pinched_patterns() -> Array:
    """For each of the 256 ways to fill a 2x2x2 block: whether it, or its complement, meets only at an edge or point."""
    blocks = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(bool).reshape(256, 2, 2, 2)
    return np.array([max(ndimage.label(block)[1], ndimage.label(~block)[1]) > 1 for block in blocks])


def pinches(mask: Array) -> Array:
    """The 2x2x2 blocks, by lowest corner, in which the boundary of `mask` is not a manifold."""
    code = np.zeros(np.array(mask.shape) - 1, np.uint8)
    for bit, view in enumerate(block_views(mask)):
        code |= view.astype(np.uint8) << bit
    return _PINCHED[code]


_PINCHED = _pinched_patterns()


def block_views(array: Array) -> Iterator[Array]:
    """Eight views, one for each corner of all 2x2x2 blocks."""
    for corner in _CORNERS:
        yield array[tuple(slice(c, n - 1 + c) for c, n in zip(corner, array.shape, strict=True))]


def voxel_faces(labels: Volume) -> tuple[Array, Array, Array]:
    """Points, triangles and their two sides (see `Complex`) for every voxel face between different labels."""
    array = np.pad(labels.array, 1)
    quads, sides = [], []
    for axis in range(3):
        along, u, v = np.roll(np.eye(3, dtype=int), -axis, axis=0)
        first = np.argwhere(array != np.roll(array, -1, axis))
        sides.append(np.stack([array[tuple(first.T)], array[tuple((first + along).T)]], axis=1))
        corners = (first + along)[:, None] + np.array([0 * u, u, u + v, v])
        quads.append(np.ravel_multi_index(tuple(corners.transpose(2, 0, 1)), array.shape))
    used, numbers = np.unique(np.vstack(quads), return_inverse=True)
    points = transform(labels.affine, np.stack(np.unravel_index(used, array.shape), axis=1) - 1.5)
    faces = numbers.reshape(-1, 4)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    pairs = np.repeat(np.vstack(sides).astype(int), 2, axis=0)
    # One order for each interface: the lower region first, and the outside last.
    swap = (pairs[:, 0] == 0) | ((pairs[:, 0] > pairs[:, 1]) & (pairs[:, 1] > 0))
    turn = swap != (np.linalg.det(labels.affine) < 0)
    return points, np.where(turn[:, None], faces[:, ::-1], faces), np.where(swap[:, None], pairs[:, ::-1], pairs)
