"""Images for training: painted from a tissue map or taken from a scan, then degraded as a scanner would."""

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn.functional import avg_pool3d

from heartmesh.core.anatomy import RA
from heartmesh.core.volume import Array, Grid, Volume
from heartmesh.geometry.fields import apply, sample, smooth_noise, tensor
from heartmesh.wholeheart import tissues
from heartmesh.wholeheart.model import coarser


def nearest_values(volume: Volume, points: Tensor) -> tuple[Array, Array]:
    """The value of the voxel at each point, and whether the point is inside the volume."""
    index = apply(tensor(np.linalg.inv(volume.affine)), points).round_()
    clamped = index.clamp(torch.zeros(3), torch.tensor(volume.array.shape) - 1.0)
    same, (a, b, c) = (index == clamped).numpy(), np.moveaxis(clamped.int().numpy(), -1, 0)
    _, rows, columns = volume.array.shape
    return volume.array.take((a * rows + b) * columns + c), same[..., 0] & same[..., 1] & same[..., 2]


def draw_image(
    volume: Volume, source: str, modality: str, points: Tensor, spacing_mm: float, rng: np.random.Generator
) -> Array:
    """The image at `points` of a case's volume, which lie about `spacing_mm` apart. It is NaN outside the volume."""
    gains = np.ones(points.shape[2], np.float32)
    if modality == "ct" and rng.random() < 0.12:
        points, gains = _steps(points, spacing_mm, rng)
    values, inside = nearest_values(volume, points)
    if source == "tissues":
        mean, texture = (tissues.ct_contrast if modality == "ct" else tissues.mr_contrast)(rng)
        field = tensor(mean.take(volume.array))[None]
    else:
        field = tensor(volume.array)[None]
    stride = max(1, round(0.7 * spacing_mm / volume.grid.spacing_mm.mean()))
    field = avg_pool3d(field, stride) if stride > 1 else field
    image = sample(field, coarser(volume.grid, stride), points)[..., 0].numpy()
    if source == "tissues":
        sharpness = np.float32(rng.choice([0.5, 3.0]))  # streams of blood that have not mixed have sharp edges
        pattern = np.tanh(sharpness * smooth_noise(image.shape, rng.uniform(4, 18) / spacing_mm, rng))
        image += texture.take(values) * pattern * (1 + 0.5 / sharpness)
        if modality == "ct" and mean[tissues.RA_LEAD] > mean[RA] + 1:
            image += _streaks(values >= tissues.CAVA_LEAD, spacing_mm, rng)
        elif modality == "ct" and rng.random() < 0.4:
            image += _streaks((values == RA) | (values == tissues.SUPERIOR_CAVA), spacing_mm, rng)
    if modality == "ct":
        image += (gains - 1) * np.maximum(image - 60, 0)
    image = _degrade(image, modality, spacing_mm, 1.0 if source == "tissues" else 0.6, rng)
    image[~inside] = np.nan
    return image


def _steps(points: Tensor, spacing_mm: float, rng: np.random.Generator) -> tuple[Tensor, Array]:
    """Gated CT joins slabs from several beats, each shifted a little and with its own strength of contrast."""
    slabs = ((np.arange(points.shape[2]) * spacing_mm + rng.uniform(0, 40)) / rng.uniform(20, 45)).astype(int)
    shifts, gains = rng.normal(0, 0.9, (slabs[-1] + 1, 3)), rng.normal(1, 0.12, slabs[-1] + 1)
    return points + tensor(shifts[slabs]), gains[slabs].astype(np.float32)


def _streaks(dense: Array, spacing_mm: float, rng: np.random.Generator) -> Array:
    """Bright and dark rays from the middle of `dense`, in each slice across the last axis."""
    streaks, indices = np.zeros(dense.shape, np.float32), np.indices(dense.shape[:2])
    rays = rng.uniform(30, 300) * smooth_noise((48, 1, dense.shape[2]), 2, rng)[:, 0]
    for level in np.flatnonzero(dense.any((0, 1))).tolist():
        down, across = indices - indices[:, dense[..., level]].mean(1)[:, None, None]
        direction = np.asarray(np.arctan2(down, across) % np.pi * 47 / np.pi, int)
        streaks[..., level] = rays[direction, level] * np.exp(-np.hypot(down, across) * spacing_mm / 22)
    return streaks


