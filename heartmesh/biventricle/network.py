"""The paper's point completion network: two PointNet stages, a coarse decoder and a folding block."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from heartmesh.biventricle.constraints import match
from heartmesh.biventricle.parts import Parts
from heartmesh.core.contours import LV_OUTLINE, LV_POOL, RV_POOL, Contours
from heartmesh.core.volume import Array
from heartmesh.geometry.fields import tensor
from heartmesh.geometry.surfaces import area_vectors, unit, vertex_area_vectors

FEATURES = 12
_CLASS_KINDS = (LV_POOL, LV_OUTLINE, RV_POOL)
_PLACE_UNIT_MM, _OFFSET_UNIT_MM, _SITE_MM = 25.0, 3.0, 7.0


@dataclass(frozen=True)
class NetworkSizes:
    width: int
    coarse: int
    patch: int
    sites: int


def class_surfaces(parts: Parts) -> tuple[Array, Array, Array]:
    """The triangles of classes 1, 2 and 3: lv_endo, lv_epi and rv_endo."""
    return parts.lv, parts.epicardium, parts.rv


def features(parts: Parts, contours: Contours) -> Array:
    """For each point in the canonical pose: its place, its class, and the mean shape's normal and offset from it."""
    contours = contours.of(*LV_POOL, *LV_OUTLINE, *RV_POOL)
    feet = match(parts, parts.mean, contours)
    classes = np.stack([np.isin(contours.kinds, kinds) for kinds in _CLASS_KINDS], axis=1)
    place, offset = contours.points - parts.mean.mean(0), contours.points - feet.on(parts.mean)
    return np.c_[place / _PLACE_UNIT_MM, classes, feet.normals, offset / _OFFSET_UNIT_MM].astype(np.float32)


def _mlp(*widths: int, starts_at_zero: bool = False) -> nn.Sequential:
    layers = [nn.Linear(a, b) for a, b in pairwise(widths)]
    for parameter in layers[-1].parameters() if starts_at_zero else ():
        nn.init.zeros_(parameter)
    return nn.Sequential(*[module for layer in layers for module in (layer, nn.SiLU())][:-1])


class _Encoder(nn.Module):
    """Two PointNet stages. The second also averages each point's offset from the mean shape around fixed `sites`.

    Misalignment is noise that must be averaged out, which a maximum cannot do, and which those local means do at once.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = _mlp(FEATURES, width // 2, width), _mlp(width, width, width + 2)
        self.context, self.norm = nn.Linear(2 * width, width), nn.LayerNorm(2 * width)

    def forward(self, points: Tensor, sites: Tensor) -> Tensor:
        local = self.first(points)
        local = self.second(local + self.context(_pool(local))[:, None]).float()
        place, classes, normal, offset = points.split(3, dim=2)
        feet = torch.cat([place - offset * _OFFSET_UNIT_MM / _PLACE_UNIT_MM, classes], dim=2)
        nearness = (-torch.cdist(feet, sites).square().clamp(max=2) * (_PLACE_UNIT_MM / _SITE_MM) ** 2 / 2).exp()
        weights, across = 2 * local[..., :1].sigmoid(), (offset * normal).sum(2, keepdim=True) + local[..., 1:2]
        total, count = (nearness.transpose(1, 2).float() @ torch.cat([weights * across, weights], dim=2)).unbind(2)
        return torch.cat([self.norm(_pool(local[..., 2:])), total / (count + 0.3), 1 / (count + 1) - 0.3], dim=1)


def _pool(values: Tensor) -> Tensor:
    return torch.cat([0.1 * values.amax(1), values.mean(1)], dim=1)


class _Decoder(nn.Module):
    """Each coarse point's offset: a perceptron, beside a linear path of low rank."""

    def __init__(self, code: int, width: int, coarse: int) -> None:
        super().__init__()
        self.direct, self.deep = nn.Linear(code, 2 * width), _mlp(code, 4 * width, 2 * width)
        self.offsets = _mlp(2 * width, 3 * coarse, starts_at_zero=True)

    def forward(self, code: Tensor) -> Tensor:
        return self.offsets(self.direct(code) + self.deep(code)).float().reshape(len(code), -1, 3)


