"""Measurements on triangle meshes."""

import numpy as np
from scipy import sparse

from heartmesh.core.volume import Array, affine_matrix


def unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.sqrt(np.einsum("...d,...d->...", vectors, vectors)), 1e-12)[..., None]


def cross(u: Array, v: Array) -> Array:
    """`np.cross` without its overhead, which is most of its cost on a few thousand rows."""
    x, y, z, a, b, c = u[..., 0], u[..., 1], u[..., 2], v[..., 0], v[..., 1], v[..., 2]
    return np.stack([y * c - z * b, z * a - x * c, x * b - y * a], axis=-1)


def area_vectors(points: Array, faces: Array) -> Array:
    """Each triangle's normal, with its area as length."""
    a, b, c = points.take(faces.T, axis=0)
    return cross(b - a, c - a) / 2


def vertex_area_vectors(points: Array, faces: Array) -> Array:
    """Each vertex's normal, with about a third of its triangles' area as length."""
    vectors = np.repeat(area_vectors(points, faces) / 3, 3, axis=0)
    return np.stack([np.bincount(faces.ravel(), column, len(points)) for column in vectors.T], axis=1)


def edges(faces: Array) -> tuple[Array, Array]:
    """The distinct edges, and for each triangle the numbers of its three: corner 0 to 1, 1 to 2, 2 to 0."""
    start, end = faces.astype(np.int64).ravel(), np.roll(faces, -1, axis=1).ravel()
    count = int(faces.max()) + 1
    keys, numbers = np.unique(np.minimum(start, end) * count + np.maximum(start, end), return_inverse=True)
    return np.stack(np.divmod(keys, count), axis=1), numbers.reshape(-1, 3)


def open_edge_count(faces: Array) -> int:
    return int((np.bincount(edges(faces)[1].ravel()) == 1).sum())


def is_closed_manifold(faces: Array) -> bool:
    """Whether every edge has two triangles, which run along it in opposite directions."""
    numbers = edges(faces)[1].ravel()
    direction = np.sign(faces - np.roll(faces, -1, axis=1)).ravel()
    return bool((np.bincount(numbers) == 2).all() and not np.bincount(numbers, direction).any())


def neighbour_mean(pairs: Array, count: int) -> sparse.csr_array:
    """The matrix that averages, for each vertex `pairs[:, 0]`, its neighbours `pairs[:, 1]`."""
    degree = np.bincount(pairs[:, 0], minlength=count)
    return sparse.csr_array((1 / degree[pairs[:, 0]], tuple(pairs.T)), shape=(count, count))


def both_ways(pairs: Array) -> Array:
    return np.vstack([pairs, pairs[:, ::-1]])


def smallest_angles_degrees(points: Array, faces: Array) -> Array:
    sides = unit(points[np.roll(faces, -1, axis=1)] - points[faces])
    cosines = -np.einsum("ncd,ncd->nc", sides, np.roll(sides, 1, axis=1))
    return np.degrees(np.arccos(np.clip(cosines.max(1), -1, 1)))


def centroid(points: Array, faces: Array) -> Array:
    """The centre of the volume that a closed surface encloses."""
    a, b, c = points[faces.T]
    return np.average((a + b + c) / 4, axis=0, weights=np.einsum("nd,nd->n", a, np.cross(b, c)))


def similarity(source: Array, target: Array, weights: Array | None = None) -> Array:
    """The least-squares rotation, uniform scale and shift from `source` to `target`. It never mirrors."""
    weights = np.ones(len(source)) if weights is None else weights
    source_centre, target_centre = (np.average(points, axis=0, weights=weights) for points in (source, target))
    source, target = source - source_centre, target - target_centre
    left, singular, right = np.linalg.svd((target * weights[:, None]).T @ source)
    signs = np.array([1, 1, np.sign(np.linalg.det(left @ right))])
    linear = (left * signs) @ right * (singular @ signs) / (weights @ (source**2).sum(1))
    return affine_matrix(linear, target_centre - linear @ source_centre)


def scale_of(matrix: Array) -> float:
    """The mean factor by which a 4x4 matrix stretches lengths."""
    return float(np.cbrt(abs(np.linalg.det(matrix[:3, :3]))))


def turn_degrees(pose: Array) -> float:
    """The angle of a similarity's rotation."""
    return float(np.degrees(np.arccos(np.clip((np.trace(pose[:3, :3]) / scale_of(pose) - 1) / 2, -1, 1))))