def _degrade(image: Array, modality: str, spacing_mm: float, strength: float, rng: np.random.Generator) -> Array:
    u = rng.uniform
    noise = rng.standard_normal(image.shape, np.float32) * np.float32(strength * u(0, 1) * 2.3 / spacing_mm)
    if modality == "ct":
        image = (
            image * np.float32(u(0.93, 1.07)) + 35 * noise + u(0, 12) * smooth_noise(image.shape, 25 / spacing_mm, rng)
        )
    else:
        blood = np.float32(np.percentile(image[::3, ::3, ::3], 97)) + np.float32(1e-9)
        bias = np.exp(strength * u(0, 0.3) * smooth_noise(image.shape, u(50, 120) / spacing_mm, rng))
        image = np.abs(image / blood * bias + 0.08 * noise) ** np.float32(np.exp(rng.normal(0, 0.18)))
    blur_mm = strength * u(0.3, 2.0) * np.ones(3)
    image = ndimage.gaussian_filter(image, np.where(blur_mm > 0.3 * spacing_mm, blur_mm / spacing_mm, 0), truncate=2.5)
    if rng.random() < 0.3 and (thickness := u(2, 7) / spacing_mm) > 1:
        image = _thick_slices(image, 2 if modality == "ct" else int(rng.integers(3)), thickness, u(0, 1))
    return image


def _thick_slices(image: Array, axis: int, thickness: float, phase: float) -> Array:
    """Averaged over slabs of `thickness` voxels, and interpolated back as the pipeline would."""
    size = image.shape[axis]
    gaps = np.abs(np.arange(size) - (np.arange(int(size / thickness) + 3)[:, None] - phase) * thickness)
    down, up = (thickness / 2 + 0.5 - gaps).clip(1e-12, 1), (1 - gaps / thickness).clip(0).T
    matrix = (up * (down.max(1) > 0.1)) @ (down / down.sum(1, keepdims=True))
    return np.moveaxis(
        np.moveaxis(image, axis, -1) @ (matrix / matrix.sum(1, keepdims=True)).T.astype(np.float32), -1, axis
    )


def field_of_view(points: Array, heart: Array, rng: np.random.Generator) -> Array:
    """Which points a random scan would cover: anything from a crop that clips the heart to the whole chest."""
    inside = np.ones(points.shape[:-1], bool)
    chance, widest_mm = ((0.0, 0), (0.45, 90), (0.9, 30))[rng.choice(3, p=[0.3, 0.45, 0.25])]
    low, high = heart.min(0), heart.max(0)
    for axis in range(3):
        for sign, edge in ((-1, low[axis]), (1, high[axis])):
            if rng.random() < chance:
                margin = rng.uniform(-35, 0) if rng.random() < 0.15 else rng.uniform(0, widest_mm)
                inside &= sign * (points[..., axis] - edge) < margin
    if rng.random() < 0.17:  # the round field of a cardiac CT
        offset = points[..., :2] - ((low + high) / 2 + rng.normal(0, 8, 3))[:2].astype(np.float32)
        inside &= offset[..., 0] ** 2 + offset[..., 1] ** 2 < rng.uniform(72, 130) ** 2
    return inside


def clutter(grid: Grid, rng: np.random.Generator) -> Array:
    """A normalised image of blobs that are no heart."""
    regions = np.argmax([smooth_noise(grid.shape, rng.uniform(2, 14), rng) for _ in range(5)], axis=0)
    image = rng.uniform(-1.3, 1, 5)[regions] + rng.normal(0, rng.uniform(0, 0.5), grid.shape)
    return image.clip(-1, 1).astype(np.float32)
