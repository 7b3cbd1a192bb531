"""Shapes with known answers."""

import numpy as np
from scipy.spatial import ConvexHull

from heartmesh.core.mesh import Complex
from heartmesh.geometry.surfaces import area_vectors


def sphere(count=400, radius=1.0):
    """Evenly spread points on a sphere, and outward triangles."""
    height, turn = np.linspace(-1, 1, 2 * count + 1)[1::2], np.arange(count) * np.pi * (3 - 5**0.5)
    points = np.c_[(np.sqrt(1 - height**2) * [np.cos(turn), np.sin(turn)]).T, height]
    faces = ConvexHull(points).simplices.astype(np.int64)
    inward = (area_vectors(points, faces) * points[faces[:, 0]]).sum(1) < 0
    faces[inward] = faces[inward, ::-1]
    return radius * points, faces


def nested_spheres(inner, outer, count=1500):
    """Region 2 inside a shell of region 1."""
    points, faces = sphere(count)
    sides = np.repeat([[2, 1], [1, 0]], len(faces), axis=0)
    both = np.vstack([faces, faces + count])
    return Complex(np.vstack([inner * points, outer * points]), both, sides, sides[:, 0], {1: "outer", 2: "inner"})
