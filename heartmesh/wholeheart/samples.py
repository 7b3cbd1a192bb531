"""Training samples: a case seen through a random warp, contrast and field of view."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool3d

from heartmesh.core.anatomy import AORTA
from heartmesh.core.volume import Array, Grid, affine_matrix, transform
from heartmesh.geometry.fields import tensor
from heartmesh.geometry.surfaces import scale_of, similarity
from heartmesh.wholeheart.augmentation import Warp, random_affine, random_warp
from heartmesh.wholeheart.intensity import normalise
from heartmesh.wholeheart.model import FRAME_CENTRE, coarser
from heartmesh.wholeheart.pack import Case
from heartmesh.wholeheart.synthesis import clutter, draw_image, field_of_view, nearest_values

UNSEEN = -100
"""The class of a voxel outside the scan."""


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
    image, seen = _image(case, points, float(frame.spacing_mm[0]), heart, rng, near=True)
    classes = nearest_values(case.labels, points)[0].astype(np.int64)
    classes[~seen] = UNSEEN
    return FrameSample(tensor(image), torch.from_numpy(classes), warp)


def window_sample(case: Case, anchors: Array, window: Grid, rng: np.random.Generator) -> WindowSample:
    """A window as the search of a scan meets it, or as a later pass does, once the heart is about in place."""
    heart, kind = (
        case.place(anchors),
        rng.choice(["search", "centred", "absent", "clutter"], p=[0.45, 0.44, 0.08, 0.03]),
    )
    pose = similarity(anchors, heart)
    if kind == "centred":
        view = pose @ affine_matrix(np.eye(3), FRAME_CENTRE)
        view = view @ random_affine(rng, np.zeros(3), degrees=12, scale=0.1, shear=0.05, shift_mm=7)
    else:
        view = affine_matrix(np.eye(3) * scale_of(pose) * np.exp(rng.uniform(-0.2, 0.6)), heart.mean(0))
        view = view @ random_affine(rng, np.zeros(3), degrees=24, scale=0, shear=0.05, shift_mm=45)
    warp = random_warp(window, view, rng, 8)
    points = warp.of_grid()
    image, seen = _image(case, points, float(window.spacing_mm[0]) * scale_of(view), heart, rng, away=kind == "absent")
    labels, inside = nearest_values(case.labels, points)
    is_heart = (labels > 0) & (labels < AORTA) & inside & seen & (kind != "clutter")
    # The pose that is taught is the one of the warped heart, so the cells' places form an exact similarity.
    to_template = np.linalg.inv(similarity(anchors, warp.inverse(tensor(heart)).numpy()))
    places = transform(to_template, coarser(window, 2).points())
    image = clutter(window, rng) if kind == "clutter" else image
    return WindowSample(tensor(image), avg_pool3d(tensor(is_heart)[None], 2)[0], tensor(places))


def _image(
    case: Case, points: Tensor, spacing_mm: float, heart: Array, rng: np.random.Generator, *, near: bool = False,
    away: bool = False,
) -> tuple[Array, Array]:  # fmt: skip
    """A normalised image, and which of its voxels the scan covers. If `away`, the scan misses the heart."""
    modality = str(rng.choice(["ct", "mr"], p=[0.62, 0.38])) if case.source == "tissues" else case.source
    image = draw_image(case.near if near else case.far, case.source, modality, points, spacing_mm, rng)
    image[~field_of_view(points.numpy(), heart, rng)] = np.nan
    if away:
        height = points[..., 2].numpy()
        image[height > heart[:, 2].min() - 5 if rng.random() < 0.7 else height < heart[:, 2].max() + 10] = np.nan
    # A CT that is not in Hounsfield units is taken for MR, so some CTs are shown that way.
    return normalise(image, "mr" if rng.random() < 0.06 else modality), ~np.isnan(image)
