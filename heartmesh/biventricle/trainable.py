"""The point completion network's weights as a torch module, to train them. `network.complete` applies them."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from heartmesh.biventricle.network import FEATURES, PLACE_UNIT_MM, NetworkSizes, Operations, class_surfaces, complete
from heartmesh.biventricle.parts import Parts
from heartmesh.core.volume import Array
from heartmesh.geometry.fields import tensor
from heartmesh.geometry.surfaces import area_vectors, unit, vertex_area_vectors

_TORCH = Operations(torch, functional.linear, functional.silu, torch.cdist, Tensor.float)


def _mlp(*widths: int, starts_at_zero: bool = False) -> nn.Sequential:
    layers = [nn.Linear(a, b) for a, b in pairwise(widths)]
    for parameter in layers[-1].parameters() if starts_at_zero else ():
        nn.init.zeros_(parameter)
    return nn.Sequential(*[module for layer in layers for module in (layer, nn.SiLU())][:-1])


class _Encoder(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = _mlp(FEATURES, width // 2, width), _mlp(width, width, width + 2)
        self.context, self.norm = nn.Linear(2 * width, width), nn.LayerNorm(2 * width)


class _Decoder(nn.Module):
    def __init__(self, code: int, width: int, coarse: int) -> None:
        super().__init__()
        self.direct, self.deep = nn.Linear(code, 2 * width), _mlp(code, 4 * width, 2 * width)
        self.offsets = _mlp(2 * width, 3 * coarse, starts_at_zero=True)


class _Folding(nn.Module):
    def __init__(self, code: int, coarse: int, patch: int, width: int = 24) -> None:
        super().__init__()
        self.of_code, self.of_point = nn.Linear(code, width), nn.Linear(3, width)
        self.of_anchor, self.of_cell = (
            nn.Parameter(torch.randn(coarse, 1, width)),
            nn.Parameter(torch.randn(patch**2, width)),
        )
        self.rest = _mlp(width, width, 3, starts_at_zero=True)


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
    def of(sizes: NetworkSizes, weights: dict[str, Array]) -> "CompletionNetwork":
        network = CompletionNetwork(sizes)
        network.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
        return network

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
        places = (network.start - tensor(parts.mean.mean(0))) / PLACE_UNIT_MM
        everywhere = torch.cat([places, torch.eye(3)[network.classes - 1]], dim=1).numpy()
        network.sites[:] = tensor(everywhere[_spread(everywhere, np.arange(sizes.coarse), sizes.sites)])
        return network

    def forward(self, points: Tensor, folded: int = 1) -> tuple[Tensor, Tensor]:
        return complete(self.state_dict(keep_vars=True), points, folded, _TORCH)

    def arrays(self) -> dict[str, Array]:
        return {name: value.cpu().numpy() for name, value in self.state_dict().items()}


def _spread(points: Array, among: Array, count: int) -> Array:
    """Farthest-point sampling."""
    distance, chosen = np.full(len(among), np.inf), []
    for _ in range(count):
        chosen.append(among[distance.argmax()])
        distance = np.minimum(distance, ((points[among] - points[chosen[-1]]) ** 2).sum(1))
    return np.array(chosen)
