"""Training samples: a case seen through a random warp, contrast and field of view."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool3d

from heartmesh.core.anatomy import AORTA
from heartmesh.core.volume import Array, Grid, Volume, affine_matrix, transform
from heartmesh.geometry.fields import tensor
from heartmesh.geometry.surfaces import scale_of, similarity
from heartmesh.wholeheart.augmentation import Warp, random_affine, random_warp
from heartmesh.wholeheart.intensity import normalise
from heartmesh.wholeheart.model import FRAME_CENTRE, coarser
from heartmesh.wholeheart.pack import DOUBTFUL, Case
from heartmesh.wholeheart.synthesis import clutter, draw_image, field_of_view, nearest_values

UNSEEN = -100
"""The class of a voxel outside the scan, or of one whose label is in doubt."""
_WINDOW_KINDS = {"heart": 0.75, "absent": 0.13, "mirrored": 0.1, "clutter": 0.02}


@dataclass(frozen=True)
class FrameSample:
    image: Tensor
    classes: Tensor
    warp: Warp


@dataclass(frozen=True)
class WindowSample:
    """`heart` is the share of each coarse cell that is heart, and `places` its position in template space."""

    image: Tensor
    heart: Tensor
    places: Tensor


def frame_sample(case: Case, anchors: Array, frame: Grid, rng: np.random.Generator) -> FrameSample:
    """The heart about as the locator would present it. `anchors` are the template points that define its pose."""
    heart = case.place(anchors)
    error = random_affine(rng, FRAME_CENTRE, degrees=7, scale=0.05, shear=0.05, shift_mm=3.5)
    warp = random_warp(frame, similarity(anchors, heart) @ error, rng, 9)
    points = warp.of_grid()
    covered = field_of_view(points.numpy(), heart, rng)
    image, seen = _image(case.near, case.source, points, float(frame.spacing_mm[0]), covered, rng)
    classes = nearest_values(case.labels, points)[0].astype(np.int64)
    classes[~seen | (classes == DOUBTFUL)] = UNSEEN
    return FrameSample(tensor(image), torch.from_numpy(classes), warp)


def window_sample(case: Case, anchors: Array, window: Grid, rng: np.random.Generator) -> WindowSample:
    """A window as the search of a scan meets it, or as a later pass does, once the heart is about in place.

    Some show nothing to find: a scan that misses the heart, a mirrored scan, or clutter.
    """
    heart, kind = case.place(anchors), rng.choice(list(_WINDOW_KINDS), p=list(_WINDOW_KINDS.values()))
    pose = similarity(anchors, heart)
    if rng.random() < 0.5 and kind != "absent":
        view = pose @ affine_matrix(np.eye(3), FRAME_CENTRE)
        view = view @ random_affine(rng, np.zeros(3), degrees=12, scale=0.1, shear=0.05, shift_mm=7)
    else:
        view = affine_matrix(np.eye(3) * scale_of(pose) * np.exp(rng.uniform(-0.2, 0.6)), heart.mean(0))
        view = view @ random_affine(rng, np.zeros(3), degrees=24, scale=0, shear=0.05, shift_mm=45)
    if kind == "mirrored":
        view = view @ affine_matrix(np.diag(rng.permutation([-1, 1, 1])))
    warp = random_warp(window, view, rng, 8)
    points = warp.of_grid()
    covered = field_of_view(points.numpy(), heart, rng)
    if kind == "absent":
        direction = np.eye(3)[rng.integers(3)] * rng.choice([-1, 1])
        covered = points.numpy() @ direction > (heart @ direction).max() + rng.uniform(-5, 20)
    image, seen = _image(case.far, case.source, points, float(window.spacing_mm[0]) * scale_of(view), covered, rng)
    labels, inside = nearest_values(case.labels, points)
    is_heart = (labels > 0) & (labels < AORTA) & inside & seen & (kind == "heart")
    # The pose that is taught is the one of the warped heart, so the cells' places form an exact similarity.
    to_template = np.linalg.inv(similarity(anchors, warp.inverse(tensor(heart)).numpy()))
    places = transform(to_template, coarser(window, 2).points())
    image = clutter(window, rng) if kind == "clutter" else image
    return WindowSample(tensor(image), avg_pool3d(tensor(is_heart)[None], 2)[0], tensor(places))


def _image(
    volume: Volume, source: str, points: Tensor, spacing_mm: float, covered: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """A normalised image, and which of its voxels the scan covers."""
    modality = str(rng.choice(["ct", "mr"], p=[0.62, 0.38])) if source == "tissues" else source
    image = draw_image(volume, source, modality, points, spacing_mm, rng)
    image[~covered] = np.nan
    # A CT that is not in Hounsfield units is taken for MR, so some CTs are shown that way.
    return normalise(image, "mr" if rng.random() < 0.06 else modality), ~np.isnan(image)
