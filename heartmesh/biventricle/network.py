"""The paper's point completion network: two PointNet stages, a coarse decoder and a folding block.

It is written for numpy and torch alike, since importing torch takes longer than a whole reconstruction.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from heartmesh.biventricle.constraints import match
from heartmesh.biventricle.parts import Parts
from heartmesh.core.contours import LV_OUTLINE, LV_POOL, RV_POOL, Contours
from heartmesh.core.volume import Array

FEATURES = 12
_CLASS_KINDS = (LV_POOL, LV_OUTLINE, RV_POOL)
PLACE_UNIT_MM, _OFFSET_UNIT_MM, _SITE_MM = 25.0, 3.0, 7.0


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
    return np.c_[place / PLACE_UNIT_MM, classes, feet.normals, offset / _OFFSET_UNIT_MM].astype(np.float32)


@dataclass(frozen=True)
class Operations:
    """What numpy and torch spell differently. `exact` brings a value back from bfloat16."""

    xp: ModuleType
    linear: Callable[..., Any]
    silu: Callable[..., Any]
    distances: Callable[..., Any]
    exact: Callable[..., Any]


_NUMPY = Operations(
    np,
    linear=lambda x, weight, bias: x @ weight.T + bias,
    silu=lambda x: x * (0.5 + 0.5 * np.tanh(x / 2)),
    distances=lambda batch, sites: np.array([cdist(points, sites) for points in batch], np.float32),
    exact=lambda x: x,
)


def complete(weights: Mapping[str, Any], points: Any, folded: int = 1, ops: Operations = _NUMPY) -> tuple[Any, Any]:
    """From (batch, n, FEATURES): coarse clouds (batch, coarse, 3), and dense ones (folded, coarse, patch^2, 3)."""
    xp = ops.xp

    def linear(name: str, x: Any) -> Any:
        return ops.linear(x, weights[f"{name}.weight"], weights[f"{name}.bias"])

    def perceptron(name: str, x: Any) -> Any:
        return linear(f"{name}.2", ops.silu(linear(f"{name}.0", x)))

    def pooled(values: Any) -> Any:
        return xp.concatenate([0.1 * xp.amax(values, 1), values.mean(1)], 1)

    local = perceptron("encoder.first", points)
    local = ops.exact(perceptron("encoder.second", local + linear("encoder.context", pooled(local))[:, None]))
    summary = pooled(local[..., 2:])
    summary = summary - summary.mean(1)[:, None]
    summary = summary / ((summary**2).mean(1)[:, None] + 1e-5) ** 0.5
    summary = summary * weights["encoder.norm.weight"] + weights["encoder.norm.bias"]

    # Misalignment is noise that must be averaged out, which a maximum cannot do. So the second stage also averages
    # each point's offset from the mean shape around fixed sites.
    place, classes, normal, offset = (points[..., start : start + 3] for start in range(0, FEATURES, 3))
    feet = xp.concatenate([place - offset * _OFFSET_UNIT_MM / PLACE_UNIT_MM, classes], 2)
    nearness = xp.exp(-(ops.distances(feet, weights["sites"]) ** 2).clip(max=2) * (PLACE_UNIT_MM / _SITE_MM) ** 2 / 2)
    trust, across = 1 + xp.tanh(local[..., 0] / 2), (offset * normal).sum(2) + local[..., 1]
    sums = nearness.swapaxes(1, 2) @ xp.stack([trust * across, trust], 2)
    code = xp.concatenate([summary, sums[..., 0] / (sums[..., 1] + 0.3), 1 / (sums[..., 1] + 1) - 0.3], 1)

    # Each coarse point's offset comes from a perceptron, beside a linear path of low rank.
    offsets = linear("decoder.offsets.0", linear("decoder.direct", code) + perceptron("decoder.deep", code))
    offsets = ops.exact(offsets).reshape(len(code), -1, 3)
    coarse = weights["start"] + offsets

    # Folding bends a flat patch around each coarse point.
    hidden = linear("folding.of_code", code[:folded])[:, None]
    hidden = (hidden + linear("folding.of_point", offsets[:folded] / _OFFSET_UNIT_MM))[:, :, None]
    bends = perceptron(
        "folding.rest", ((hidden + weights["folding.of_anchor"]) * weights["folding.of_cell"]).clip(min=0)
    )
    return coarse, coarse[:folded, :, None] + weights["patches"] + ops.exact(bends)
