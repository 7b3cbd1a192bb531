"""The paper's loss terms, on tensors."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial import cKDTree
from torch import Tensor
from torch.nn.functional import cosine_similarity, normalize

from heartmesh.core.volume import Array
from heartmesh.geometry.surfaces import both_ways, edges


def nearest(points: Tensor, others: Tensor, norm: int) -> Tensor:
    """For each point, the number of the nearest of `others` in the L1 or L2 norm."""
    points, others = points.detach(), others.detach()
    if points.is_cuda:
        return torch.cat([torch.cdist(part, others, p=norm).argmin(1) for part in points.split(2048)])
    return torch.from_numpy(cKDTree(others.numpy(), balanced_tree=False).query(points.numpy(), p=norm)[1])


def chamfer(a: Tensor, b: Tensor) -> Tensor:
    """Equation 3: the mean L1 distance to the nearest point, summed over both directions."""
    there, back = ((p - q[nearest(p, q, 1)]).abs().sum(1).mean() for p, q in ((a, b), (b, a)))
    return there + back


def normal_consistency(a: Tensor, a_normals: Tensor, b: Tensor, b_normals: Tensor) -> Tensor:
    """Equation 4, averaged over both directions. It is signed: opposite normals cost 2."""
    there = (a_normals * b_normals[nearest(a, b, 2)]).sum(1).mean()
    back = (b_normals * a_normals[nearest(b, a, 2)]).sum(1).mean()
    return 1 - (there + back) / 2


def collapse(log_ratio: Tensor) -> Tensor:
    """Equation 5, from the integral of the divergence: the mean of size before over size after, clipped at e^3.

    Given the log of the area ratio, which is the integral of equation 6, it is the area loss.
    """
    return torch.exp((-log_ratio).clamp(max=3)).mean()


def face_vectors(corners: Tensor) -> Tensor:
    """The normals of triangles of shape (n, 3, 3), with their areas as lengths."""
    a, b, c = corners.unbind(1)
    return torch.linalg.cross(b - a, c - a) / 2


def vertex_normals(points: Tensor, faces: Tensor) -> Tensor:
    vectors = face_vectors(points[faces]).repeat_interleave(3, dim=0)
    return normalize(torch.zeros_like(points).index_add(0, faces.flatten(), vectors), dim=1)


@dataclass(frozen=True)
class Regularisers:
    """The three smoothness terms of one closed surface."""

    faces: Tensor
    edges: Tensor
    neighbours: Tensor
    face_pairs: Tensor

    @staticmethod
    def of(faces: Array, device: torch.device | str = "cpu") -> "Regularisers":
        pairs, numbers = edges(faces)
        face_pairs = (np.argsort(numbers.ravel(), kind="stable") // 3).reshape(-1, 2)
        return Regularisers(*(torch.tensor(a, device=device) for a in (faces, pairs, both_ways(pairs), face_pairs)))

    def edge(self, points: Tensor) -> Tensor:
        """The mean squared edge length."""
        return (points[self.edges[:, 0]] - points[self.edges[:, 1]]).square().sum(1).mean()

    def face_normal(self, points: Tensor) -> Tensor:
        """One minus the mean cosine between neighbouring triangles."""
        normals = normalize(face_vectors(points[self.faces]), dim=1)
        return 1 - cosine_similarity(normals[self.face_pairs[:, 0]], normals[self.face_pairs[:, 1]]).mean()

    def laplacian(self, points: Tensor) -> Tensor:
        """The mean distance from a vertex to the centre of its neighbours."""
        owner, other = self.neighbours.T
        centres = torch.zeros_like(points).index_add(0, owner, points[other]) / torch.bincount(owner)[:, None]
        return (centres - points).norm(dim=1).mean()
