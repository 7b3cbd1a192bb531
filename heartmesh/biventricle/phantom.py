"""A synthetic cine study with known hearts and known slice motion, as label images."""

from dataclasses import dataclass

import numpy as np

from heartmesh.biventricle.shape_model import ShapeModel
from heartmesh.biventricle.slicing import Protocol, beating, misalign, plan, random_coefficients
from heartmesh.core.anatomy import LV, MYOCARDIUM, RV
from heartmesh.core.volume import Array, Grid, Volume, affine_matrix
from heartmesh.geometry.raster import rasterise

_PIXEL_MM, _PIXELS = 1.25, 150


@dataclass(frozen=True)
class Phantom:
    """Each view's array has shape (frame, slice, row, column), with 1 LV, 2 myocardium and 3 RV."""

    views: dict[str, Volume]
    hearts: list[Array]
    corrections: Array


def phantom(model: ShapeModel, frames: int = 1, level: str = "medium", seed: int = 0) -> Phantom:
    rng, protocol = np.random.default_rng(seed), Protocol()
    coefficients = 0.4 * random_coefficients(model, rng)  # an ordinary heart
    hearts = [beating(model, coefficients, np.sin(np.pi * number / frames) ** 2) for number in range(frames)]
    slices = plan(model.parts, hearts[0], protocol, rng)
    corrections, views = misalign(slices, level, rng), {}
    values = np.zeros(9, np.uint8)
    values[[LV, MYOCARDIUM, RV]] = 1, 2, 3
    for name in dict.fromkeys(each.view for each in slices):
        numbers = [number for number, each in enumerate(slices) if each.view == name]
        plane = slices[numbers[0]]
        across = np.linalg.svd(plane.normal[None])[2][1]
        axes = np.stack([plane.normal, np.cross(plane.normal, across), across], axis=1)
        corner = plane.origin + axes[:, 1:] @ (
            (hearts[0].mean(0) - plane.origin) @ axes[:, 1:] - _PIXEL_MM * _PIXELS / 2
        )
        affine = affine_matrix(axes * [protocol.gap_mm, _PIXEL_MM, _PIXEL_MM], corner)
        grids = [
            Grid((1, _PIXELS, _PIXELS), corrections[number] @ affine @ affine_matrix(np.eye(3), np.array([k, 0, 0])))
            for k, number in enumerate(numbers)
        ]
        labels = [
            [rasterise(model.template.moved(heart), grid, (LV, MYOCARDIUM, RV))[0] for grid in grids]
            for heart in hearts
        ]
        views[name] = Volume(values[np.array(labels)], affine)
    return Phantom(views, hearts, corrections)