class _Folding(nn.Module):
    """Bends a flat patch around each coarse point."""

    def __init__(self, code: int, coarse: int, patch: int, width: int = 24) -> None:
        super().__init__()
        self.of_code, self.of_point = nn.Linear(code, width), nn.Linear(3, width)
        self.of_anchor, self.of_cell = (
            nn.Parameter(torch.randn(coarse, 1, width)),
            nn.Parameter(torch.randn(patch**2, width)),
        )
        self.rest = _mlp(width, width, 3, starts_at_zero=True)

    def forward(self, code: Tensor, offsets: Tensor) -> Tensor:
        hidden = (self.of_code(code)[:, None] + self.of_point(offsets))[:, :, None]
        return self.rest(((hidden + self.of_anchor) * self.of_cell).relu())


class CompletionNetwork(nn.Module):
    """Coarse points start at `anchors`, vertices spread over the mean shape, so each keeps its surface class."""

    anchors: Tensor
    classes: Tensor
    start: Tensor
    patches: Tensor
    sites: Tensor

    def __init__(self, sizes: NetworkSizes) -> None:
        super().__init__()
        self.sizes, self.encoder = sizes, _Encoder(sizes.width)
        code = 2 * sizes.width + 2 * sizes.sites
        self.decoder = _Decoder(code, sizes.width, sizes.coarse)
        self.register_buffer("sites", torch.zeros(sizes.sites, 6))
        self.folding = _Folding(code, sizes.coarse, sizes.patch)
        for name in ("anchors", "classes"):
            self.register_buffer(name, torch.zeros(sizes.coarse, dtype=torch.int64))
        self.register_buffer("start", torch.zeros(sizes.coarse, 3))
        self.register_buffer("patches", torch.zeros(sizes.coarse, sizes.patch**2, 3))

    @staticmethod
    def untrained(sizes: NetworkSizes, parts: Parts) -> "CompletionNetwork":
        network, surfaces = CompletionNetwork(sizes), class_surfaces(parts)
        areas = np.array([np.linalg.norm(area_vectors(parts.mean, faces), axis=1).sum() for faces in surfaces])
        counts = np.diff(np.rint(np.cumsum([0, *areas]) / areas.sum() * sizes.coarse).astype(int))
        anchors = [_spread(parts.mean, np.unique(faces), count) for faces, count in zip(surfaces, counts, strict=True)]
        normals = np.vstack([vertex_area_vectors(parts.mean, f)[a] for f, a in zip(surfaces, anchors, strict=True)])
        cells = (np.indices((sizes.patch,) * 2).reshape(2, -1).T + 0.5) / sizes.patch - 0.5
        network.anchors[:], network.classes[:] = (
            torch.tensor(a) for a in (np.concatenate(anchors), np.repeat([1, 2, 3], counts))
        )
        network.start[:] = tensor(parts.mean)[network.anchors]
        network.patches[:] = tensor(
            (areas.sum() / sizes.coarse) ** 0.5 * cells @ np.linalg.svd(unit(normals)[:, None])[2][:, 1:]
        )
        places = (network.start - tensor(parts.mean.mean(0))) / _PLACE_UNIT_MM
        everywhere = torch.cat([places, torch.eye(3)[network.classes - 1]], dim=1).numpy()
        network.sites[:] = tensor(everywhere[_spread(everywhere, np.arange(sizes.coarse), sizes.sites)])
        return network

    def forward(self, points: Tensor, folded: int = 1) -> tuple[Tensor, Tensor]:
        """From (batch, n, FEATURES): coarse clouds (batch, coarse, 3), and dense ones (folded, coarse, patch^2, 3)."""
        code = self.encoder(points, self.sites)
        offsets = self.decoder(code)
        coarse = self.start + offsets
        bends = self.folding(code[:folded], offsets[:folded] / _OFFSET_UNIT_MM).float()
        return coarse, coarse[:folded, :, None] + self.patches + bends


def _spread(points: Array, among: Array, count: int) -> Array:
    """Farthest-point sampling."""
    distance, chosen = np.full(len(among), np.inf), []
    for _ in range(count):
        chosen.append(among[distance.argmax()])
        distance = np.minimum(distance, ((points[among] - points[chosen[-1]]) ** 2).sum(1))
    return np.array(chosen)
